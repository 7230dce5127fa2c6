package lua

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

func (r *Runtime) structLibrary() library {
	return library{"pack": r.structPack, "unpack": r.structUnpack, "size": r.structSize}
}

// A layout reads the format of the struct library, field by field.
type layout struct {
	rest      string
	bigEndian bool
	alignment int
	// The current field.
	kind byte
	size int
}

var fixedSizes = [math.MaxUint8 + 1]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'f': 4, 'l': 8, 'L': 8, 'T': 8, 'd': 8}

func (r *Runtime) newLayout(thread *vm.LState) layout {
	format := checkString(thread, 1)
	r.spend(len(format) * 8)
	return layout{rest: format, alignment: 1}
}

func (l *layout) next() bool {
	for l.rest != "" {
		l.kind, l.rest = l.rest[0], l.rest[1:]
		switch l.size = fixedSizes[l.kind]; l.kind {
		case ' ':
		case '<', '>':
			l.bigEndian = l.kind == '>'
		case '!':
			if l.alignment = l.count(8); bits.OnesCount(uint(l.alignment)) != 1 {
				panic(complain("alignment %d is not a power of 2", l.alignment))
			}
		case 'i', 'I':
			if l.size = l.count(4); l.size > 32 {
				panic(complain("integral size %d is larger than limit of 32", l.size))
			}
			return true
		case 'c':
			l.size = l.count(1)
			return true
		default:
			if l.size == 0 && l.kind != 's' {
				panic(badArgument{1, "invalid format option '" + string([]byte{l.kind}) + "'"})
			}
			return true
		}
	}
	return false
}

func (l *layout) count(fallback int) int {
	digits := l.rest[:len(l.rest)-len(strings.TrimLeft(l.rest, "0123456789"))]
	if l.rest = l.rest[len(digits):]; digits == "" {
		return fallback
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		panic(complaint("integral size overflow"))
	}
	return int(n)
}

// padding is how many bytes align the current field at an offset.
func (l *layout) padding(offset int) int {
	if l.size == 0 || l.kind == 'c' {
		return 0
	}
	size := min(l.size, l.alignment)
	return (size - offset&(size-1)) & (size - 1)
}

// shift is how far up in the field's value its i-th byte lies.
func (l *layout) shift(i int) int {
	if l.bigEndian {
		return 8 * (l.size - 1 - i)
	}
	return 8 * i
}

func (r *Runtime) structPack(thread *vm.LState) int {
	var packed []byte
	for l, argument := r.newLayout(thread), 1; l.next(); {
		packed = append(r.grow(packed, elementWork), make([]byte, l.padding(len(packed)))...)
		if l.kind == 'x' {
			packed = append(packed, 0)
			continue
		}
		if argument++; l.kind == 'c' || l.kind == 's' {
			text := checkString(thread, argument)
			if len(text) < l.size {
				panic(badArgument{argument + 1, "string too short"}) // Redis counts one too far
			}
			if l.size > 0 {
				text = text[:l.size]
			}
			if packed = r.appendText(packed, text); l.kind == 's' {
				packed = append(packed, 0)
			}
			continue
		}
		word := l.encode(checkNumber(thread, argument))
		for i := range l.size {
			packed = append(packed, byte(word>>l.shift(i)))
		}
	}
	return push(thread, r.scratch.built(packed))
}

func (l *layout) encode(n float64) uint64 {
	switch l.kind {
	case 'f':
		return uint64(math.Float32bits(float32(n)))
	case 'd':
		return math.Float64bits(n)
	}
	return numeral.TruncateUnsigned(n)
}

func (l *layout) decode(field string) float64 {
	var word uint64
	for i := range len(field) {
		word |= uint64(field[i]) << l.shift(i)
	}
	switch unused := max(64-8*l.size, 0); {
	case l.kind == 'f':
		return float64(math.Float32frombits(uint32(word)))
	case l.kind == 'd':
		return math.Float64frombits(word)
	case l.kind >= 'a':
		return float64(int64(word) << unused >> unused)
	}
	return float64(word)
}

func (r *Runtime) structUnpack(thread *vm.LState) int {
	l, data, offset := r.newLayout(thread), checkString(thread, 2), optInt(thread, 3, 1)-1
	if offset == -1 {
		panic(badArgument{3, "offset must be 1 or greater"})
	}
	for thread.SetTop(0); l.next(); offset += l.size {
		if offset >= 0 {
			offset += l.padding(offset)
		}
		if l.kind == 'c' && l.size == 0 {
			size, ok := toNumber(thread.Get(-1))
			if !ok {
				panic(complaint("format 'c0' needs a previous size"))
			}
			thread.Pop(1)
			l.size = int(min(numeral.TruncateUnsigned(size), math.MaxInt32))
		}
		if offset < 0 || l.size > len(data)-offset {
			panic(badArgument{2, "data string too short"})
		}
		switch field := data[offset : offset+l.size]; l.kind {
		case 'x':
		case 'c':
			thread.Push(vm.LString(field))
		case 's':
			text, _, ended := strings.Cut(data[offset:], "\x00")
			if !ended {
				panic(complaint("unfinished string in data"))
			}
			thread.Push(vm.LString(text))
			l.size = len(text) + 1
		default:
			thread.Push(number(l.decode(field)))
		}
		if thread.GetTop() > maxResults {
			panic(complaint("stack overflow (too many results)"))
		}
	}
	thread.Push(integer(offset + 1))
	return thread.GetTop()
}

func (r *Runtime) structSize(thread *vm.LState) int {
	size := 0
	for l := r.newLayout(thread); l.next(); size += l.padding(size) + l.size {
		if l.kind == 's' {
			panic(badArgument{1, "option 's' has no fixed size"})
		}
		if l.kind == 'c' && l.size == 0 {
			panic(badArgument{1, "option 'c0' has no fixed size"})
		}
	}
	return push(thread, integer(size))
}
