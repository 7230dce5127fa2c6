package lua

import (
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Scratch makes a script's first strings and small tables in the memory that the last script's had,
// so that a short one allocates nothing. That is safe since nothing that an EVAL makes outlives it.
// While a function that can keep values runs, the scratch is closed and all is allocated.
type Scratch struct {
	open    bool
	lists   [64]ReusedList
	objects [32]vm.LTable
	bytes   []byte

	listsUsed, objectsUsed, bytesUsed int

	// Converting a string or number to an LValue allocates, so converted ones are kept.
	short     [shortLengths][shortPerLength]shortString
	shortUsed [shortLengths]uint8
	numbers   [256]vm.LValue // a direct-mapped cache
}

const scratchBytes, shortLengths, shortPerLength = 32 << 10, 64, 16

// A shortString is a buffer of one length, and a value that views it.
type shortString struct {
	bytes []byte
	value vm.LValue
}

// A ReusedList is a table that keeps the storage of its first elements. The machine cannot empty a
// table's hash part, so the whole table is set back to what it was when new.
type ReusedList struct {
	*vm.LTable
	blank vm.LTable
}

const reusedElements = 8

func NewReusedList() ReusedList {
	table := NewTable(reusedElements, 0)
	return ReusedList{table, *table}
}

// Empty overwrites the storage, which would keep values alive. Any beyond the list's length are left
// after a brief script, which cannot have made large ones.
func (l *ReusedList) Empty(brief bool) {
	used := reusedElements
	if brief {
		used = min(used, l.Len())
	}
	if used > 0 {
		*l.LTable = l.blank
		l.RawSetInt(used, vm.LNil)
	}
	*l.LTable = l.blank
}

func (s *Scratch) Open() { s.open = true }

// Close takes back all that was made, and lets go of what that refers to. See Limits.Brief.
func (s *Scratch) Close(brief bool) {
	for i := range s.listsUsed {
		s.lists[i].Empty(brief)
	}
	clear(s.objects[:s.objectsUsed])
	clear(s.shortUsed[:])
	s.open, s.listsUsed, s.objectsUsed, s.bytesUsed = false, 0, 0, 0
}

func (s *Scratch) Text(text string) vm.LValue {
	n := len(text)
	if n >= shortLengths || s.shortUsed[n] == shortPerLength || !s.open {
		return vm.LString(text)
	}
	short := &s.short[n][s.shortUsed[n]]
	s.shortUsed[n]++
	if short.value == nil {
		short.bytes = make([]byte, n)
		short.value = vm.LString(unsafex.String(short.bytes))
	}
	copy(short.bytes, text)
	return short.value
}

func (s *Scratch) Number(n float64) vm.LValue {
	if small := smallNumber(n); small != nil {
		return small
	}
	bits := math.Float64bits(n)
	slot := &s.numbers[bits*0x9e3779b97f4a7c15>>56] // Fibonacci hashing
	if cached, ok := (*slot).(vm.LNumber); !ok || math.Float64bits(float64(cached)) != bits {
		*slot = vm.LNumber(n)
	}
	return *slot
}

// List returns an empty table with room for so many elements.
func (s *Scratch) List(elements int) *vm.LTable {
	if !s.open || s.listsUsed == len(s.lists) || elements > reusedElements {
		return NewTable(elements, 0)
	}
	list := &s.lists[s.listsUsed]
	s.listsUsed++
	if list.LTable == nil {
		*list = NewReusedList()
	}
	return list.LTable
}

// Object returns an empty table with room for a few fields. The machine's maps cannot be reused.
func (s *Scratch) Object() *vm.LTable {
	if !s.open || s.objectsUsed == len(s.objects) {
		return NewTable(0, 1)
	}
	table := &s.objects[s.objectsUsed]
	s.objectsUsed++
	*table = *NewTable(0, 1)
	return table
}

// Buffer returns an empty one to build a string in. Until that is built, no Lua may run and no other be begun.
func (s *Scratch) Buffer() []byte {
	if !s.open {
		return nil
	}
	return s.bytes[s.bytesUsed:s.bytesUsed]
}

// Built makes a string of a buffer that nothing else refers to.
func (s *Scratch) Built(buffer []byte) vm.LValue {
	if cap(buffer) == scratchBytes-s.bytesUsed { // or it has outgrown the scratch
		s.bytesUsed += len(buffer)
	}
	return s.Text(unsafex.String(buffer))
}

func (s *Scratch) CopyOf(text []byte) vm.LValue { return s.Built(append(s.Buffer(), text...)) }

// CanKeepValues reports whether functions may carry something from one call to the next. The globals
// are read-only, so that takes a captured variable which they assign to, or which holds a table.
func (r *Runtime) CanKeepValues(functions []vm.LValue) bool {
	seen := map[*vm.Upvalue]bool{r.links.InterruptCounter: true}
	for i := 0; i < len(functions); i++ {
		switch value := functions[i].(type) {
		case *vm.LNilType, vm.LBool, vm.LNumber, vm.LString:
		case *vm.LFunction:
			if value.IsG || codegen.AssignsUpvalue(value.Proto) {
				return true
			}
			for _, captured := range value.Upvalues {
				if !seen[captured] {
					seen[captured], functions = true, append(functions, captured.Value())
				}
			}
		default:
			return true
		}
	}
	return false
}
