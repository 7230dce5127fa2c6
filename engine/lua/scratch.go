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
	lists   supply[ReusedList]
	objects supply[vm.LTable]
	bytes   supply[byte]

	// Converting a string or number to an LValue allocates, so converted ones are kept.
	short     [shortLengths][shortPerLength]shortString
	shortUsed [shortLengths]uint8
	numbers   [256]vm.LValue // a direct-mapped cache
}

const scratchLists, scratchObjects, scratchBytes, shortLengths, shortPerLength = 64, 32, 32 << 10, 64, 16

// A shortString is a buffer of one length, and a value that views it.
type shortString struct {
	bytes []byte
	value vm.LValue
}

// A supply is handed out from the front. None is available while it is closed.
type supply[T any] struct {
	all             []T
	used, available int
}

func (s *supply[T]) open() { s.available = len(s.all) }

// take returns nil once they have run out.
func (s *supply[T]) take() *T {
	if s.used == s.available {
		return nil
	}
	s.used++
	return &s.all[s.used-1]
}

// close returns those that were used.
func (s *supply[T]) close() []T {
	used := s.all[:s.used]
	s.used, s.available = 0, 0
	return used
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

func newScratch() (s Scratch) {
	s.lists.all, s.bytes.all = make([]ReusedList, scratchLists), make([]byte, scratchBytes)
	for i := range s.lists.all {
		s.lists.all[i] = NewReusedList()
	}
	s.objects.all = make([]vm.LTable, scratchObjects)
	return s
}

func (s *Scratch) Open() {
	s.lists.open()
	s.objects.open()
	s.bytes.open()
}

// Close takes back all that was made, and lets go of what that refers to. A brief script did less than a quantum of work.
func (s *Scratch) Close(brief bool) {
	lists := s.lists.close()
	for i := range lists {
		lists[i].Empty(brief)
	}
	clear(s.objects.close())
	clear(s.shortUsed[:])
	s.bytes.close()
}

func (s *Scratch) Text(text string) vm.LValue {
	n := len(text)
	if n >= shortLengths || s.shortUsed[n] == shortPerLength || s.bytes.available == 0 {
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
	if elements <= reusedElements {
		if list := s.lists.take(); list != nil {
			return list.LTable
		}
	}
	return NewTable(elements, 0)
}

// Object returns an empty table with room for a few fields. The machine's maps cannot be reused.
func (s *Scratch) Object() *vm.LTable {
	if table := s.objects.take(); table != nil {
		*table = *NewTable(0, 1)
		return table
	}
	return NewTable(0, 1)
}

// Buffer returns an empty one to build a string in. Until that is built, no Lua may run and no other be begun.
func (s *Scratch) Buffer() []byte { return s.bytes.all[s.bytes.used:s.bytes.used:s.bytes.available] }

// Built makes a string of a buffer that nothing else refers to.
func (s *Scratch) Built(buffer []byte) vm.LValue {
	if cap(buffer) == s.bytes.available-s.bytes.used { // or it has outgrown the scratch
		s.bytes.used += len(buffer)
	}
	return s.Text(unsafex.String(buffer))
}

func (s *Scratch) CopyOf(text []byte) vm.LValue {
	if buffer := s.Buffer(); len(text) <= cap(buffer) {
		return s.Built(append(buffer, text...))
	}
	return s.Text(string(text))
}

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
