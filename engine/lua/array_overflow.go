package lua

import (
	"slices"

	vm "github.com/yuin/gopher-lua"
)

// An arrayOverflow holds the elements of an array that has grown, one at a time, to arrayLimit. The machine would
// put them in the hash part, at several times the memory. It reaches them through a metatable that
// scripts never see, so a table with a metatable of its own has no overflow.
//
// The hash part has no index that lies within the overflow.
type arrayOverflow struct {
	limits   *Limits
	elements []vm.LValue
}

func overflowOf(table *vm.LTable) *arrayOverflow {
	if metatable, ok := table.Metatable.(*vm.LTable); ok {
		if box, ok := metatable.RawGetInt(1).(*vm.LUserData); ok {
			t, _ := box.Value.(*arrayOverflow)
			return t
		}
	}
	return nil
}

// slot returns where a key's value lies in the overflow, which may be nil, or else nil.
func (t *arrayOverflow) slot(key vm.LValue) *vm.LValue {
	if n, ok := key.(vm.LNumber); ok && vm.LNumber(int(n)) == n {
		return t.at(int(n))
	}
	return nil
}

func (t *arrayOverflow) at(index int) *vm.LValue {
	if t == nil || index < arrayLimit || index-arrayLimit >= len(t.elements) {
		return nil
	}
	return &t.elements[index-arrayLimit]
}

// take stores a value that belongs in the overflow or at its end, and reports whether it did.
func (t *arrayOverflow) take(table *vm.LTable, key, value vm.LValue) bool {
	if slot := t.slot(key); slot != nil {
		*slot = value
		return true
	}
	if t == nil || key != vm.LNumber(arrayLimit+len(t.elements)) || value == vm.LNil || table.RawGetH(key) != vm.LNil {
		return false
	}
	if n := len(t.elements); n == cap(t.elements) {
		const valueBytes = 16
		t.limits.Allocate(n / 2 * 3 * valueBytes)
		t.elements = slices.Grow(t.elements, n/2+1)
	}
	t.elements = append(t.elements, value)
	return true
}

// from returns the first element at or after an index, or two nils.
func (t *arrayOverflow) from(index int) (key, value vm.LValue) {
	for ; t.at(index) != nil; index++ {
		if value := *t.at(index); value != vm.LNil {
			return vm.LNumber(index), value
		}
	}
	return vm.LNil, vm.LNil
}

// lengthen is codegen.Links.Lengthen.
func (ts *Tables) lengthen(thread *vm.LState) int {
	if table, ok := thread.Get(2).(*vm.LTable); ok {
		ts.addOverflow(table)
	}
	return 0
}

func (ts *Tables) addOverflow(table *vm.LTable) {
	if table.Metatable != vm.LNil || Element(table, arrayLimit-1) == vm.LNil {
		return
	}
	t := &arrayOverflow{limits: ts.limits}
	metatable := TableOf(Functions{
		"__index": func(thread *vm.LState) int {
			if slot := t.slot(thread.Get(2)); slot != nil {
				return Push(thread, *slot)
			}
			return 0
		},
		"__newindex": func(thread *vm.LState) int {
			if table, key, value := CheckTable(thread, 1), thread.Get(2), thread.Get(3); !t.take(table, key, value) {
				thread.RawSet(table, key, value)
			}
			return 0
		},
	})
	metatable.RawSetInt(1, &vm.LUserData{Value: t})
	table.Metatable = metatable
}

// ReplaceMetatable moves the table's overflow, if it has one, to the hash part.
func (ts *Tables) ReplaceMetatable(table *vm.LTable, metatable vm.LValue) {
	if t := overflowOf(table); t != nil {
		if metatable == vm.LNil {
			return
		}
		for i, value := range t.elements {
			ts.limits.Spend(ElementWork)
			table.RawSetInt(arrayLimit+i, value)
		}
	}
	table.Metatable = metatable
}
