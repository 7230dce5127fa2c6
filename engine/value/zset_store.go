package value

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// StoreZSet makes distinct members a key's value, whatever that was.
// They may lie in the old value. With none, it deletes the key.
func StoreZSet(db *keyspace.DB, key []byte, members []Scored, event string) {
	old := db.Edit(key)
	if len(members) == 0 {
		db.Delete(key, old)
		return
	}
	PutZSet(db, key, old, hashtable.Shape{}, members)
	db.Changed(key, keyspace.ClassSortedSet, event)
}

// PutZSet makes some distinct members a key's value in place of old, and announces nothing.
func PutZSet(db *keyspace.DB, key []byte, old hashtable.Entry, shape hashtable.Shape, members []Scored) {
	shape.Kind = keyspace.KindSortedSet
	SortScored(members)
	longest, size := 0, 0
	for _, s := range members {
		longest, size = max(longest, len(s.Member)), size+len(s.Member)+2+btree.ScoreSize
	}
	if packsZSet(&db.Keyspace.Limits, len(members), longest, size) {
		value := binary.LittleEndian.AppendUint32(make([]byte, 0, zsetHeader+size), uint32(len(members)))
		for _, s := range members {
			value = appendScored(value, s)
		}
		db.PutValue(key, old, shape, value)
	} else {
		large := btree.FromOrdered(db.Keyspace.Arena, len(members), func(yield func([]byte, float64) bool) {
			for _, s := range members {
				if !yield(s.Member, s.Score) {
					return
				}
			}
		})
		db.PutObject(key, old, shape, ZSetObject{large})
	}
}
