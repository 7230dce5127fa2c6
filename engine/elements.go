package engine

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// elements is what scanning and random picking need of a hash, set or sorted set.
type elements struct {
	table *packed.Table // nil while the collection is packed
	all   iter.Seq2[[]byte, []byte]
}

type element struct{ name, value []byte }

func (from elements) collect() (all []element) {
	for name, value := range from.all {
		all = append(all, element{name, value})
	}
	return all
}

// distinct picks up to count different elements, each with equal chance.
func (from elements) distinct(count int) []element {
	if from.table == nil || count > from.table.Len()/3 {
		return from.sample(count)
	}
	picked, seen := make([]element, 0, count), make(map[packed.Ref]bool, count)
	for len(picked) < count {
		if e := from.table.Random(); !seen[e.Ref()] {
			seen[e.Ref()] = true
			picked = append(picked, element{e.Key(), e.Value()})
		}
	}
	return picked
}

// sample is distinct in one pass, which holds no more than it picks.
func (from elements) sample(count int) []element {
	picked, seen := make([]element, 0, min(count, 16)), 0
	for name, value := range from.all {
		if seen++; seen <= count {
			picked = append(picked, element{name, value})
		} else if i := rand.IntN(seen); i < count {
			picked[i] = element{name, value}
		}
	}
	if count < seen {
		rand.Shuffle(count, func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	}
	return picked
}

// picker returns a function that picks any element, or nil if there is none.
func (from elements) picker(repeats bool) func() element {
	if from.table != nil {
		return func() element {
			e := from.table.Random()
			return element{e.Key(), e.Value()}
		}
	}
	most := 1
	if repeats {
		most = math.MaxInt
	}
	all := from.sample(most)
	if len(all) == 0 {
		return nil
	}
	return func() element { return all[rand.IntN(len(all))] }
}

// A picking is the arguments of HRANDFIELD, SRANDMEMBER or ZRANDMEMBER.
type picking struct {
	counted    bool
	count      int // a negative one allows repeats
	withValues bool
}

const errOutOfRange resp.Error = "ERR value is out of range"

func parsePicking(words [][]byte, valuesWord string) (picking, error) {
	if len(words) == 0 {
		return picking{}, nil
	}
	count, err := parseIntIn(words[0], -math.MaxInt64, math.MaxInt64)
	p := picking{counted: true, count: int(count), withValues: len(words) == 2}
	switch {
	case err != nil:
	case len(words) > 2 || p.withValues && !resp.Is(words[1], valuesWord):
		err = resp.ErrSyntax
	case p.withValues && max(count, -count) > math.MaxInt64/2:
		err = errOutOfRange
	}
	return p, err
}

func (c *session) replyPicks(p picking, from elements, writeValue func([]byte)) error {
	write := func(e element) {
		if p.withValues && c.out.RESP3 {
			c.out.Array(2)
		}
		if c.out.Bulk(e.name); p.withValues {
			writeValue(e.value)
		}
	}
	begin := func(n int) {
		if p.withValues && !c.out.RESP3 {
			n *= 2
		}
		c.out.Array(n)
	}
	if p.counted && p.count >= 0 {
		picked := from.distinct(p.count)
		begin(len(picked))
		for _, e := range picked {
			write(e)
		}
		return nil
	}
	// No stored data bounds a reply with repeats, so these limits do.
	const maxRepeats = 1 << 24
	switch pick, start := from.picker(p.counted), c.out.Len(); {
	case pick == nil && p.counted:
		c.out.Array(0)
	case pick == nil:
		c.out.Null()
	case !p.counted:
		write(pick())
	case -p.count > maxRepeats:
		return errOutOfRange
	default:
		begin(-p.count)
		for range -p.count {
			if write(pick()); c.out.Len()-start > resp.MaxBulk {
				return errOutOfRange
			}
		}
	}
	return nil
}

// writeElements writes each element of a packed list as a bulk string, and returns their number.
func (c *session) writeElements(list packed.List) (n int) {
	for offset := 0; offset < len(list); n++ {
		var element []byte
		element, offset = list.At(offset)
		c.out.Bulk(element)
	}
	return n
}
