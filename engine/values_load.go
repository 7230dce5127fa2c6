package engine

import (
	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/engine/rdb"
	"github.com/tiercel-cache/tiercel/engine/sketch"
)

// loadValue gives a missing key the value that comes next in RDB, and announces nothing. It returns
// the zero Entry for a collection without elements. After a fault the key may hold part of the value.
func (db *database) loadValue(key []byte, kind rdb.Kind, d *rdb.Decoder) packed.Entry {
	switch kind {
	case rdb.String:
		return db.putValue(key, packed.Entry{}, packed.Shape{Kind: kindString}, d.Bytes())
	case rdb.List:
		l := listValue{db: db, key: key}
		d.Elements(func(e *rdb.Element) bool {
			l.push(true, e.Name)
			return true
		})
	case rdb.Set:
		s := setValue{db: db, key: key}
		d.Elements(func(e *rdb.Element) bool { return s.add(e.Name) })
	case rdb.SortedSet:
		z := zsetValue{db: db, key: key}
		d.Elements(func(e *rdb.Element) bool { return z.put(e.Name, e.Score) })
	case rdb.Hash:
		h := hash{db: db, key: key}
		d.Elements(func(e *rdb.Element) bool {
			added := h.set(e.Name, e.Value)
			if e.Deadline != 0 {
				h.setDeadline(e.Name, e.Deadline)
			}
			return added
		})
	case rdb.Stream:
		d.Stream(db.createStream(key))
	case rdb.Module:
		filter := sketch.NewBloom(db.engine.arena, 0)
		db.putObject(key, packed.Entry{}, packed.Shape{Kind: kindBloom}, bloomObject{filter})
		d.Bloom(filter)
	}
	return db.keys.Find(key)
}
