package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/engine/ds/sketch"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// An appetite is about the most that a command may take beyond the size of its arguments: in the arena,
// and for a moment on the heap. Arguments that the command will refuse have none.
type appetite struct{ data, scratch int64 }

// scratchPerElement covers an element's place in a slice and in a map, and their growth.
const scratchPerElement = 128

var appetites = func() (byID [command.MaxID]func(*session, [][]byte) appetite) {
	set := func(weigh func(*session, [][]byte) appetite, specs ...*command.Spec) {
		for _, spec := range specs {
			byID[spec.ID] = weigh
		}
	}
	set((*session).weighAppend, command.Append)
	set((*session).weighSetRange, command.SetRange)
	set((*session).weighSetBit, command.SetBit)
	set((*session).weighBitField, command.BitField)
	set((*session).weighBitOp, command.BitOp)
	set((*session).weighBloomReserve, command.BFReserve)
	set((*session).weighBloomAdd, command.BFAdd, command.BFMAdd)
	set((*session).weighLCS, command.LCS)
	set((*session).weighSort, command.Sort, command.SortRO)
	set((*session).weighRestore, command.Restore)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measure(args[1]).bytes} }, command.Copy)
	set(func(c *session, args [][]byte) appetite { return appetite{scratch: 2 * c.measure(args[1]).bytes} }, command.Dump)
	set(func(c *session, args [][]byte) appetite { return appetite{data: int64(len(c.stringAt(args[1])))} }, command.Rename, command.RenameNX, command.Move)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measureUnion(args[1:]).bytes} }, command.SUnion)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measureUnion(args[2:]).bytes} }, command.SUnionStore)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measure(args[1]).bytes} }, command.SDiff)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measure(args[2]).bytes} }, command.SDiffStore)
	set(func(c *session, args [][]byte) appetite { return appetite{data: c.measureSmallest(args[2:]).bytes} }, command.SInterStore)
	set(weighingScored((*session).measureUnion, 1), command.ZUnion)
	set(weighingScored((*session).measureUnion, 2), command.ZUnionStore)
	set(weighingScored((*session).measureSmallest, 1), command.ZInter)
	set(weighingScored((*session).measureSmallest, 2), command.ZInterStore)
	set(weighingScored((*session).measureFirst, 1), command.ZDiff)
	set(weighingScored((*session).measureFirst, 2), command.ZDiffStore)
	set((*session).weighRangeStore, command.ZRangeStore)
	return byID
}()

// A measure is the size of a value.
type measure struct{ bytes, elements int64 }

// measure looks at a key without using it.
func (c *session) measure(key []byte) measure {
	e := c.db.keys.Find(key)
	if !e.Exists() {
		return measure{}
	}
	m := measure{bytes: int64(c.engine.bytesOf(e))}
	if !e.Boxed() {
		m.elements = m.bytes / 16 // near enough, for so few
	} else if counted, ok := c.engine.objects.of(e).(interface{ Len() int }); ok {
		m.elements = int64(counted.Len())
	}
	return m
}

func (c *session) measureFirst(keys [][]byte) measure { return c.measure(keys[0]) }

func (c *session) measureUnion(keys [][]byte) (sum measure) {
	seen := map[string]bool{}
	for _, key := range keys {
		m := c.measure(key)
		if m.bytes > bulkyBytes {
			if seen[string(key)] {
				continue
			}
			seen[string(key)] = true
		}
		sum.bytes, sum.elements = sum.bytes+m.bytes, sum.elements+m.elements
	}
	return sum
}

func (c *session) measureSmallest(keys [][]byte) measure {
	least := c.measure(keys[0])
	for _, key := range keys[1:] {
		if m := c.measure(key); m.bytes < least.bytes {
			least = m
		}
	}
	return least
}

// weighingScored is for the algebra of sorted sets, whose number of keys is at an index: 2 if it stores.
func weighingScored(result func(*session, [][]byte) measure, index int) func(*session, [][]byte) appetite {
	return func(c *session, args [][]byte) appetite {
		keys := args[index+1:]
		if n, _ := resp.ParseInt(args[index]); n > 0 && n <= int64(len(keys)) {
			m := result(c, keys[:n])
			return appetite{m.bytes * int64(index-1), m.elements * scratchPerElement}
		}
		return appetite{}
	}
}

func (c *session) weighRangeStore(args [][]byte) appetite {
	r, e := zrange{open: true}, c.db.keys.Find(args[2])
	if !e.Exists() || e.Kind() != kindSortedSet || r.parse(args[3:], true) != nil {
		return appetite{}
	}
	z := c.db.zsetIn(args[2], e)
	from, to := r.ranks(&z)
	return appetite{int64(c.engine.bytesOf(e) / z.len() * (to - from)), int64(to-from) * scratchPerElement / 2}
}

func (c *session) stringAt(key []byte) []byte {
	e, _ := ofKind(c.db.keys.Find(key), kindString)
	return valueOf(e)
}

// weighExtension is for a string that is to have at least a length.
func (c *session) weighExtension(key []byte, length int64) appetite {
	if length <= bulkyBytes || length > resp.MaxBulk {
		return appetite{}
	}
	e := c.db.keys.Find(key)
	if e.Exists() && int64(c.engine.arena.Size(e.Ref())-len(key)-32) >= length {
		return appetite{}
	}
	return appetite{data: int64(packed.RoomToGrow(len(valueOf(e)), int(length)))}
}

func (c *session) weighAppend(args [][]byte) appetite {
	if old := c.stringAt(args[1]); old != nil {
		return c.weighExtension(args[1], int64(len(old)+len(args[2])))
	}
	return appetite{}
}

func (c *session) weighSetRange(args [][]byte) appetite {
	if offset, ok := resp.ParseInt(args[2]); ok && len(args[3]) > 0 {
		return c.weighExtension(args[1], offset+int64(len(args[3])))
	}
	return appetite{}
}

func (c *session) weighSetBit(args [][]byte) appetite {
	at, _ := resp.ParseInt(args[2])
	return c.weighExtension(args[1], at/8+1)
}

func (c *session) weighBitField(args [][]byte) appetite {
	steps, err := appendBitFieldSteps(make([]bitFieldStep, 0, 8), args[2:])
	if err != nil {
		return appetite{}
	}
	return c.weighExtension(args[1], lastBitWritten(steps)/8+1)
}

func (c *session) weighBitOp(args [][]byte) (a appetite) {
	inPlace := true
	for _, key := range args[3:] {
		a.data, inPlace = max(a.data, int64(len(c.stringAt(key)))), inPlace && string(key) != string(args[2])
	}
	if !inPlace {
		a.scratch = a.data
	}
	return a
}

func (c *session) weighLCS(args [][]byte) appetite {
	rows, columns := int64(len(c.stringAt(args[1]))+1), int64(len(c.stringAt(args[2]))+1)
	if rows*columns <= resp.MaxBulk/4 {
		return appetite{scratch: (rows + min(rows, 256) + 1) * (columns/8 + 1)}
	}
	return appetite{}
}

// weighRestore allows for a payload that is compressed, and for elements that take more room apart.
func (c *session) weighRestore(args [][]byte) appetite {
	return appetite{data: 3 * int64(len(args[3]))}
}

func (c *session) weighBloomReserve(args [][]byte) appetite {
	o := defaultBloom
	if o.parse(args[2:]) != nil {
		return appetite{}
	}
	return appetite{data: sketch.LayerBytes(o.capacity, o.errorRate/2)}
}

func (c *session) weighBloomAdd(args [][]byte) appetite {
	if filter, _ := c.bloomIn(ofKind(c.db.keys.Find(args[1]), kindBloom)); filter != nil {
		return appetite{data: filter.Appetite(len(args) - 2)}
	}
	return appetite{}
}
