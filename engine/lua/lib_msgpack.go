package lua

import (
	"math"

	vm "github.com/yuin/gopher-lua"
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

func (r *Runtime) messagePackLibrary() library {
	return library{
		"pack":         r.messagePack,
		"unpack":       func(thread *vm.LState) int { return r.messageUnpack(thread, 0, 0) },
		"unpack_one":   func(thread *vm.LState) int { return r.messageUnpack(thread, 1, optInt(thread, 2, 0)) },
		"unpack_limit": func(thread *vm.LState) int { return r.messageUnpack(thread, checkInt(thread, 2), optInt(thread, 3, 0)) },
	}
}

func (r *Runtime) messagePack(thread *vm.LState) int {
	if thread.GetTop() == 0 {
		panic(badArgument{0, "MessagePack pack needs input."})
	}
	packed := r.scratch.buffer()
	for i := range thread.GetTop() {
		packed = r.appendPacked(packed, thread.Get(i+1), 0)
	}
	return push(thread, r.scratch.built(packed))
}

func (r *Runtime) appendPacked(packed []byte, value vm.LValue, depth int) []byte {
	packed = r.grow(packed, 16)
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
		return r.appendText(appendSized(packed, packString8, 1, uint64(len(value)), uint64(len(value))), string(value))
	case *vm.LTable:
		if depth < packedNesting {
			return r.appendPackedTable(packed, value, depth+1)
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

func (r *Runtime) appendPackedTable(packed []byte, table *vm.LTable, depth int) []byte {
	count, last, indexed := r.survey(table)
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
			packed = r.appendPacked(packed, element(table, i+1), depth)
		}
		return packed
	}
	for key, value := range r.entries(table) {
		packed = r.appendPacked(r.appendPacked(packed, key, depth), value, depth)
	}
	return packed
}

// survey counts a table's entries. If all their keys are positive integers, it also returns the greatest.
func (r *Runtime) survey(table *vm.LTable) (count int, last float64, indexed bool) {
	indexed = true
	for key := range r.entries(table) {
		n, ok := key.(vm.LNumber)
		indexed = indexed && ok && n >= 1 && float64(n) == math.Trunc(float64(n))
		count, last = count+1, max(last, float64(n))
	}
	return count, last, indexed
}

// messageUnpack returns all values if limit and offset are 0. Otherwise the next offset comes first.
func (r *Runtime) messageUnpack(thread *vm.LState, limit, offset int) int {
	data, all := checkString(thread, 1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		panic(complain("Invalid request to unpack with offset of %d and limit of %d.", offset, limit))
	}
	if offset > len(data) {
		panic(complain("Start offset %d greater than input length %d.", offset, len(data)))
	}
	u := unpacker{r, data[offset:]}
	for thread.SetTop(0); u.rest != "" && (all || thread.GetTop() < limit); {
		if thread.Push(u.value(0)); thread.GetTop() > maxResults {
			panic(complaint("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)"))
		}
	}
	if offset = len(data) - len(u.rest); u.rest == "" {
		offset = -1
	}
	if !all {
		thread.Insert(integer(offset), 1)
	}
	return thread.GetTop()
}

type unpacker struct {
	*Runtime
	rest string
}

const errMissingBytes complaint = "Missing bytes in input."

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
	if u.spend(elementWork); depth > unpackedNesting {
		panic(complaint("stack overflow (too many nested values)"))
	}
	switch kind := u.word(1); {
	case kind < packShortMap || kind >= packSmallNegative:
		return integer(int(int8(kind)))
	case kind < packShortArray:
		return u.fields(kind-packShortMap, depth+1)
	case kind < packShortString:
		return u.elements(kind-packShortArray, depth+1)
	case kind < packNil:
		return u.scratch.text(u.take(kind - packShortString))
	case kind == packNil:
		return vm.LNil
	case kind == packFalse || kind == packTrue:
		return vm.LBool(kind == packTrue)
	case kind == packFloat32:
		return u.scratch.number(float64(math.Float32frombits(uint32(u.word(4)))))
	case kind == packFloat64:
		return u.scratch.number(math.Float64frombits(u.word(8)))
	case kind-packUint8 < 4:
		return u.scratch.number(float64(u.word(1 << (kind - packUint8))))
	case kind-packInt8 < 4:
		size := uint64(1) << (kind - packInt8)
		return u.scratch.number(float64(int64(u.word(size)) << (64 - 8*size) >> (64 - 8*size)))
	case kind-packString8 < 3:
		return u.scratch.text(u.take(u.word(1 << (kind - packString8))))
	case kind-packArray16 < 2:
		return u.elements(u.word(2<<(kind-packArray16)), depth+1)
	case kind-packMap16 < 2:
		return u.fields(u.word(2<<(kind-packMap16)), depth+1)
	}
	panic(complaint("Bad data format in input."))
}

// trustedCount is as much room as is made on the word of a length that the input may not live up to.
const trustedCount = 64

func (u *unpacker) elements(count uint64, depth int) vm.LValue {
	table := u.scratch.list(int(min(count, trustedCount)))
	for i := range count {
		u.setElement(table, int(i+1), u.value(depth))
	}
	return table
}

func (u *unpacker) fields(count uint64, depth int) vm.LValue {
	table := newTable(0, int(min(count, trustedCount)))
	for range count {
		key := u.value(depth)
		if key.Type() == vm.LTNumber {
			u.spend(callWork) // it may make the array part long
		}
		u.store(table, key, u.value(depth))
	}
	return table
}
