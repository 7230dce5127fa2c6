package lua

import (
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// scratch makes a script's first strings and small tables in the memory that the last script's had,
// so that a short one allocates nothing. That is safe since nothing that an EVAL makes outlives it.
// While a function that can keep values runs, the scratch is closed and all is allocated.
type scratch struct {
	lists   supply[reusedList]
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

// A reusedList is a table that keeps the storage of its first elements. The machine cannot empty a
// table's hash part, so the whole table is set back to what it was when new.
type reusedList struct {
	*vm.LTable
	blank vm.LTable
}

const reusedElements = 8

func newReusedList() reusedList {
	table := newTable(reusedElements, 0)
	return reusedList{table, *table}
}

// empty overwrites the storage, which would keep values alive. Any beyond the list's length are left
// after a brief script, which cannot have made large ones.
func (l *reusedList) empty(brief bool) {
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

func newScratch() (s scratch) {
	s.lists.all, s.bytes.all = make([]reusedList, scratchLists), make([]byte, scratchBytes)
	for i := range s.lists.all {
		s.lists.all[i] = newReusedList()
	}
	s.objects.all = make([]vm.LTable, scratchObjects)
	return s
}

func (s *scratch) open() {
	s.lists.open()
	s.objects.open()
	s.bytes.open()
}

// close takes back all that was made, and lets go of what that refers to. A brief script did less than a quantum of work.
func (s *scratch) close(brief bool) {
	lists := s.lists.close()
	for i := range lists {
		lists[i].empty(brief)
	}
	clear(s.objects.close())
	clear(s.shortUsed[:])
	s.bytes.close()
}

func (s *scratch) text(text string) vm.LValue {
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

func (s *scratch) number(n float64) vm.LValue {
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

// list returns an empty table with room for so many elements.
func (s *scratch) list(elements int) *vm.LTable {
	if elements <= reusedElements {
		if list := s.lists.take(); list != nil {
			return list.LTable
		}
	}
	return newTable(elements, 0)
}

// object returns an empty table with room for a few fields. The machine's maps cannot be reused.
func (s *scratch) object() *vm.LTable {
	if table := s.objects.take(); table != nil {
		*table = *newTable(0, 1)
		return table
	}
	return newTable(0, 1)
}

// buffer returns an empty one to build a string in. Until that is built, no Lua may run and no other be begun.
func (s *scratch) buffer() []byte { return s.bytes.all[s.bytes.used:s.bytes.used:s.bytes.available] }

// built makes a string of a buffer that nothing else refers to.
func (s *scratch) built(buffer []byte) vm.LValue {
	if cap(buffer) == s.bytes.available-s.bytes.used { // or it has outgrown the scratch
		s.bytes.used += len(buffer)
	}
	return s.text(unsafex.String(buffer))
}

func (s *scratch) copyOf(text []byte) vm.LValue {
	if buffer := s.buffer(); len(text) <= cap(buffer) {
		return s.built(append(buffer, text...))
	}
	return s.text(string(text))
}
