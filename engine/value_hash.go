package engine

import "github.com/tiercel-cache/tiercel/engine/ds/hashtable"

// A hash is a key's fields: a packedHash in its entry, or a table once they outgrow that.
// With no entry it is empty, and the first set creates the key.
type hash struct {
	db    *database
	key   []byte
	entry hashtable.Entry
	table *hashtable.Table // nil while packed
}

func (c *session) readHash(key []byte) (hash, error) {
	e, err := c.readAs(key, kindHash)
	if c.sparesFields(e) {
		return c.db.hashIn(key, e), err
	}
	return c.db.openHash(key, e), err
}

func (c *session) editHash(key []byte) (hash, error) {
	e, err := c.editAs(key, kindHash)
	return c.db.openHash(key, e), err
}

func (db *database) openHash(key []byte, e hashtable.Entry) hash {
	h := db.hashIn(key, e)
	if db.engine.hashesExpire {
		h.expireFields(entriesPerStep)
	}
	return h
}

func (db *database) hashIn(key []byte, e hashtable.Entry) hash {
	h := hash{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.engine.objects.of(e).(tableObject)
		h.table = boxed.Table
	}
	return h
}

func (h *hash) len() int {
	if h.table != nil {
		return h.table.Len()
	}
	return h.packed().len()
}

func (h *hash) elements() elements {
	if h.table != nil {
		return elements{count: h.len(), table: h.table}
	}
	return elements{count: h.len(), list: h.packed().list(), paired: true}
}

// find returns a field's value and its expiry time, which is 0 for none.
func (h *hash) find(field []byte) (value []byte, expireAt int64, found bool) {
	if h.table == nil {
		p := h.packed()
		list := p.list()
		if pair, index, found := list.FindPair(field); found {
			if expireAt = p.expireAt(index); !h.isDead(expireAt) {
				value, _ = list.At(pair.Value)
				return value, expireAt, true
			}
		}
	} else if e := h.table.Find(field); e.Exists() && !h.isDead(e.ExpireAt()) {
		return e.Value(), e.ExpireAt(), true
	}
	return nil, 0, false
}

func (h *hash) get(field []byte) (value []byte, found bool) {
	value, _, found = h.find(field)
	return value, found
}

func (h *hash) all(yield func(field, value []byte) bool) {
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

// setAll sets names and values in turn, and returns how many fields are new.
func (h *hash) setAll(pairs [][]byte) (added int) {
	for i := 0; i < len(pairs); i += 2 {
		if h.set(pairs[i], pairs[i+1]) {
			added++
		}
	}
	return added
}

func (h *hash) set(field, value []byte) (added bool) { return h.write(field, value, false) }

func (h *hash) write(field, value []byte, keepTTL bool) (added bool) {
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
	switch added = !e.Exists() || h.isDead(e.ExpireAt()); {
	case !e.Exists():
		e = h.table.Insert(field, hashtable.Shape{}, len(value))
	case keepTTL && !added:
		e = h.table.Reshape(e, e.Shape(), len(value))
	default:
		e = h.table.Reshape(e, hashtable.Shape{}, len(value))
	}
	copy(e.Value(), value)
	return added
}

func (h *hash) unpack() {
	table, shape := hashtable.New(h.db.engine.arena), hashtable.Shape{Kind: kindHash}
	h.packed().each(func(field, value []byte, expireAt int64) bool {
		copy(table.Insert(field, hashtable.Shape{ExpireAt: expireAt}, len(value)).Value(), value)
		return true
	})
	if h.entry.Exists() {
		shape = h.entry.Shape()
	}
	h.entry, h.table = h.db.putObject(h.key, h.entry, shape, tableObject{table}), table
}

func (h *hash) delete(field []byte) (found bool) {
	if h.table == nil {
		return h.deletePacked(field)
	}
	e := h.table.Find(field)
	if found = e.Exists() && !h.isDead(e.ExpireAt()); found {
		h.table.Remove(e)
	}
	return found
}

// changed announces a change, and deletes the key if its last field has gone.
func (h *hash) changed(event string) {
	h.db.changed(h.key, classHash, event)
	if h.len() == 0 {
		h.db.delete(h.key, h.entry)
		h.entry, h.table = hashtable.Entry{}, nil
	}
}
