package engine

import (
	"encoding/binary"
	"math"

	"github.com/tiercel-cache/tiercel/engine/packed"
)

// A hash stays packed, and so in order of insertion, wherever Redis's does. A long field or value
// alone does not unpack it while the whole is small, as a cached row usually is.
const packedHashBytes = 4 << 10

// hashHeader is the size of the count of fields that opens a packed hash.
const hashHeader = 2

func (l *limits) packedFields() int { return min(l.hashEntries, math.MaxUint16) }

// A hash is a key's fields: names and values in turn in its entry, or a table once they outgrow that.
// With no entry it is empty, and the first set creates the key.
type hash struct {
	db    *database
	key   []byte
	entry packed.Entry
	table *packed.Table // nil while packed
}

func (c *session) readHash(key []byte) (hash, error) {
	e, err := c.readAs(key, kindHash)
	return c.db.openHash(key, e), err
}

func (c *session) editHash(key []byte) (hash, error) {
	e, err := c.editAs(key, kindHash)
	return c.db.openHash(key, e), err
}

func (db *database) openHash(key []byte, e packed.Entry) hash {
	h := db.hashIn(key, e)
	h.expireFields(entriesPerStep)
	return h
}

func (db *database) hashIn(key []byte, e packed.Entry) hash {
	h := hash{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.engine.objects.of(e).(tableObject)
		h.table = boxed.Table
	}
	return h
}

func (h *hash) list() packed.List {
	value := valueOf(h.entry)
	return value[min(hashHeader, len(value)):]
}

func (h *hash) len() int {
	if h.table != nil {
		return h.table.Len()
	}
	if value := valueOf(h.entry); len(value) > 0 {
		return int(binary.LittleEndian.Uint16(value))
	}
	return 0
}

func (h *hash) elements() elements {
	if h.table != nil {
		return elements{count: h.len(), table: h.table}
	}
	return elements{count: h.len(), list: h.list(), paired: true}
}

func (h *hash) get(field []byte) (value []byte, found bool) {
	if h.table != nil {
		e := h.table.Find(field)
		if !e.Exists() || h.isDead(e) {
			return nil, false
		}
		return e.Value(), true
	}
	list := h.list()
	pair, _, found := list.FindPair(field)
	if found {
		value, _ = list.At(pair.Value)
	}
	return value, found
}

// all yields each field with its value.
func (h *hash) all(yield func(field, value []byte) bool) {
	if h.table != nil {
		for e := range h.table.All() {
			if !h.isDead(e) && !yield(e.Key(), e.Value()) {
				return
			}
		}
		return
	}
	list := h.list()
	for offset := 0; offset < len(list); {
		field, next := list.At(offset)
		var value []byte
		if value, offset = list.At(next); !yield(field, value) {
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

func (h *hash) write(field, value []byte, keepDeadline bool) (added bool) {
	if h.table == nil {
		if added, fits := h.setPacked(field, value); fits {
			return added
		}
		h.unpack()
	}
	e := h.table.Find(field)
	if e.Exists() {
		h.table.WillChange(e)
	}
	switch added = !e.Exists() || h.isDead(e); {
	case !e.Exists():
		e = h.table.Insert(field, packed.Shape{}, len(value))
	case keepDeadline && !added:
		e = h.table.Reshape(e, e.Shape(), len(value))
	default:
		e = h.table.Reshape(e, packed.Shape{}, len(value))
	}
	copy(e.Value(), value)
	return added
}

func (h *hash) setPacked(field, value []byte) (added, fits bool) {
	list := h.list()
	pair, index, found := list.FindPair(field)
	cut, gap := 0, packed.ElementSize(field)+packed.ElementSize(value)
	if found {
		cut = pair.End - pair.Name
	}
	limits, size := &h.db.engine.limits, len(list)-cut+gap
	long := max(len(field), len(value)) > limits.hashValue
	if index >= limits.packedFields() || long && size > packedHashBytes || size > maxPackedBytes {
		return false, false
	}
	switch {
	case cut == gap:
		list[:pair.Value].Append(value)
	case found:
		h.splice(pair.Value, pair.End-pair.Value, packed.ElementSize(value), 0).Append(value)
	default:
		h.splice(len(list), 0, gap, 1).Append(field).Append(value)
	}
	return !found, true
}

// splice replaces cut bytes of the list, from at on, with a gap, and adds to the count. It returns the list before the gap.
func (h *hash) splice(at, cut, gap, added int) packed.List {
	count := h.len() + added
	if len(valueOf(h.entry)) > 0 {
		h.entry = h.db.keys.Splice(h.entry, hashHeader+at, cut, gap)
	} else {
		h.entry = h.db.put(h.key, h.entry, keptShape(h.entry, kindHash), hashHeader+gap)
	}
	value := h.entry.Value()
	binary.LittleEndian.PutUint16(value, uint16(count))
	return value[hashHeader : hashHeader+at]
}

// fill gives an empty hash a list of so many distinct fields.
func (h *hash) fill(list packed.List, fields int) {
	copy(h.splice(0, 0, len(list), fields)[:len(list)], list)
}

func (h *hash) unpack() {
	table, shape := packed.NewTable(h.db.engine.arena), packed.Shape{Kind: kindHash}
	for field, value := range h.all {
		copy(table.Insert(field, packed.Shape{}, len(value)).Value(), value)
	}
	if h.entry.Exists() {
		shape = h.entry.Shape()
	}
	h.entry, h.table = h.db.putObject(h.key, h.entry, shape, tableObject{table}), table
}

func (h *hash) delete(field []byte) (found bool) {
	if h.table != nil {
		e := h.table.Find(field)
		if found = e.Exists() && !h.isDead(e); found {
			h.table.Remove(e)
		}
		return found
	}
	pair, _, found := h.list().FindPair(field)
	if found {
		h.splice(pair.Name, pair.End-pair.Name, 0, -1)
	}
	return found
}

// changed announces a change, and deletes the key if its last field has gone.
func (h *hash) changed(event string) {
	h.db.changed(h.key, classHash, event)
	if h.len() == 0 {
		h.db.delete(h.key, h.entry)
		h.entry, h.table = packed.Entry{}, nil
	}
}
