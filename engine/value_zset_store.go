package engine

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// storeZSet makes distinct members a key's value, whatever that was, and replies with their number.
// They may lie in the old value. With none, it deletes the key.
func (c *session) storeZSet(key []byte, members []scored, event string) {
	c.out.Int(len(members))
	db, old, shape := c.db, c.db.edit(key), hashtable.Shape{Kind: kindSortedSet}
	if len(members) == 0 {
		if old.Exists() {
			db.delete(key, old)
		}
		return
	}
	sortScored(members)
	longest, size := 0, 0
	for _, s := range members {
		longest, size = max(longest, len(s.member)), size+len(s.member)+2+btree.ScoreSize
	}
	if c.engine.limits.packsZSet(len(members), longest, size) {
		value := binary.LittleEndian.AppendUint32(make([]byte, 0, zsetHeader+size), uint32(len(members)))
		for _, s := range members {
			value = appendScored(value, s)
		}
		db.putValue(key, old, shape, value)
	} else {
		large := btree.FromOrdered(c.engine.arena, len(members), func(yield func([]byte, float64) bool) {
			for _, s := range members {
				if !yield(s.member, s.score) {
					return
				}
			}
		})
		db.putObject(key, old, shape, zsetObject{large})
	}
	db.changed(key, classSortedSet, event)
}
