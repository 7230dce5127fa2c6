package lua

import (
	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/internal/view"
)

// scratch makes a script's first strings, numbers and tables in the memory that the last script's had,
// so that a short one allocates nothing. That is safe since nothing that an EVAL makes outlives it.
// While a function that can keep values runs, the scratch is closed and all is allocated.
type scratch struct {
	texts   supply[view.Box[vm.LValue, vm.LString]]
	numbers supply[view.Box[vm.LValue, vm.LNumber]]
	tables  supply[vm.LTable]
	bytes   supply[byte]
}

const scratchTexts, scratchNumbers, scratchTables, scratchBytes = 1024, 256, 128, 32 << 10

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

func newScratch() (s scratch) {
	s.texts.all = view.NewBoxes[vm.LValue, vm.LString](scratchTexts)
	s.numbers.all = view.NewBoxes[vm.LValue, vm.LNumber](scratchNumbers)
	s.tables.all, s.bytes.all = make([]vm.LTable, scratchTables), make([]byte, scratchBytes)
	return s
}

func (s *scratch) open() {
	s.texts.open()
	s.numbers.open()
	s.tables.open()
	s.bytes.open()
}

// close takes back all that was made, and lets go of what that refers to.
func (s *scratch) close() {
	texts, tables := s.texts.close(), s.tables.close()
	for i := range tables {
		empty(&tables[i])
	}
	for i := range texts {
		texts[i].Contents = ""
	}
	s.numbers.close()
	s.bytes.close()
}

func (s *scratch) text(text string) vm.LValue {
	if box := s.texts.take(); box != nil {
		box.Contents = vm.LString(text)
		return box.Value
	}
	return vm.LString(text)
}

func (s *scratch) number(n float64) vm.LValue {
	if small := smallNumber(n); small != nil {
		return small
	}
	if box := s.numbers.take(); box != nil {
		box.Contents = vm.LNumber(n)
		return box.Value
	}
	return vm.LNumber(n)
}

func (s *scratch) table(elements, fields int) *vm.LTable {
	table := s.tables.take()
	if table == nil {
		return newTable(elements, fields)
	}
	table.Metatable = vm.LNil
	reserve(table, elements, fields)
	return table
}

func (s *scratch) pair(key, value vm.LValue) *vm.LTable {
	table := s.table(0, 1)
	addField(table, key, value)
	return table
}

// buffer returns an empty one to build a string in. Until that is built, no Lua may run and no other be begun.
func (s *scratch) buffer() []byte { return s.bytes.all[s.bytes.used:s.bytes.used:s.bytes.available] }

// built makes a string of a buffer that nothing else refers to.
func (s *scratch) built(buffer []byte) vm.LValue {
	if cap(buffer) == s.bytes.available-s.bytes.used { // or it has outgrown the scratch
		s.bytes.used += len(buffer)
	}
	return s.text(view.String(buffer))
}

func (s *scratch) copyOf(text []byte) vm.LValue {
	if buffer := s.buffer(); len(text) <= cap(buffer) {
		return s.built(append(buffer, text...))
	}
	return s.text(string(text))
}
