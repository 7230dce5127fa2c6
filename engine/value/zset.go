package value

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// A ZSet is a key's sorted set: packed in its entry, or a btree.Set once it outgrows that.
// With no entry it is empty, and the first Add creates the key.
type ZSet struct {
	db    *keyspace.DB
	key   []byte
	entry hashtable.Entry

	value []byte     // while packed; nil before the first member
	large *btree.Set // nil while packed
	// sought is the last place that seek found. A pop comes back to it.
	sought zsetCursor
}

// A Scored is a member with its score.
type Scored struct {
	Member []byte
	Score  float64
}

func CompareScored(a, b Scored) int {
	if a.Score != b.Score {
		return cmp.Compare(a.Score, b.Score)
	}
	return bytes.Compare(a.Member, b.Member)
}

func ReadZSet(tx *keyspace.Tx, key []byte) (ZSet, error) {
	e, err := tx.ReadAs(key, keyspace.KindSortedSet)
	return ZSetIn(tx.DB, key, e), err
}

func EditZSet(tx *keyspace.Tx, key []byte) (ZSet, error) {
	e, err := tx.EditAs(key, keyspace.KindSortedSet)
	return ZSetIn(tx.DB, key, e), err
}

func ZSetIn(db *keyspace.DB, key []byte, e hashtable.Entry) ZSet {
	z := ZSet{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.Keyspace.Objects.Of(e).(ZSetObject)
		z.large = boxed.Set
	} else {
		z.value = Of(e)
	}
	return z
}

func (z *ZSet) pairs() listpack.List { return z.value[min(zsetHeader, len(z.value)):] }

func (z *ZSet) Len() int {
	switch {
	case z.large != nil:
		return z.large.Len()
	case z.value == nil:
		return 0
	}
	return int(binary.LittleEndian.Uint32(z.value))
}

// A ZSetPosition is where a member was found. It holds until the set changes.
type ZSetPosition struct {
	Found bool
	Score float64
	entry hashtable.Entry // in a large set
	// In a packed set, the member's rank and its pair's offsets. If it is missing, start is the last pair's.
	index, start, end int
}

func (z *ZSet) Find(member []byte) ZSetPosition {
	if z.large != nil {
		if e := z.large.Members().Find(member); e.Exists() {
			return ZSetPosition{Found: true, Score: btree.Score(e.Value()), entry: e}
		}
		return ZSetPosition{}
	}
	pair, index, found := z.pairs().FindPair(member)
	if !found {
		return ZSetPosition{start: pair.Name}
	}
	return ZSetPosition{Found: true, Score: z.scoreAt(pair.Value), index: index, start: pair.Name, end: pair.End}
}

// Score is Find for a caller that needs no more.
func (z *ZSet) Score(member []byte) (score float64, found bool) {
	if z.large != nil {
		if e := z.large.Members().Find(member); e.Exists() {
			return btree.Score(e.Value()), true
		}
	} else if pair, _, found := z.pairs().FindPair(member); found {
		return z.scoreAt(pair.Value), true
	}
	return 0, false
}

// Scores is Score for each of some members in turn. A packed set is searched for many of them in one pass.
func (z *ZSet) Scores(members [][]byte, visit func(score float64, found bool)) {
	if z.large != nil || len(members) <= 2 {
		for _, member := range members {
			visit(z.Score(member))
		}
		return
	}
	for some := range slices.Chunk(members, listpack.PairsAtOnce) {
		offsets := z.pairs().FindPairs(some)
		for _, offset := range offsets[:len(some)] {
			if offset == 0 {
				visit(0, false)
			} else {
				visit(z.scoreAt(offset), true)
			}
		}
	}
}

func (z *ZSet) Rank(p *ZSetPosition) int {
	if z.large != nil {
		return z.large.Rank(p.entry)
	}
	return p.index
}

// Walk visits the ranks from one up to another, or those backward, until visit returns false.
// The members stay valid until the set changes.
func (z *ZSet) Walk(from, to int, backward bool, visit func(member []byte, score float64) bool) {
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
		var s Scored
		s, offset = scoredAt(pairs, offset)
		if !visit(s.Member, s.Score) {
			return
		}
	}
}

// All yields each member with its score, in order.
func (z *ZSet) All(yield func(member []byte, score float64) bool) {
	z.Walk(0, z.Len(), false, yield)
}

// Elements has values for btree.Score.
func (z ZSet) Elements() Elements {
	if z.large != nil {
		return Elements{Count: z.Len(), Table: z.large.Members()}
	}
	return Elements{Count: z.Len(), List: z.pairs(), Paired: true}
}

// put gives a member a score, and reports whether the member is new.
func (z *ZSet) put(member []byte, score float64) (added bool) {
	p := z.Find(member)
	z.PutAt(&p, Scored{member, score})
	return !p.Found
}

// PutAt gives a score to a member that Find has looked for. The member must lie outside this set.
func (z *ZSet) PutAt(p *ZSetPosition, s Scored) {
	if z.large == nil && !p.Found && !packsZSet(&z.db.Keyspace.Limits, z.Len()+1, len(s.Member), len(z.value)) {
		z.Unpack()
	}
	switch {
	case z.large == nil:
		z.putPacked(p, s)
	case p.Found:
		z.large.Rescore(p.entry, s.Score)
	default:
		z.large.Add(s.Member, s.Score)
	}
}

// Unpack makes the set a large one, if it is not.
func (z *ZSet) Unpack() {
	if z.large != nil {
		return
	}
	pairs := ZSet{value: z.value} // a copy, so that z itself can stay on the stack
	large := btree.FromOrdered(z.db.Keyspace.Arena, z.Len(), pairs.All)
	z.large, z.value = large, nil
	z.entry = z.db.PutObject(z.key, z.entry, keptShape(z.entry, keyspace.KindSortedSet), ZSetObject{large})
}

func (z *ZSet) Delete(member []byte) (found bool) {
	switch p := z.Find(member); {
	case !p.Found:
		return false
	case z.large != nil:
		z.large.Remove(p.entry)
	default:
		z.splice(p.start, p.end-p.start, 0, -1)
	}
	return true
}

// DeleteRange removes the ranks from one up to another, of which there is at least one.
func (z *ZSet) DeleteRange(from, to int) {
	switch {
	case to-from == z.Len():
		z.large, z.value = nil, nil // Changed frees them with the key
	case z.large != nil:
		z.large.RemoveRange(from, to)
	default:
		start := z.seek(from)
		z.splice(start, z.pairs().Skip(start, 2*(to-from))-start, 0, from-to)
	}
}

// Changed announces a change, and deletes the key if its last member has gone.
func (z *ZSet) Changed(event string) {
	z.db.Changed(z.key, keyspace.ClassSortedSet, event)
	if z.Len() == 0 {
		z.db.Delete(z.key, z.entry)
	}
}

// A Bound is one end of a range of ranks, scores or names.
type Bound struct {
	Rank     int64
	Score    float64
	Name     []byte
	Infinite int8 // -1 for "-" and 1 for "+"
	Excluded bool
}

// RanksBetween returns the half-open ranks of the scores between two bounds.
func (z *ZSet) RanksBetween(low, high *Bound) (from, to int) {
	if z.large != nil {
		return z.large.CountScores(low.Score, low.Excluded), z.large.CountScores(high.Score, !high.Excluded)
	}
	first := z.skipScores(zsetCursor{}, low.Score, low.Excluded)
	return first.rank, z.skipScores(first, high.Score, !high.Excluded).rank
}

func (z *ZSet) CountNames(limit *Bound, orEqual bool) int {
	switch {
	case limit.Infinite < 0:
		return 0
	case limit.Infinite > 0:
		return z.Len()
	case z.large != nil:
		return z.large.CountNames(limit.Name, orEqual)
	}
	return z.skipWhile(zsetCursor{}, func(s Scored) bool {
		order := bytes.Compare(s.Member, limit.Name)
		return order < 0 || orEqual && order == 0
	}).rank
}
