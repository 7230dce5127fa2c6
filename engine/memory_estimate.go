package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A memoryEstimate is about the most that a command may take beyond the size of its arguments: in the arena,
// and for a moment on the heap. Arguments that the command will refuse have none.
type memoryEstimate struct{ data, scratch int64 }

// scratchPerElement covers an element's place in a slice and in a map, and their growth.
const scratchPerElement = 128

var estimators = func() (byID [command.MaxID]func(*session, [][]byte) memoryEstimate) {
	set := func(estimate func(*session, [][]byte) memoryEstimate, specs ...*command.Spec) {
		for _, spec := range specs {
			byID[spec.ID] = estimate
		}
	}
	set((*session).estimateAppend, command.Append)
	set((*session).estimateSetRange, command.SetRange)
	set((*session).estimateSetBit, command.SetBit)
	set((*session).estimateBitField, command.BitField)
	set((*session).estimateBitOp, command.BitOp)
	set((*session).estimateBloomReserve, command.BFReserve)
	set((*session).estimateBloomAdd, command.BFAdd, command.BFMAdd)
	set((*session).estimateLCS, command.LCS)
	set((*session).estimateSort, command.Sort, command.SortRO)
	set((*session).estimateRestore, command.Restore)
	set(func(c *session, args [][]byte) memoryEstimate { return memoryEstimate{data: c.measure(args[1]).bytes} }, command.Copy)
	set(func(c *session, args [][]byte) memoryEstimate {
		return memoryEstimate{scratch: 2 * c.measure(args[1]).bytes}
	}, command.Dump)
	set(func(c *session, args [][]byte) memoryEstimate {
		return memoryEstimate{data: int64(len(c.stringAt(args[1])))}
	}, command.Rename, command.RenameNX, command.Move)
	set(func(c *session, args [][]byte) memoryEstimate {
		return memoryEstimate{data: c.measureUnion(args[1:]).bytes}
	}, command.SUnion)
	set(func(c *session, args [][]byte) memoryEstimate {
		return memoryEstimate{data: c.measureUnion(args[2:]).bytes}
	}, command.SUnionStore)
	set(func(c *session, args [][]byte) memoryEstimate { return memoryEstimate{data: c.measure(args[1]).bytes} }, command.SDiff)
	set(func(c *session, args [][]byte) memoryEstimate { return memoryEstimate{data: c.measure(args[2]).bytes} }, command.SDiffStore)
	set(func(c *session, args [][]byte) memoryEstimate {
		return memoryEstimate{data: c.measureSmallest(args[2:]).bytes}
	}, command.SInterStore)
	set(zsetAlgebraEstimator((*session).measureUnion, 1), command.ZUnion)
	set(zsetAlgebraEstimator((*session).measureUnion, 2), command.ZUnionStore)
	set(zsetAlgebraEstimator((*session).measureSmallest, 1), command.ZInter)
	set(zsetAlgebraEstimator((*session).measureSmallest, 2), command.ZInterStore)
	set(zsetAlgebraEstimator((*session).measureFirst, 1), command.ZDiff)
	set(zsetAlgebraEstimator((*session).measureFirst, 2), command.ZDiffStore)
	set((*session).estimateRangeStore, command.ZRangeStore)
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

// zsetAlgebraEstimator is for the algebra of sorted sets, whose number of keys is at an index: 2 if it stores.
func zsetAlgebraEstimator(result func(*session, [][]byte) measure, index int) func(*session, [][]byte) memoryEstimate {
	return func(c *session, args [][]byte) memoryEstimate {
		keys := args[index+1:]
		if n, _ := resp.ParseInt(args[index]); n > 0 && n <= int64(len(keys)) {
			m := result(c, keys[:n])
			return memoryEstimate{m.bytes * int64(index-1), m.elements * scratchPerElement}
		}
		return memoryEstimate{}
	}
}

func (c *session) estimateRangeStore(args [][]byte) memoryEstimate {
	r, e := zrange{open: true}, c.db.keys.Find(args[2])
	if !e.Exists() || e.Kind() != kindSortedSet || r.parse(args[3:], true) != nil {
		return memoryEstimate{}
	}
	z := c.db.zsetIn(args[2], e)
	from, to := r.ranks(&z)
	return memoryEstimate{int64(c.engine.bytesOf(e) / z.len() * (to - from)), int64(to-from) * scratchPerElement / 2}
}

func (c *session) stringAt(key []byte) []byte {
	e, _ := ofKind(c.db.keys.Find(key), kindString)
	return valueOf(e)
}

// estimateExtension is for a string that is to have at least a length.
func (c *session) estimateExtension(key []byte, length int64) memoryEstimate {
	if length <= bulkyBytes || length > resp.MaxBulk {
		return memoryEstimate{}
	}
	e := c.db.keys.Find(key)
	if e.Exists() && int64(c.engine.arena.Size(e.Ref())-len(key)-32) >= length {
		return memoryEstimate{}
	}
	return memoryEstimate{data: int64(hashtable.RoomToGrow(len(valueOf(e)), int(length)))}
}

func (c *session) estimateAppend(args [][]byte) memoryEstimate {
	if old := c.stringAt(args[1]); old != nil {
		return c.estimateExtension(args[1], int64(len(old)+len(args[2])))
	}
	return memoryEstimate{}
}

func (c *session) estimateSetRange(args [][]byte) memoryEstimate {
	if offset, ok := resp.ParseInt(args[2]); ok && len(args[3]) > 0 {
		return c.estimateExtension(args[1], offset+int64(len(args[3])))
	}
	return memoryEstimate{}
}

func (c *session) estimateSetBit(args [][]byte) memoryEstimate {
	at, _ := resp.ParseInt(args[2])
	return c.estimateExtension(args[1], at/8+1)
}

func (c *session) estimateBitField(args [][]byte) memoryEstimate {
	steps, err := appendBitFieldSteps(make([]bitFieldStep, 0, 8), args[2:])
	if err != nil {
		return memoryEstimate{}
	}
	return c.estimateExtension(args[1], lastBitWritten(steps)/8+1)
}

func (c *session) estimateBitOp(args [][]byte) (a memoryEstimate) {
	inPlace := true
	for _, key := range args[3:] {
		a.data, inPlace = max(a.data, int64(len(c.stringAt(key)))), inPlace && string(key) != string(args[2])
	}
	if !inPlace {
		a.scratch = a.data
	}
	return a
}

func (c *session) estimateLCS(args [][]byte) memoryEstimate {
	rows, columns := int64(len(c.stringAt(args[1]))+1), int64(len(c.stringAt(args[2]))+1)
	if rows*columns <= resp.MaxBulk/4 {
		return memoryEstimate{scratch: (rows + min(rows, 256) + 1) * (columns/8 + 1)}
	}
	return memoryEstimate{}
}

// estimateRestore allows for a payload that is compressed, and for elements that take more room apart.
func (c *session) estimateRestore(args [][]byte) memoryEstimate {
	return memoryEstimate{data: 3 * int64(len(args[3]))}
}

func (c *session) estimateBloomReserve(args [][]byte) memoryEstimate {
	o := defaultBloom
	if o.parse(args[2:]) != nil {
		return memoryEstimate{}
	}
	return memoryEstimate{data: bloom.LayerBytes(o.capacity, o.errorRate/2)}
}

func (c *session) estimateBloomAdd(args [][]byte) memoryEstimate {
	if filter, _ := c.bloomIn(ofKind(c.db.keys.Find(args[1]), kindBloom)); filter != nil {
		return memoryEstimate{data: filter.GrowthBytes(len(args) - 2)}
	}
	return memoryEstimate{}
}
