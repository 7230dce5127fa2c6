package value

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// A field's expiry time lies in the packedHash, or is that of its entry in the hash's table.
// DB.ExpiringHashes has an entry for each hash with any, due no later than its soonest field.

func (h *Hash) isDead(expireAt int64) bool { return expireAt != 0 && expireAt < h.DB.Keyspace.Now }

// soonest returns a time before which no field expires, or 0 if none ever does.
func (h *Hash) soonest() int64 {
	if h.table != nil {
		return h.table.Soonest()
	}
	return h.packed().expireAt(soonestIndex)
}

// ExpireFields removes fields whose time has come, from a table about limit of them, and the key if none is left.
// Until it has caught up, the hash's other methods pass over the dead ones.
func (h *Hash) ExpireFields(limit int) {
	ks := h.DB.Keyspace
	if !h.isDead(h.soonest()) || h.DB.Number < 0 || ks.Replaying {
		return
	}
	var expired int
	if h.table == nil {
		expired = h.expirePacked()
	} else {
		expired = h.expireInTable(limit)
	}
	if expired == 0 {
		return
	}
	ks.Stats.ExpiredFields += int64(expired)
	running := ks.Running
	ks.Running = nil // it is nobody's own change
	h.Changed("hexpired")
	ks.Running = running
}

func (h *Hash) expireInTable(limit int) int {
	expired, _ := h.table.AppendExpired(nil, h.DB.Keyspace.Now, limit)
	if len(expired) == 0 {
		return 0
	}
	fields := make([][]byte, len(expired))
	for i, e := range expired {
		fields[i] = e.Key()
	}
	h.DB.WillExpireFields(h.Entry, fields)
	for _, e := range expired {
		h.table.Remove(e)
	}
	return len(expired)
}

// sparesFields reports whether a read must leave a hash's dead fields in place.
func sparesFields(tx *keyspace.Tx, e hashtable.Entry) bool {
	return tx.Keyspace.FieldsExpire() && e.Exists() && tx.Spares(e)
}

// ReadWholeHash is ReadHash for a command that needs the number of fields that are not dead.
func ReadWholeHash(tx *keyspace.Tx, key []byte) (h Hash, living int, err error) {
	h, err = ReadHash(tx, key)
	if !sparesFields(tx, h.Entry) {
		h.ExpireFields(math.MaxInt)
		return h, h.Len(), err
	}
	for range h.All {
		living++
	}
	return h, living, err
}

// SetExpireAt gives an existing field an expiry time, or with 0 takes it away.
func (h *Hash) SetExpireAt(field []byte, expireAt int64) {
	if h.table == nil {
		_, index, _ := h.packed().list().FindPair(field)
		h.setPackedExpireAt(index, expireAt)
		return
	}
	e := h.table.Find(field)
	h.table.WillChange(e)
	h.table.SetExpireAt(e, expireAt)
	h.DB.Keyspace.ExpectFieldExpiry(fieldExpiry{})
}

// fieldExpiry implements keyspace.FieldExpiry.
type fieldExpiry struct{}

func (fieldExpiry) Soonest(db *keyspace.DB, hash hashtable.Entry) int64 {
	h := HashIn(db, nil, hash)
	return h.soonest()
}

func (fieldExpiry) ExpireSome(db *keyspace.DB, key []byte, hash hashtable.Entry) {
	h := HashIn(db, key, hash)
	h.ExpireFields(keyspace.EntriesPerStep)
}
