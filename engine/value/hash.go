package value

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// A Hash is a key's fields: a packedHash in its entry, or a table once they outgrow that.
// With no entry it is empty, and the first Set creates the key.
type Hash struct {
	DB    *keyspace.DB
	Key   []byte
	Entry hashtable.Entry
	table *hashtable.Table // nil while packed
}

func ReadHash(tx *keyspace.Tx, key []byte) (Hash, error) {
	e, err := tx.ReadAs(key, keyspace.KindHash)
	if sparesFields(tx, e) {
		return HashIn(tx.DB, key, e), err
	}
	return openHash(tx.DB, key, e), err
}

func EditHash(tx *keyspace.Tx, key []byte) (Hash, error) {
	e, err := tx.EditAs(key, keyspace.KindHash)
	return openHash(tx.DB, key, e), err
}

func openHash(db *keyspace.DB, key []byte, e hashtable.Entry) Hash {
	h := HashIn(db, key, e)
	if db.Keyspace.FieldsExpire() {
		h.ExpireFields(keyspace.EntriesPerStep)
	}
	return h
}

func HashIn(db *keyspace.DB, key []byte, e hashtable.Entry) Hash {
	h := Hash{DB: db, Key: key, Entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.Keyspace.Objects.Of(e).(tableObject)
		h.table = boxed.Table
	}
	return h
}

func (h *Hash) Len() int {
	if h.table != nil {
		return h.table.Len()
	}
	return h.packed().len()
}

func (h *Hash) Elements() Elements {
	if h.table != nil {
		return Elements{Count: h.Len(), Table: h.table}
	}
	return Elements{Count: h.Len(), List: h.packed().list(), Paired: true}
}

// Find returns a field's value and its expiry time, which is 0 for none.
func (h *Hash) Find(field []byte) (value []byte, expireAt int64, found bool) {
	if h.table == nil {
		p := h.packed()
		list := p.list()
		if pair, index, found := list.FindPair(field); found {
			expireAt = p.expireAt(index)
			if !h.isDead(expireAt) {
				value, _ = list.At(pair.Value)
				return value, expireAt, true
			}
		}
	} else if e := h.table.Find(field); e.Exists() && !h.isDead(e.ExpireAt()) {
		return e.Value(), e.ExpireAt(), true
	}
	return nil, 0, false
}

func (h *Hash) Get(field []byte) (value []byte, found bool) {
	value, _, found = h.Find(field)
	return value, found
}

func (h *Hash) All(yield func(field, value []byte) bool) {
	if h.table == nil {
		h.packed().each(func(field, value []byte, expireAt int64) bool { return h.isDead(expireAt) || yield(field, value) })
		return
	}
	for e := range h.table.All() {
		if !h.isDead(e.ExpireAt()) && !yield(e.Key(), e.Value()) {
			return
		}
	}
}

// SetAll sets names and values in turn, and returns how many fields are new.
func (h *Hash) SetAll(pairs [][]byte) (added int) {
	for i := 0; i < len(pairs); i += 2 {
		if h.Set(pairs[i], pairs[i+1]) {
			added++
		}
	}
	return added
}

func (h *Hash) Set(field, value []byte) (added bool) { return h.Write(field, value, false) }

func (h *Hash) Write(field, value []byte, keepTTL bool) (added bool) {
	if h.table == nil {
		if added, fits := h.writePacked(field, value, keepTTL); fits {
			return added
		}
		h.unpack()
	}
	e := h.table.Find(field)
	if e.Exists() {
		h.table.WillChange(e)
	}
	added = !e.Exists() || h.isDead(e.ExpireAt())
	switch {
	case !e.Exists():
		e = h.table.Insert(field, hashtable.Shape{}, len(value))
	case keepTTL && !added:
		e = h.table.Reshape(e, e.Shape(), len(value))
	default:
		e = h.table.Reshape(e, hashtable.Shape{}, len(value))
	}
	bulk.Copy(e.Value(), value)
	return added
}

func (h *Hash) unpack() {
	table := hashtable.New(h.DB.Keyspace.Arena)
	h.packed().each(func(field, value []byte, expireAt int64) bool {
		bulk.Copy(table.Insert(field, hashtable.Shape{ExpireAt: expireAt}, len(value)).Value(), value)
		return true
	})
	h.Entry, h.table = h.DB.PutObject(h.Key, h.Entry, keptShape(h.Entry, keyspace.KindHash), tableObject{table}), table
}

func (h *Hash) Delete(field []byte) (found bool) {
	if h.table == nil {
		return h.deletePacked(field)
	}
	e := h.table.Find(field)
	found = e.Exists() && !h.isDead(e.ExpireAt())
	if found {
		h.table.Remove(e)
	}
	return found
}

// Changed announces a change, and deletes the key if its last field has gone.
func (h *Hash) Changed(event string) {
	h.DB.Changed(h.Key, keyspace.ClassHash, event)
	if h.Len() == 0 {
		h.DB.Delete(h.Key, h.Entry)
		h.Entry, h.table = hashtable.Entry{}, nil
	}
}
