package lua

import (
	"iter"
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
)

const arrayLimit = codegen.ArrayLimit

func init() { vm.MaxArrayIndex = arrayLimit }

func newTable(elements, fields int) *vm.LTable {
	return (*vm.LState)(nil).CreateTable(min(elements, arrayLimit), fields)
}

func element(table *vm.LTable, index int) vm.LValue {
	if 0 < index && index < arrayLimit {
		return table.RawGetInt(index)
	}
	if slot := overflowOf(table).at(index); slot != nil {
		return *slot
	}
	return table.RawGetH(vm.LNumber(index))
}

func (r *Runtime) setElement(table *vm.LTable, index int, value vm.LValue) {
	if index < arrayLimit {
		table.RawSetInt(index, value)
	} else {
		r.store(table, vm.LNumber(index), value)
	}
}

// lookUp is rawget.
func lookUp(table *vm.LTable, key vm.LValue) vm.LValue {
	if slot := overflowOf(table).slot(key); slot != nil {
		return *slot
	}
	return table.RawGet(key)
}

// store is rawset.
func (r *Runtime) store(table *vm.LTable, key, value vm.LValue) {
	if key == vm.LNil {
		panic(thrown{vm.LString("table index is nil")})
	}
	if n, ok := key.(vm.LNumber); ok && math.IsNaN(float64(n)) {
		panic(thrown{vm.LString("table index is NaN")})
	} else if n == arrayLimit {
		r.addOverflow(table)
	}
	if !overflowOf(table).take(table, key, value) {
		table.RawSet(key, value)
	}
}

// length returns a border: an index that is 0 or has a value, followed by one that has none.
func (r *Runtime) length(table *vm.LTable) int {
	has := func(index int) bool { return element(table, index) != vm.LNil }
	last := table.Len()
	if last < arrayLimit-1 {
		table.Remove(last + 1) // Len scans the nils that popping leaves at the end
		// Lua would have the scattered keys of a map in its hash part, and not count them.
		if last > 16 && !has(last-1) && !has(last/2) {
			return border(0, last/2, has)
		}
		return last
	}
	// A long array mostly grows or shrinks by one between two questions.
	for _, guess := range [...]int{r.lastBorder + 1, r.lastBorder, r.lastBorder - 1} {
		if guess >= last && has(guess) && !has(guess+1) {
			r.lastBorder = guess
			return guess
		}
	}
	for last < 1<<30 && has(2*last) {
		last *= 2
	}
	r.lastBorder = border(last, 2*last, has)
	return r.lastBorder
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

// successor is next. An arrayOverflow comes between the array part and the hash part.
func successor(table *vm.LTable, key vm.LValue) (vm.LValue, vm.LValue) {
	t := overflowOf(table)
	if t.slot(key) != nil {
		if key, value := t.from(int(key.(vm.LNumber)) + 1); key != vm.LNil {
			return key, value
		}
		return machineSuccessor(table, vm.LNumber(arrayLimit-1))
	}
	next, value := machineSuccessor(table, key)
	if t != nil && (key == vm.LNil || isInArray(key)) && !isInArray(next) {
		if key, value := t.from(arrayLimit); key != vm.LNil {
			return key, value
		}
	}
	return next, value
}

func machineSuccessor(table *vm.LTable, key vm.LValue) (vm.LValue, vm.LValue) {
	// Next loses its place if the array has shrunk below the key; storing a nil extends it again.
	if isInArray(key) && table.RawGet(key) == vm.LNil {
		table.RawSet(key, vm.LNil)
	}
	return table.Next(key)
}

func isInArray(key vm.LValue) bool {
	n, ok := key.(vm.LNumber)
	return ok && n >= 1 && n < arrayLimit && n == vm.LNumber(int(n))
}

// entries walks a table for Go code that does not change it.
func (r *Runtime) entries(table *vm.LTable) iter.Seq2[vm.LValue, vm.LValue] {
	table = r.contents(table)
	return func(yield func(key, value vm.LValue) bool) {
		last := vm.LNil
		for i := range table.Len() { // the machine's Next would allocate each index
			r.spend(elementWork)
			if value := table.RawGetInt(i + 1); value != vm.LNil {
				if last = integer(i + 1); !yield(last, value) {
					return
				}
			}
		}
		if t := overflowOf(table); t != nil {
			for key, value := t.from(arrayLimit); key != vm.LNil; key, value = t.from(int(key.(vm.LNumber)) + 1) {
				if r.spend(elementWork); !yield(key, value) {
					return
				}
			}
		}
		for key, value := table.Next(last); key != vm.LNil && yield(key, value); key, value = table.Next(key) {
			r.spend(elementWork)
		}
	}
}

const readOnlyMessage = "Attempt to modify a readonly table"

// freeze returns a read-only stand-in for a table: an empty one that passes reads on and refuses
// writes. The functions that bypass metatables look it up in r.readOnly.
func (r *Runtime) freeze(contents *vm.LTable) *vm.LTable {
	guard := tableOf(library{"__newindex": func(*vm.LState) int { panic(complaint(readOnlyMessage)) }})
	guard.RawSetString("__index", contents)
	standIn := newTable(0, 0)
	standIn.Metatable = guard
	r.readOnly[standIn], r.visibleMetatables[guard] = contents, vm.LNil
	return standIn
}

func (r *Runtime) contents(table *vm.LTable) *vm.LTable {
	if table.Metatable != vm.LNil {
		if contents := r.readOnly[table]; contents != nil {
			return contents
		}
	}
	return table
}

func (r *Runtime) checkWritable(thread *vm.LState) *vm.LTable {
	table := checkTable(thread, 1)
	if r.contents(table) != table {
		panic(thrown{vm.LString(readOnlyMessage)})
	}
	return table
}
