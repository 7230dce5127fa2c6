package stdlib

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

type structLib struct {
	limits  *lua.Limits
	scratch *lua.Scratch
}

func (s *structLib) functions() lua.Functions {
	return lua.Functions{"pack": s.pack, "unpack": s.unpack, "size": s.size}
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

func (s *structLib) newLayout(thread *vm.LState) layout {
	format := lua.CheckString(thread, 1)
	s.limits.Spend(len(format) * 8)
	return layout{rest: format, alignment: 1}
}

func (l *layout) next() bool {
	for l.rest != "" {
		l.kind, l.rest = l.rest[0], l.rest[1:]
		l.size = fixedSizes[l.kind]
		switch l.kind {
		case ' ':
		case '<', '>':
			l.bigEndian = l.kind == '>'
		case '!':
			l.alignment = l.count(8)
			if bits.OnesCount(uint(l.alignment)) != 1 {
				panic(lua.Errorf("alignment %d is not a power of 2", l.alignment))
			}
		case 'i', 'I':
			l.size = l.count(4)
			if l.size > 32 {
				panic(lua.Errorf("integral size %d is larger than limit of 32", l.size))
			}
			return true
		case 'c':
			l.size = l.count(1)
			return true
		default:
			if l.size == 0 && l.kind != 's' {
				panic(lua.ArgError(1, "invalid format option '"+string([]byte{l.kind})+"'"))
			}
			return true
		}
	}
	return false
}

func (l *layout) count(fallback int) int {
	digits := l.rest[:len(l.rest)-len(strings.TrimLeft(l.rest, "0123456789"))]
	l.rest = l.rest[len(digits):]
	if digits == "" {
		return fallback
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		panic(lua.Error("integral size overflow"))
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

func (s *structLib) pack(thread *vm.LState) int {
	var packed []byte
	for l, argument := s.newLayout(thread), 1; l.next(); {
		packed = append(s.limits.Grow(packed, lua.ElementWork), make([]byte, l.padding(len(packed)))...)
		if l.kind == 'x' {
			packed = append(packed, 0)
			continue
		}
		argument++
		if l.kind == 'c' || l.kind == 's' {
			text := lua.CheckString(thread, argument)
			if len(text) < l.size {
				panic(lua.ArgError(argument+1, "string too short")) // Redis counts one too far
			}
			if l.size > 0 {
				text = text[:l.size]
			}
			packed = s.limits.AppendText(packed, text)
			if l.kind == 's' {
				packed = append(packed, 0)
			}
			continue
		}
		word := l.encode(lua.CheckNumber(thread, argument))
		for i := range l.size {
			packed = append(packed, byte(word>>l.shift(i)))
		}
	}
	return lua.Push(thread, s.scratch.Built(packed))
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

func (s *structLib) unpack(thread *vm.LState) int {
	l, data, offset := s.newLayout(thread), lua.CheckString(thread, 2), lua.OptInt(thread, 3, 1)-1
	if offset == -1 {
		panic(lua.ArgError(3, "offset must be 1 or greater"))
	}
	for thread.SetTop(0); l.next(); offset += l.size {
		if offset >= 0 {
			offset += l.padding(offset)
		}
		if l.kind == 'c' && l.size == 0 {
			size, ok := lua.ToNumber(thread.Get(-1))
			if !ok {
				panic(lua.Error("format 'c0' needs a previous size"))
			}
			thread.Pop(1)
			l.size = int(min(numeral.TruncateUnsigned(size), math.MaxInt32))
		}
		if offset < 0 || l.size > len(data)-offset {
			panic(lua.ArgError(2, "data string too short"))
		}
		switch field := data[offset : offset+l.size]; l.kind {
		case 'x':
		case 'c':
			thread.Push(vm.LString(field))
		case 's':
			text, _, ended := strings.Cut(data[offset:], "\x00")
			if !ended {
				panic(lua.Error("unfinished string in data"))
			}
			thread.Push(vm.LString(text))
			l.size = len(text) + 1
		default:
			thread.Push(lua.Number(l.decode(field)))
		}
		if thread.GetTop() > lua.MaxResults {
			panic(lua.Error("stack overflow (too many results)"))
		}
	}
	thread.Push(lua.Integer(offset + 1))
	return thread.GetTop()
}

func (s *structLib) size(thread *vm.LState) int {
	size := 0
	for l := s.newLayout(thread); l.next(); size += l.padding(size) + l.size {
		if l.kind == 's' {
			panic(lua.ArgError(1, "option 's' has no fixed size"))
		}
		if l.kind == 'c' && l.size == 0 {
			panic(lua.ArgError(1, "option 'c0' has no fixed size"))
		}
	}
	return lua.Push(thread, lua.Integer(size))
}
