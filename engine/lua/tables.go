package lua

import (
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
)

const arrayLimit = codegen.ArrayLimit

func init() { vm.MaxArrayIndex = arrayLimit }

// Tables has the operations on tables that do work worth counting, or that must know which are read-only.
type Tables struct {
	limits            *Limits
	readOnly          map[*vm.LTable]*vm.LTable // each stand-in's contents
	visibleMetatables map[vm.LValue]vm.LValue   // what getmetatable shows in place of ours
	lastBorder        int
}

func NewTable(elements, fields int) *vm.LTable {
	return (*vm.LState)(nil).CreateTable(min(elements, arrayLimit), fields)
}

func Element(table *vm.LTable, index int) vm.LValue {
	if 0 < index && index < arrayLimit {
		return table.RawGetInt(index)
	}
	if slot := overflowOf(table).at(index); slot != nil {
		return *slot
	}
	return table.RawGetH(vm.LNumber(index))
}

func (ts *Tables) SetElement(table *vm.LTable, index int, value vm.LValue) {
	if index < arrayLimit {
		overflowOf(table).willStore(index, value)
		table.RawSetInt(index, value)
	} else {
		ts.RawSet(table, vm.LNumber(index), value)
	}
}

func RawGet(table *vm.LTable, key vm.LValue) vm.LValue {
	if slot := overflowOf(table).slot(key); slot != nil {
		return *slot
	}
	return table.RawGet(key)
}

func (ts *Tables) RawSet(table *vm.LTable, key, value vm.LValue) {
	if key == vm.LNil {
		panic(Thrown{vm.LString("table index is nil")})
	}
	if n, ok := key.(vm.LNumber); ok && math.IsNaN(float64(n)) {
		panic(Thrown{vm.LString("table index is NaN")})
	} else if n == arrayLimit {
		ts.overflowIfFull(table)
	}
	if !overflowOf(table).take(table, key, value) {
		ts.noteField(table, key)
		table.RawSet(key, value)
	}
}

// Length returns a border: an index that is 0 or has a value, followed by one that has none.
func (ts *Tables) Length(table *vm.LTable) int {
	has := func(index int) bool { return Element(table, index) != vm.LNil }
	last := ts.lastElement(table)
	if last < arrayLimit-1 {
		// Lua would have the scattered keys of a map in its hash part, and not count them.
		if last > 16 && !has(last-1) && !has(last/2) {
			return border(0, last/2, has)
		}
		return last
	}
	// A long array mostly grows or shrinks by one between two questions.
	for _, guess := range [...]int{ts.lastBorder + 1, ts.lastBorder, ts.lastBorder - 1, last} {
		if guess >= last && has(guess) && !has(guess+1) {
			ts.lastBorder = guess
			return guess
		}
	}
	for last < 1<<30 && has(2*last) {
		last *= 2
	}
	ts.lastBorder = border(last, 2*last, has)
	return ts.lastBorder
}

// lastElement returns the greatest index that has a value outside the hash part, or 0. It passes no nil twice.
func (ts *Tables) lastElement(table *vm.LTable) int {
	if t := overflowOf(table); t != nil {
		t.narrow(table)
		if t.first > t.last {
			return 0
		}
		return t.last
	}
	last := table.Len()
	nils := sizeOf(table, arrayField) - last
	for range nils {
		table.Remove(0) // the last slot
	}
	if nils > fewNils { // a store may put them back
		ts.addOverflow(table)
	}
	return last
}

func border(present, absent int, has func(int) bool) int {
	for absent-present > 1 {
		if middle := present + (absent-present)/2; has(middle) {
			present = middle
		} else {
			absent = middle
		}
	}
	return present
}

const readOnlyMessage = "Attempt to modify a readonly table"

// Freeze returns a read-only stand-in for a table: an empty one that passes reads on and refuses
// writes. The functions that bypass metatables look it up in readOnly.
func (ts *Tables) Freeze(contents *vm.LTable) *vm.LTable {
	guard := TableOf(Functions{"__newindex": func(*vm.LState) int { panic(Error(readOnlyMessage)) }})
	guard.RawSetString("__index", contents)
	standIn := NewTable(0, 0)
	standIn.Metatable = guard
	ts.readOnly[standIn], ts.visibleMetatables[guard] = contents, vm.LNil
	return standIn
}

func (ts *Tables) Contents(table *vm.LTable) *vm.LTable {
	if table.Metatable != vm.LNil {
		if contents := ts.readOnly[table]; contents != nil {
			return contents
		}
	}
	return table
}

func (ts *Tables) CheckWritable(thread *vm.LState) *vm.LTable {
	table := CheckTable(thread, 1)
	if ts.Contents(table) != table {
		panic(Thrown{vm.LString(readOnlyMessage)})
	}
	return table
}

// Count counts a table's entries. If all their keys are positive integers, it also returns the greatest.
func (ts *Tables) Count(table *vm.LTable) (count int, last float64, indexed bool) {
	indexed = true
	for key := range ts.Entries(table) {
		n, ok := key.(vm.LNumber)
		indexed = indexed && ok && n >= 1 && float64(n) == math.Trunc(float64(n))
		count, last = count+1, max(last, float64(n))
	}
	return count, last, indexed
}

func (ts *Tables) OptLength(thread *vm.LState, index int, table *vm.LTable) int {
	if thread.Get(index) == vm.LNil {
		return ts.Length(table)
	}
	return CheckInt(thread, index)
}

// FreezeStrictly is Freeze for a table in which reading a missing name is an error.
func (ts *Tables) FreezeStrictly(contents *vm.LTable) *vm.LTable {
	strict := TableOf(Functions{"__index": func(thread *vm.LState) int {
		name, _ := ToString(thread.Get(2))
		panic(Errorf("Script attempted to access nonexistent global variable '%s'", Shorten(name)))
	}})
	contents.Metatable = strict
	standIn := ts.Freeze(contents)
	ts.visibleMetatables[standIn.Metatable] = ts.Freeze(strict)
	return standIn
}

// GetMetatable is getmetatable, which hides those that make a table read-only, long or watched.
func (ts *Tables) GetMetatable(thread *vm.LState) int {
	if table, ok := thread.Get(1).(*vm.LTable); ok {
		if t := overflowOf(table); t != nil && t.class != nil {
			return Push(thread, t.class)
		} else if t != nil || watchOf(table) != nil {
			return Push(thread, vm.LNil)
		}
	}
	metatable := thread.GetMetatable(CheckAny(thread, 1))
	if visible, hidden := ts.visibleMetatables[metatable]; hidden {
		return Push(thread, visible)
	}
	return Push(thread, metatable)
}
