package engine

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// randMemberArgs holds the arguments of HRANDFIELD, SRANDMEMBER or ZRANDMEMBER.
type randMemberArgs struct {
	counted    bool
	count      int // a negative one allows repeats
	withValues bool
}

const errOutOfRange resp.Error = "ERR value is out of range"

func parseRandMember(words [][]byte, valuesWord string) (randMemberArgs, error) {
	if len(words) == 0 {
		return randMemberArgs{}, nil
	}
	count, err := parseIntIn(words[0], -math.MaxInt64, math.MaxInt64)
	p := randMemberArgs{counted: true, count: int(count), withValues: len(words) == 2}
	switch {
	case err != nil:
	case len(words) > 2 || p.withValues && !resp.Is(words[1], valuesWord):
		err = resp.ErrSyntax
	case p.withValues && max(count, -count) > math.MaxInt64/2:
		err = errOutOfRange
	}
	return p, err
}

func (c *session) replyRandMembers(p randMemberArgs, from elements, writeValue func([]byte)) error {
	w, repliesEach := elementWriter{out: c.out, nested: p.withValues && c.out.RESP3}, 1
	if p.withValues {
		if w.value = writeValue; !w.nested {
			repliesEach = 2
		}
	}
	const maxRepeats = 1 << 24 // no stored data bounds a reply with repeats
	switch {
	case from.count == 0 && p.counted:
		c.out.Array(0)
	case from.count == 0:
		c.out.Null()
	case !p.counted:
		w.writeAny(&from)
	case p.count >= 0:
		count := min(p.count, from.count)
		c.out.Array(count * repliesEach)
		w.writeDistinct(&from, count)
	case -p.count > maxRepeats:
		return errOutOfRange
	default:
		c.out.Array(-p.count * repliesEach)
		return w.writeRepeats(&from, -p.count)
	}
	return nil
}

func (w *elementWriter) writeAny(from *elements) {
	if from.table != nil {
		w.writeEntry(from.table.Random())
	} else {
		w.writeAt(from, from.skip(0, rand.IntN(from.count)))
	}
}

func (w *elementWriter) writeRepeats(from *elements, count int) error {
	places, start := make([]int32, 0, 128), w.out.Len()
	for place := 0; place < len(from.list); place = from.skip(place, 1) {
		places = append(places, int32(place))
	}
	for range count {
		if len(places) > 0 {
			w.writeAt(from, int(places[rand.IntN(len(places))]))
		} else {
			w.writeAny(from)
		}
		if w.out.Len()-start > resp.MaxBulk {
			return errOutOfRange
		}
	}
	return nil
}

// writeDistinct writes count different elements, each with equal chance.
func (w *elementWriter) writeDistinct(from *elements, count int) {
	switch {
	case from.table == nil:
		w.writeChosen(from, choose(make(choice, 0, 8), count, from.count))
	case count > from.count/8:
		chosen, i := choose(nil, count, from.count), 0
		for e := range from.table.All() {
			if chosen.has(i) {
				w.writeEntry(e)
			}
			i++
		}
	default:
		for seen := make(map[arena.Ref]bool, count); len(seen) < count; {
			if e := from.table.Random(); !seen[e.Ref()] {
				seen[e.Ref()] = true
				w.writeEntry(e)
			}
		}
	}
}

// writeChosen is for a packed collection.
func (w *elementWriter) writeChosen(from *elements, chosen choice) {
	place, passed := 0, 0
	for i, word := range chosen {
		for ; word != 0; word &= word - 1 {
			index := 64*i + bits.TrailingZeros64(word)
			place, passed = w.writeAt(from, from.skip(place, index-passed)), index+1
		}
	}
}

// A choice has a bit for each index.
type choice []uint64

func (c choice) has(i int) bool { return c[i/64]&(1<<(i%64)) != 0 }

// choose picks count of the indexes below among, by Floyd's method. It may use the room of c, which must be zero.
func choose(c choice, count, among int) choice {
	c = slices.Grow(c, among/64+1)[:among/64+1]
	for last := among - count; last < among; last++ {
		i := rand.IntN(last + 1)
		if c.has(i) {
			i = last
		}
		c[i/64] |= 1 << (i % 64)
	}
	return c
}
