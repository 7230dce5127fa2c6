package value

import (
	"encoding/binary"
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// zsetHeader is the size of the count that opens a packed sorted set. A listpack.List of members
// and their scores follows, in order.
const zsetHeader = 4

// A zsetCursor is a pair's rank and offset in a packed set.
type zsetCursor struct{ rank, offset int }

// scoredAt returns the pair at an offset of a packed set, and the offset of the next.
func scoredAt(pairs listpack.List, offset int) (_ Scored, next int) {
	member, offset := pairs.At(offset)
	score, next := pairs.At(offset)
	return Scored{member, btree.Score(score)}, next
}

// appendScored packs a pair. Like Redis's packed form, it does not keep the sign of zero.
func appendScored(pairs listpack.List, s Scored) listpack.List {
	var scratch [btree.ScoreSize]byte
	return pairs.Append(s.Member).Append(btree.AppendScore(scratch[:0], s.Score))
}

func (z *ZSet) scoreAt(offset int) float64 {
	value, _ := z.pairs().At(offset)
	return btree.Score(value)
}

// seek returns the offset of a rank.
func (z *ZSet) seek(rank int) int {
	if rank != z.sought.rank {
		z.sought = zsetCursor{rank, z.pairs().Skip(0, 2*rank)}
	}
	return z.sought.offset
}

// skipScores passes the pairs whose score is below a limit, or equal to it too.
func (z *ZSet) skipScores(at zsetCursor, limit float64, orEqual bool) zsetCursor {
	pairs := z.pairs()
	if orEqual && math.IsInf(limit, 1) {
		return zsetCursor{z.Len(), len(pairs)}
	}
	for at.offset < len(pairs) {
		_, next := pairs.At(at.offset)
		value, next := pairs.At(next)
		if score := btree.Score(value); score > limit || score == limit && !orEqual {
			break
		}
		at = zsetCursor{at.rank + 1, next}
	}
	return at
}

// skipWhile passes the pairs for which a condition holds.
func (z *ZSet) skipWhile(at zsetCursor, holds func(Scored) bool) zsetCursor {
	for pairs := z.pairs(); at.offset < len(pairs); {
		s, next := scoredAt(pairs, at.offset)
		if !holds(s) {
			break
		}
		at = zsetCursor{at.rank + 1, next}
	}
	return at
}

func packsZSet(l *keyspace.Limits, members, longest, size int) bool {
	return members <= l.ZSetEntries && longest <= l.ZSetValue && size+longest <= maxPackedBytes
}

func (z *ZSet) putPacked(p *ZSetPosition, s Scored) {
	pair := appendScored(make(listpack.List, 0, 96), s)
	var from zsetCursor
	if p.start > 0 { // scores mostly rise, so the search can often go on from where the one for the member ended
		if there, _ := scoredAt(z.pairs(), p.start); there.Score < s.Score {
			from.offset = p.start
		}
	}
	tied := z.skipScores(from, s.Score, false)
	at := z.skipWhile(tied, func(other Scored) bool { return CompareScored(other, s) < 0 }).offset
	if !p.Found {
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
func (z *ZSet) splice(at, cut, gap, added int) {
	count := z.Len() + added
	z.sought = zsetCursor{}
	if z.entry.Exists() {
		z.entry = z.db.Keys.Splice(z.entry, zsetHeader+at, cut, gap)
	} else {
		z.entry = z.db.Put(z.key, z.entry, hashtable.Shape{Kind: keyspace.KindSortedSet}, zsetHeader+gap)
	}
	z.value = z.entry.Value()
	binary.LittleEndian.PutUint32(z.value, uint32(count))
}
