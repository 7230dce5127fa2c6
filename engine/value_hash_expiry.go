package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A field's expiry time lies in the packedHash, or is that of its entry in the hash's table.
// database.expiringHashes has an entry for each hash with any, due no later than its soonest field.

func (h *hash) isDead(expireAt int64) bool { return expireAt != 0 && expireAt < h.db.engine.now }

// soonest returns a time before which no field expires, or 0 if none ever does.
func (h *hash) soonest() int64 {
	if h.table != nil {
		return h.table.Soonest()
	}
	return h.packed().expireAt(soonestIndex)
}

// expireFields removes fields whose time has come, from a table about limit of them, and the key if none is left.
// Until it has caught up, the hash's other methods pass over the dead ones.
func (h *hash) expireFields(limit int) {
	e := h.db.engine
	if !h.isDead(h.soonest()) || h.db.number < 0 || e.replaying {
		return
	}
	var expired int
	if h.table == nil {
		expired = h.expirePacked()
	} else if expired = h.expireInTable(limit); expired == 0 {
		return
	}
	e.stats.ExpiredFields += int64(expired)
	running := e.running
	e.running = nil // it is nobody's own change
	h.changed("hexpired")
	e.running = running
}

func (h *hash) expireInTable(limit int) int {
	expired, _ := h.table.AppendExpired(nil, h.db.engine.now, limit)
	if len(expired) == 0 {
		return 0
	}
	fields := make([][]byte, len(expired))
	for i, e := range expired {
		fields[i] = e.Key()
	}
	h.db.willExpireFields(h, fields)
	for _, e := range expired {
		h.table.Remove(e)
	}
	return len(expired)
}

// sparesFields reports whether a read must leave a hash's dead fields in place.
func (c *session) sparesFields(e hashtable.Entry) bool {
	return c.engine.hashesExpire && e.Exists() && c.spares(e)
}

// readWholeHash is readHash for a command that needs the number of fields that are not dead.
func (c *session) readWholeHash(key []byte) (h hash, living int, err error) {
	if h, err = c.readHash(key); !c.sparesFields(h.entry) {
		h.expireFields(math.MaxInt)
		return h, h.len(), err
	}
	for range h.all {
		living++
	}
	return h, living, err
}

// setExpireAt gives an existing field an expiry time, or with 0 takes it away.
func (h *hash) setExpireAt(field []byte, expireAt int64) {
	if h.table == nil {
		_, index, _ := h.packed().list().FindPair(field)
		h.setPackedExpireAt(index, expireAt)
		return
	}
	e := h.table.Find(field)
	h.table.WillChange(e)
	h.table.SetExpireAt(e, expireAt)
	h.db.engine.expectFieldExpiry()
}

func (e *Engine) expectFieldExpiry() { e.hashesExpire, e.hasObservers = true, true }

// soonestField returns a time before which no field of an entry expires, or 0 if none ever does.
func (db *database) soonestField(e hashtable.Entry) int64 {
	if !e.Exists() || e.Kind() != kindHash {
		return 0
	}
	h := db.hashIn(nil, e)
	return h.soonest()
}

// scheduleFields brings a key's entry in expiringHashes in line with what the key now holds.
func (db *database) scheduleFields(key []byte) {
	switch due, soonest := db.expiringHashes.Find(key), db.soonestField(db.keys.Find(key)); {
	case due.Exists() && soonest == 0:
		db.expiringHashes.Remove(due)
	case due.Exists():
		db.expiringHashes.SetExpireAt(due, soonest)
	case soonest != 0:
		db.expiringHashes.Insert(key, hashtable.Shape{ExpireAt: soonest}, 0)
	}
}

// expireSomeFields removes fields whose time has come though nobody asked for them.
func (db *database) expireSomeFields() (more bool) {
	due, more := db.expiringHashes.AppendExpired(nil, db.engine.now, entriesPerStep/8)
	for _, e := range due {
		key := append([]byte(nil), e.Key()...)
		db.expiringHashes.Remove(e)
		if e = db.find(key); db.soonestField(e) != 0 {
			h := db.hashIn(key, e)
			h.expireFields(entriesPerStep)
			db.scheduleFields(key)
		}
	}
	return more || len(due) > 0
}
