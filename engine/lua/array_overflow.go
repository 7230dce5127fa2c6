package lua

import (
	"slices"

	vm "github.com/yuin/gopher-lua"
)

// An arrayOverflow holds the elements of an array that has grown, one at a time, to arrayLimit. The machine would
// put them in the hash part, at several times the memory. It reaches them through a metatable that
// scripts never see, so a table with a metatable of its own has an overflow only if that is plain: see classWatch.
//
// The hash part has no index that lies within the overflow.
//
// An array with a long run of nils at either end, such as a queue, gets one too, since through the metatable
// it hears of each new element, and so knows where they begin and end.
type arrayOverflow struct {
	limits   *Limits
	elements []vm.LValue
	class    *vm.LTable // the metatable that scripts see, or nil
	// Neither the array part nor the overflow has an element outside these indexes.
	first, last int
}

func overflowOf(table *vm.LTable) *arrayOverflow { return hiddenIn[*arrayOverflow](table) }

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

// take stores a value that belongs in the overflow or at its end, and reports whether it did. It calls willStore for any element.
func (t *arrayOverflow) take(table *vm.LTable, key, value vm.LValue) bool {
	if t == nil {
		return false
	}
	if index, ok := t.indexOf(key); ok {
		t.willStore(index, value)
		if index < arrayLimit {
			return false
		}
		*t.at(index) = value
		return true
	}
	if key != vm.LNumber(arrayLimit+len(t.elements)) || value == vm.LNil || table.RawGetH(key) != vm.LNil {
		return false
	}
	if n := len(t.elements); n == cap(t.elements) {
		const valueBytes = 16
		t.limits.Allocate(n / 2 * 3 * valueBytes)
		t.elements = slices.Grow(t.elements, n/2+1)
	}
	t.willStore(arrayLimit+len(t.elements), value)
	t.elements = append(t.elements, value)
	return true
}

// indexOf reports whether a key belongs to the array part or lies within the overflow, which may be nil.
func (t *arrayOverflow) indexOf(key vm.LValue) (int, bool) {
	n, ok := key.(vm.LNumber)
	index := int(n)
	return index, ok && vm.LNumber(index) == n && index > 0 && (index < arrayLimit || t.at(index) != nil)
}

// willStore widens first and last. The overflow may be nil.
func (t *arrayOverflow) willStore(index int, value vm.LValue) {
	switch {
	case t == nil || index < 1 || value == vm.LNil:
	case t.first > t.last:
		t.first, t.last = index, index
	default:
		t.first, t.last = min(t.first, index), max(t.last, index)
	}
}

// narrow moves first and last past the elements that have been deleted.
func (t *arrayOverflow) narrow(table *vm.LTable) {
	for t.first <= t.last && t.element(table, t.first) == vm.LNil {
		t.first++
	}
	for t.first <= t.last && t.element(table, t.last) == vm.LNil {
		t.last--
	}
}

// element takes an index that indexOf accepts.
func (t *arrayOverflow) element(table *vm.LTable, index int) vm.LValue {
	if index < arrayLimit {
		return table.RawGetInt(index)
	}
	return *t.at(index)
}

// lengthen is codegen.Links.Lengthen.
func (ts *Tables) lengthen(thread *vm.LState) int {
	if table, ok := thread.Get(2).(*vm.LTable); ok {
		ts.overflowIfFull(table)
	}
	return 0
}

func (ts *Tables) overflowIfFull(table *vm.LTable) {
	if Element(table, arrayLimit-1) != vm.LNil {
		ts.addOverflow(table)
	}
}

func (ts *Tables) addOverflow(table *vm.LTable) {
	class, hasClass := table.Metatable.(*vm.LTable)
	if hasClass && (overflowOf(table) != nil || !ts.adopt(table, class)) {
		return
	}
	t := &arrayOverflow{limits: ts.limits, class: class, first: 1, last: sizeOf(table, arrayField)}
	table.Metatable = hiddenMetatable(t, Functions{
		"__index": func(thread *vm.LState) int {
			key := thread.Get(2)
			if slot := t.slot(key); slot != nil && !isNil(*slot) {
				return Push(thread, *slot)
			}
			if t.class == nil {
				return 0
			}
			return Push(thread, inherited(thread, t.class, thread.Get(1), key))
		},
		"__newindex": func(thread *vm.LState) int {
			if table, key, value := CheckTable(thread, 1), thread.Get(2), thread.Get(3); !t.take(table, key, value) {
				thread.RawSet(table, key, value)
			}
			return 0
		},
	})
}

// ReplaceMetatable keeps the table's overflow if it can.
func (ts *Tables) ReplaceMetatable(table *vm.LTable, metatable vm.LValue) {
	class, hasClass := metatable.(*vm.LTable)
	switch t := overflowOf(table); {
	case t == nil:
		ts.unwatch(table)
		table.Metatable = metatable
	case !hasClass || class == t.class || ts.adopt(table, class):
		t.class = class
	default:
		ts.removeOverflow(table, metatable)
	}
}

// removeOverflow moves its elements to the hash part.
func (ts *Tables) removeOverflow(table *vm.LTable, metatable vm.LValue) {
	for i, value := range overflowOf(table).elements {
		ts.limits.Spend(ElementWork)
		table.RawSetInt(arrayLimit+i, value)
	}
	table.Metatable = metatable
}
