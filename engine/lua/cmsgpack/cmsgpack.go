// Package cmsgpack is Redis's MessagePack library for Lua.
package cmsgpack

import (
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
)

// MessagePack's first bytes. Where a kind has several sizes, the larger ones follow the one named.
const (
	packShortMap, packShortArray, packShortString = 0x80, 0x90, 0xa0
	packNil, packFalse, packTrue                  = 0xc0, 0xc2, 0xc3
	packFloat32, packFloat64                      = 0xca, 0xcb
	packUint8, packInt8                           = 0xcc, 0xd0
	packString8, packArray16, packMap16           = 0xd9, 0xdc, 0xde
	packSmallNegative                             = 0xe0

	packedNesting   = 16 // deeper tables are packed as nil
	unpackedNesting = 4000
)

type codec struct {
	limits  *lua.Limits
	scratch *lua.Scratch
	tables  *lua.Tables
}

// Functions returns the library.
func Functions(rt *lua.Runtime) lua.Functions {
	c := &codec{&rt.Limits, &rt.Scratch, &rt.Tables}
	return lua.Functions{
		"pack":       c.pack,
		"unpack":     func(thread *vm.LState) int { return c.unpack(thread, 0, 0) },
		"unpack_one": func(thread *vm.LState) int { return c.unpack(thread, 1, lua.OptInt(thread, 2, 0)) },
		"unpack_limit": func(thread *vm.LState) int {
			return c.unpack(thread, lua.CheckInt(thread, 2), lua.OptInt(thread, 3, 0))
		},
	}
}

func (c *codec) pack(thread *vm.LState) int {
	if thread.GetTop() == 0 {
		panic(lua.ArgError(0, "MessagePack pack needs input."))
	}
	packed := c.scratch.Buffer()
	for i := range thread.GetTop() {
		packed = c.appendPacked(packed, thread.Get(i+1), 0)
	}
	return lua.Push(thread, c.scratch.Built(packed))
}

func (c *codec) appendPacked(packed []byte, value vm.LValue, depth int) []byte {
	packed = c.limits.Grow(packed, 16)
	switch value := value.(type) {
	case vm.LBool:
		if value {
			return append(packed, packTrue)
		}
		return append(packed, packFalse)
	case vm.LNumber:
		return appendPackedNumber(packed, float64(value))
	case vm.LString:
		if len(value) < 32 {
			return append(append(packed, packShortString|byte(len(value))), value...)
		}
		return c.limits.AppendText(appendSized(packed, packString8, 1, uint64(len(value)), uint64(len(value))), string(value))
	case *vm.LTable:
		if depth < packedNesting {
			return c.appendPackedTable(packed, value, depth+1)
		}
	}
	return append(packed, packNil)
}

// appendSized appends word in the fewest bytes, from size on, that can hold magnitude.
func appendSized(packed []byte, kind byte, size int, word, magnitude uint64) []byte {
	for ; size < 8 && magnitude>>(8*size) != 0; size *= 2 {
		kind++
	}
	packed = append(packed, kind)
	for size--; size >= 0; size-- {
		packed = append(packed, byte(word>>(8*size)))
	}
	return packed
}

func appendPackedNumber(packed []byte, n float64) []byte {
	whole := n == math.Trunc(n) && -1<<63 <= n && n < 1<<63
	switch i := int64(n); {
	case !whole && float64(float32(n)) == n:
		return appendSized(packed, packFloat32, 4, uint64(math.Float32bits(float32(n))), 0)
	case !whole:
		return appendSized(packed, packFloat64, 8, math.Float64bits(n), 0)
	case -32 <= i && i <= math.MaxInt8:
		return append(packed, byte(i))
	case i > 0:
		return appendSized(packed, packUint8, 1, uint64(i), uint64(i))
	default:
		return appendSized(packed, packInt8, 1, uint64(i), uint64(^i)<<1)
	}
}

func (c *codec) appendPackedTable(packed []byte, table *vm.LTable, depth int) []byte {
	count, last, indexed := c.tables.Count(table)
	short, long := byte(packShortMap), byte(packMap16)
	isArray := indexed && last == float64(count)
	if isArray {
		short, long = packShortArray, packArray16
	}
	if count < 16 {
		packed = append(packed, short|byte(count))
	} else {
		packed = appendSized(packed, long, 2, uint64(count), uint64(count))
	}
	if isArray {
		for i := range count {
			packed = c.appendPacked(packed, lua.Element(table, i+1), depth)
		}
		return packed
	}
	for key, value := range c.tables.Entries(table) {
		packed = c.appendPacked(c.appendPacked(packed, key, depth), value, depth)
	}
	return packed
}

// unpack returns all values if limit and offset are 0. Otherwise the next offset comes first.
func (c *codec) unpack(thread *vm.LState, limit, offset int) int {
	data, all := lua.CheckString(thread, 1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		panic(lua.Errorf("Invalid request to unpack with offset of %d and limit of %d.", offset, limit))
	}
	if offset > len(data) {
		panic(lua.Errorf("Start offset %d greater than input length %d.", offset, len(data)))
	}
	u := unpacker{c, data[offset:]}
	for thread.SetTop(0); u.rest != "" && (all || thread.GetTop() < limit); {
		thread.Push(u.value(0))
		if thread.GetTop() > lua.MaxResults {
			panic(lua.Error("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)"))
		}
	}
	offset = len(data) - len(u.rest)
	if u.rest == "" {
		offset = -1
	}
	if !all {
		thread.Insert(lua.Integer(offset), 1)
	}
	return thread.GetTop()
}

type unpacker struct {
	*codec
	rest string
}

const errMissingBytes lua.Error = "Missing bytes in input."

func (u *unpacker) take(size uint64) (taken string) {
	if size > uint64(len(u.rest)) {
		panic(errMissingBytes)
	}
	taken, u.rest = u.rest[:size], u.rest[size:]
	return taken
}

func (u *unpacker) word(size uint64) (word uint64) {
	for _, c := range []byte(u.take(size)) {
		word = word<<8 | uint64(c)
	}
	return word
}

func (u *unpacker) value(depth int) vm.LValue {
	u.limits.Spend(lua.ElementWork)
	if depth > unpackedNesting {
		panic(lua.Error("stack overflow (too many nested values)"))
	}
	switch kind := u.word(1); {
	case kind < packShortMap || kind >= packSmallNegative:
		return lua.Integer(int(int8(kind)))
	case kind < packShortArray:
		return u.fields(kind-packShortMap, depth+1)
	case kind < packShortString:
		return u.elements(kind-packShortArray, depth+1)
	case kind < packNil:
		return u.scratch.Text(u.take(kind - packShortString))
	case kind == packNil:
		return vm.LNil
	case kind == packFalse || kind == packTrue:
		return vm.LBool(kind == packTrue)
	case kind == packFloat32:
		return u.scratch.Number(float64(math.Float32frombits(uint32(u.word(4)))))
	case kind == packFloat64:
		return u.scratch.Number(math.Float64frombits(u.word(8)))
	case kind-packUint8 < 4:
		return u.scratch.Number(float64(u.word(1 << (kind - packUint8))))
	case kind-packInt8 < 4:
		size := uint64(1) << (kind - packInt8)
		return u.scratch.Number(float64(int64(u.word(size)) << (64 - 8*size) >> (64 - 8*size)))
	case kind-packString8 < 3:
		return u.scratch.Text(u.take(u.word(1 << (kind - packString8))))
	case kind-packArray16 < 2:
		return u.elements(u.word(2<<(kind-packArray16)), depth+1)
	case kind-packMap16 < 2:
		return u.fields(u.word(2<<(kind-packMap16)), depth+1)
	}
	panic(lua.Error("Bad data format in input."))
}

// trustedCount is as much room as is made on the word of a length that the input may not live up to.
const trustedCount = 64

func (u *unpacker) elements(count uint64, depth int) vm.LValue {
	table := u.scratch.List(int(min(count, trustedCount)))
	for i := range count {
		u.tables.SetElement(table, int(i+1), u.value(depth))
	}
	return table
}

func (u *unpacker) fields(count uint64, depth int) vm.LValue {
	table := lua.NewTable(0, int(min(count, trustedCount)))
	for range count {
		key := u.value(depth)
		if key.Type() == vm.LTNumber {
			u.limits.Spend(lua.CallWork) // it may make the array part long
		}
		u.tables.RawSet(table, key, u.value(depth))
	}
	return table
}
