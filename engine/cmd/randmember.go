package cmd

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// RandMemberArgs holds the arguments of HRANDFIELD, SRANDMEMBER or ZRANDMEMBER.
type RandMemberArgs struct {
	counted    bool
	count      int // a negative one allows repeats
	withValues bool
}

const errOutOfRange resp.Error = "ERR value is out of range"

func ParseRandMember(words [][]byte, valuesWord string) (RandMemberArgs, error) {
	if len(words) == 0 {
		return RandMemberArgs{}, nil
	}
	count, err := ParseIntIn(words[0], -math.MaxInt64, math.MaxInt64)
	p := RandMemberArgs{counted: true, count: int(count), withValues: len(words) == 2}
	switch {
	case err != nil:
	case len(words) > 2 || p.withValues && !resp.Is(words[1], valuesWord):
		err = resp.ErrSyntax
	case p.withValues && max(count, -count) > math.MaxInt64/2:
		err = errOutOfRange
	}
	return p, err
}

func ReplyRandMembers(tx *keyspace.Tx, p RandMemberArgs, from value.Elements, writeValue func([]byte)) error {
	w, repliesEach := ElementWriter{Out: tx.Out, nested: p.withValues && tx.Out.RESP3}, 1
	if p.withValues {
		w.value = writeValue
		if !w.nested {
			repliesEach = 2
		}
	}
	const maxRepeats = 1 << 24 // no stored data bounds a reply with repeats
	switch {
	case from.Count == 0 && p.counted:
		tx.Out.Array(0)
	case from.Count == 0:
		tx.Out.Null()
	case !p.counted:
		w.writeAny(&from)
	case p.count >= 0:
		count := min(p.count, from.Count)
		tx.Out.Array(count * repliesEach)
		w.WriteDistinct(&from, count, make(Choice, 0, 8))
	case -p.count > maxRepeats:
		return errOutOfRange
	default:
		tx.Out.Array(-p.count * repliesEach)
		return w.writeRepeats(&from, -p.count)
	}
	return nil
}

func (w *ElementWriter) writeAny(from *value.Elements) {
	if from.Table != nil {
		w.writeEntry(from.Table.Random())
	} else {
		w.writeAt(from, from.Skip(0, rand.IntN(from.Count)))
	}
}

func (w *ElementWriter) writeRepeats(from *value.Elements, count int) error {
	places, start := make([]int32, 0, 128), w.Out.Len()
	for place := 0; place < len(from.List); place = from.Skip(place, 1) {
		places = append(places, int32(place))
	}
	for written := 1; written <= count; written++ {
		if len(places) > 0 {
			w.writeAt(from, int(places[rand.IntN(len(places))]))
		} else {
			w.writeAny(from)
		}
		if w.Out.Overflowed() { // the rest is estimated, as counting it could take seconds
			w.Out.Reserve((w.Out.Wanted() - start) / written * (count - written))
			return ErrTooMuch
		}
		if w.Out.Len()-start > resp.MaxBulk {
			return errOutOfRange
		}
	}
	return nil
}

// WriteDistinct writes count different elements, each with equal chance. For a packed collection it
// returns which, in the room of an empty Choice.
func (w *ElementWriter) WriteDistinct(from *value.Elements, count int, room Choice) (chosen Choice) {
	switch {
	case from.Table == nil:
		chosen = Choose(room, count, from.Count)
		w.writeChosen(from, chosen)
	case count > from.Count/8:
		among, i := Choose(room, count, from.Count), 0
		for e := range from.Table.All() {
			if among.Has(i) {
				w.writeEntry(e)
			}
			i++
		}
	default:
		w.writeDrawn(from.Table, count)
	}
	return chosen
}

var drawnSets = sync.Pool{New: func() any { return map[arena.Ref]bool{} }}

// writeDrawn is for a few entries of many, so that few are drawn twice.
func (w *ElementWriter) writeDrawn(table *hashtable.Table, count int) {
	const mostPooled = 512
	drawn, _ := drawnSets.Get().(map[arena.Ref]bool)
	for len(drawn) < count {
		if e := table.Random(); !drawn[e.Ref()] {
			drawn[e.Ref()] = true
			w.writeEntry(e)
		}
	}
	if count <= mostPooled {
		clear(drawn)
		drawnSets.Put(drawn)
	}
}

// writeChosen is for a packed collection.
func (w *ElementWriter) writeChosen(from *value.Elements, chosen Choice) {
	place, passed := 0, 0
	for i, word := range chosen {
		for ; word != 0; word &= word - 1 {
			index := 64*i + bits.TrailingZeros64(word)
			place, passed = w.writeAt(from, from.Skip(place, index-passed)), index+1
		}
	}
}

// A Choice has a bit for each index.
type Choice []uint64

func (c Choice) Has(i int) bool { return c[i/64]&(1<<(i%64)) != 0 }

// Choose picks count of the indexes below among, by Floyd's method. It may use the room of c, which must be zero.
func Choose(c Choice, count, among int) Choice {
	c = slices.Grow(c, among/64+1)[:among/64+1]
	for last := among - count; last < among; last++ {
		i := rand.IntN(last + 1)
		if c.Has(i) {
			i = last
		}
		c[i/64] |= 1 << (i % 64)
	}
	return c
}
