package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/engine/ranked"
)

// zsetHeader is the size of the count that opens a packed sorted set. A packed.List of members
// and their scores follows, in order.
const zsetHeader = 4

// A zsetValue is a key's sorted set: packed in its entry, or a ranked.Set once it outgrows that.
// With no entry it is empty, and the first add creates the key.
type zsetValue struct {
	db    *database
	key   []byte
	entry packed.Entry

	value []byte      // while packed; nil before the first member
	large *ranked.Set // nil while packed
}

type zsetObject struct{ *ranked.Set }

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

func (db *database) zsetIn(key []byte, e packed.Entry) zsetValue {
	z := zsetValue{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.engine.objects.of(e).(zsetObject)
		z.large = boxed.Set
	} else {
		z.value = valueOf(e)
	}
	return z
}

func (z *zsetValue) pairs() packed.List { return z.value[min(zsetHeader, len(z.value)):] }

func (z *zsetValue) len() int {
	switch {
	case z.large != nil:
		return z.large.Len()
	case z.value == nil:
		return 0
	}
	return int(binary.LittleEndian.Uint32(z.value))
}

// A zsetPlace is where a member was found. It holds until the set changes.
type zsetPlace struct {
	found bool
	score float64
	entry packed.Entry // in a large set
	// In a packed set, the member's rank and its pair's offsets.
	index, start, end int
}

func (z *zsetValue) find(member []byte) zsetPlace {
	if z.large != nil {
		if e := z.large.Members().Find(member); e.Exists() {
			return zsetPlace{found: true, score: ranked.Score(e.Value()), entry: e}
		}
		return zsetPlace{}
	}
	pair, index, found := z.pairs().FindPair(member)
	if !found {
		return zsetPlace{}
	}
	score, _ := z.pairs().At(pair.Value)
	return zsetPlace{found: true, score: ranked.Score(score), index: index, start: pair.Name, end: pair.End}
}

func (z *zsetValue) rank(p *zsetPlace) int {
	if z.large != nil {
		return z.large.Rank(p.entry)
	}
	return p.index
}

// scoredAt returns the pair at an offset of a packed set, and the offset of the next.
func scoredAt(pairs packed.List, offset int) (_ scored, next int) {
	member, offset := pairs.At(offset)
	score, next := pairs.At(offset)
	return scored{member, ranked.Score(score)}, next
}

// appendScored packs a pair. Like Redis's packed form, it does not keep the sign of zero.
func appendScored(pairs packed.List, s scored) packed.List {
	var scratch [ranked.ScoreSize]byte
	return pairs.Append(s.member).Append(ranked.AppendScore(scratch[:0], s.score))
}

// A zsetCursor is a pair's rank and offset in a packed set.
type zsetCursor struct{ rank, offset int }

// skipScores passes the pairs whose score is below a limit, or equal to it too.
func (z *zsetValue) skipScores(at zsetCursor, limit float64, orEqual bool) zsetCursor {
	pairs := z.pairs()
	if orEqual && math.IsInf(limit, 1) {
		return zsetCursor{z.len(), len(pairs)}
	}
	for at.offset < len(pairs) {
		_, next := pairs.At(at.offset)
		value, next := pairs.At(next)
		if score := ranked.Score(value); score > limit || score == limit && !orEqual {
			break
		}
		at = zsetCursor{at.rank + 1, next}
	}
	return at
}

// skipWhile passes the pairs for which a condition holds.
func (z *zsetValue) skipWhile(at zsetCursor, holds func(scored) bool) zsetCursor {
	for pairs := z.pairs(); at.offset < len(pairs); {
		s, next := scoredAt(pairs, at.offset)
		if !holds(s) {
			break
		}
		at = zsetCursor{at.rank + 1, next}
	}
	return at
}

// walk visits the ranks from one up to another, or those backward, until visit returns false.
// The members stay valid until the set changes.
func (z *zsetValue) walk(from, to int, backward bool, visit func(member []byte, score float64) bool) {
	if z.large != nil {
		z.large.Walk(from, to, backward, visit)
		return
	}
	pairs := z.pairs()
	offset, offsets := pairs.Skip(0, 2*from), make([]int32, 0, 128)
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

// elements has values for ranked.Score.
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
func (z *zsetValue) putAt(p *zsetPlace, s scored) {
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

func (l *limits) packsZSet(members, longest, size int) bool {
	return members <= l.zsetEntries && longest <= l.zsetValue && size+longest <= maxPackedBytes
}

func (z *zsetValue) putPacked(p *zsetPlace, s scored) {
	pair := appendScored(make(packed.List, 0, 96), s)
	tied := z.skipScores(zsetCursor{}, s.score, false)
	at := z.skipWhile(tied, func(other scored) bool { return compareScored(other, s) < 0 }).offset
	if !p.found {
		z.splice(at, 0, len(pair), 1)
		copy(z.pairs()[at:], pair)
		return
	}
	// The old pair becomes a gap of the new size, and those in between move across it.
	z.splice(p.start, p.end-p.start, len(pair), 0)
	if pairs := z.pairs(); at <= p.start {
		copy(pairs[at+len(pair):], pairs[at:p.start])
	} else {
		at -= p.end - p.start
		copy(pairs[p.start:at], pairs[p.start+len(pair):])
	}
	copy(z.pairs()[at:], pair)
}

// splice replaces cut bytes of the pairs, from at on, with a gap, and adds to the count.
func (z *zsetValue) splice(at, cut, gap, added int) {
	count := z.len() + added
	if z.entry.Exists() {
		z.entry = z.db.keys.Splice(z.entry, zsetHeader+at, cut, gap)
	} else {
		z.entry = z.db.put(z.key, z.entry, packed.Shape{Kind: kindSortedSet}, zsetHeader+gap)
	}
	z.value = z.entry.Value()
	binary.LittleEndian.PutUint32(z.value, uint32(count))
}

func (z *zsetValue) unpack() {
	pairs := zsetValue{value: z.value} // a copy, so that z itself can stay on the stack
	large := ranked.FromOrdered(z.db.engine.arena, z.len(), pairs.all)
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
		start := z.pairs().Skip(0, 2*from)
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
