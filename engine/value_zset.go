package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
)

// A zsetValue is a key's sorted set: packed in its entry, or a btree.Set once it outgrows that.
// With no entry it is empty, and the first add creates the key.
type zsetValue struct {
	db    *database
	key   []byte
	entry hashtable.Entry

	value []byte     // while packed; nil before the first member
	large *btree.Set // nil while packed
	// sought is the last place that seek found. A pop comes back to it.
	sought zsetCursor
}

type zsetObject struct{ *btree.Set }

func (z zsetObject) release(limit int) bool { return z.Release(limit) }
func (z zsetObject) clone() object          { return zsetObject{z.Clone()} }
func (z zsetObject) bytes() int             { return z.Bytes() }

// A scored is a member with its score.
type scored struct {
	member []byte
	score  float64
}

func compareScored(a, b scored) int {
	if a.score != b.score {
		return cmp.Compare(a.score, b.score)
	}
	return bytes.Compare(a.member, b.member)
}

func (c *session) readZSet(key []byte) (zsetValue, error) {
	e, err := c.readAs(key, kindSortedSet)
	return c.db.zsetIn(key, e), err
}

func (c *session) editZSet(key []byte) (zsetValue, error) {
	e, err := c.editAs(key, kindSortedSet)
	return c.db.zsetIn(key, e), err
}

func (db *database) zsetIn(key []byte, e hashtable.Entry) zsetValue {
	z := zsetValue{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.engine.objects.of(e).(zsetObject)
		z.large = boxed.Set
	} else {
		z.value = valueOf(e)
	}
	return z
}

func (z *zsetValue) pairs() listpack.List { return z.value[min(zsetHeader, len(z.value)):] }

func (z *zsetValue) len() int {
	switch {
	case z.large != nil:
		return z.large.Len()
	case z.value == nil:
		return 0
	}
	return int(binary.LittleEndian.Uint32(z.value))
}

// A zsetPosition is where a member was found. It holds until the set changes.
type zsetPosition struct {
	found bool
	score float64
	entry hashtable.Entry // in a large set
	// In a packed set, the member's rank and its pair's offsets. If it is missing, start is the last pair's.
	index, start, end int
}

func (z *zsetValue) find(member []byte) zsetPosition {
	if z.large != nil {
		if e := z.large.Members().Find(member); e.Exists() {
			return zsetPosition{found: true, score: btree.Score(e.Value()), entry: e}
		}
		return zsetPosition{}
	}
	pair, index, found := z.pairs().FindPair(member)
	if !found {
		return zsetPosition{start: pair.Name}
	}
	return zsetPosition{found: true, score: z.scoreAt(pair.Value), index: index, start: pair.Name, end: pair.End}
}

// score is find for a caller that needs no more.
func (z *zsetValue) score(member []byte) (score float64, found bool) {
	if z.large != nil {
		if e := z.large.Members().Find(member); e.Exists() {
			return btree.Score(e.Value()), true
		}
	} else if pair, _, found := z.pairs().FindPair(member); found {
		return z.scoreAt(pair.Value), true
	}
	return 0, false
}

func (z *zsetValue) rank(p *zsetPosition) int {
	if z.large != nil {
		return z.large.Rank(p.entry)
	}
	return p.index
}

// walk visits the ranks from one up to another, or those backward, until visit returns false.
// The members stay valid until the set changes.
func (z *zsetValue) walk(from, to int, backward bool, visit func(member []byte, score float64) bool) {
	if z.large != nil {
		z.large.Walk(from, to, backward, visit)
		return
	}
	pairs := z.pairs()
	offset, offsets := z.seek(from), make([]int32, 0, 128)
	for i := from; backward && i < to; i++ {
		offsets = append(offsets, int32(offset))
		offset = pairs.Skip(offset, 2)
	}
	for left := to - from; left > 0; left-- {
		if backward {
			offset = int(offsets[left-1])
		}
		var s scored
		if s, offset = scoredAt(pairs, offset); !visit(s.member, s.score) {
			return
		}
	}
}

// all yields each member with its score, in order.
func (z *zsetValue) all(yield func(member []byte, score float64) bool) {
	z.walk(0, z.len(), false, yield)
}

// elements has values for btree.Score.
func (z zsetValue) elements() elements {
	if z.large != nil {
		return elements{count: z.len(), table: z.large.Members()}
	}
	return elements{count: z.len(), list: z.pairs(), paired: true}
}

// put gives a member a score, and reports whether the member is new.
func (z *zsetValue) put(member []byte, score float64) (added bool) {
	p := z.find(member)
	z.putAt(&p, scored{member, score})
	return !p.found
}

// putAt is put for a member that has been looked for. The member must lie outside this set.
func (z *zsetValue) putAt(p *zsetPosition, s scored) {
	if z.large == nil && !p.found && !z.db.engine.limits.packsZSet(z.len()+1, len(s.member), len(z.value)) {
		z.unpack()
	}
	switch {
	case z.large == nil:
		z.putPacked(p, s)
	case p.found:
		z.large.Rescore(p.entry, s.score)
	default:
		z.large.Add(s.member, s.score)
	}
}

func (z *zsetValue) unpack() {
	pairs := zsetValue{value: z.value} // a copy, so that z itself can stay on the stack
	large := btree.FromOrdered(z.db.engine.arena, z.len(), pairs.all)
	z.large, z.value = large, nil
	z.entry = z.db.putObject(z.key, z.entry, keptShape(z.entry, kindSortedSet), zsetObject{large})
}

func (z *zsetValue) delete(member []byte) (found bool) {
	switch p := z.find(member); {
	case !p.found:
		return false
	case z.large != nil:
		z.large.Remove(p.entry)
	default:
		z.splice(p.start, p.end-p.start, 0, -1)
	}
	return true
}

// deleteRange removes the ranks from one up to another, of which there is at least one.
func (z *zsetValue) deleteRange(from, to int) {
	switch {
	case to-from == z.len():
		z.large, z.value = nil, nil // changed frees them with the key
	case z.large != nil:
		z.large.RemoveRange(from, to)
	default:
		start := z.seek(from)
		z.splice(start, z.pairs().Skip(start, 2*(to-from))-start, 0, from-to)
	}
}

// changed announces a change, and deletes the key if its last member has gone.
func (z *zsetValue) changed(event string) {
	z.db.changed(z.key, classSortedSet, event)
	if z.len() == 0 {
		z.db.delete(z.key, z.entry)
	}
}
