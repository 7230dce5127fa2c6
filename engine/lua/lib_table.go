package lua

import (
	vm "github.com/yuin/gopher-lua"
)

func (r *Runtime) tableLibrary() library {
	return library{
		"concat": r.tableConcat, "insert": r.tableInsert, "remove": r.tableRemove, "sort": r.tableSort,
		"maxn": r.tableMaxN, "foreach": r.tableForEach, "foreachi": r.tableForEachElement,
		"getn": func(thread *vm.LState) int { return push(thread, integer(r.length(checkTable(thread, 1)))) },
		"setn": func(*vm.LState) int { panic(complaint("'setn' is obsolete")) },
	}
}

func (r *Runtime) tableConcat(thread *vm.LState) int {
	separator, table := optString(thread, 2, ""), checkTable(thread, 1)
	first, last := optInt(thread, 3, 1), r.optLength(thread, 4, table)
	joined := r.scratch.buffer()
	for i := first; i <= last; i++ {
		value := element(table, i)
		text, ok := toString(value)
		if !ok {
			panic(complain("invalid value (%s) at index %d in table for 'concat'", value.Type(), i))
		}
		if joined = r.appendText(joined, text); i < last {
			joined = r.appendText(joined, separator)
		}
	}
	return push(thread, r.scratch.built(joined))
}

func (r *Runtime) tableInsert(thread *vm.LState) int {
	table := r.checkWritable(thread)
	position := r.length(table) + 1
	switch thread.GetTop() {
	case 2:
	case 3:
		for wanted := checkInt(thread, 2); position != wanted; position = max(position-1, wanted) {
			if r.spend(8); position > wanted {
				r.setElement(table, position, element(table, position-1))
			}
		}
	default:
		panic(complaint("wrong number of arguments to 'insert'"))
	}
	r.setElement(table, position, thread.Get(-1))
	return 0
}

func (r *Runtime) tableRemove(thread *vm.LState) int {
	table := r.checkWritable(thread)
	last := r.length(table)
	position := optInt(thread, 2, last)
	if position < 1 || position > last {
		return 0
	}
	r.spend((last - position) * 8)
	removed := element(table, position)
	for ; position < last; position++ {
		r.setElement(table, position, element(table, position+1))
	}
	r.setElement(table, last, vm.LNil)
	return push(thread, removed)
}

func (r *Runtime) tableMaxN(thread *vm.LState) int {
	var greatest vm.LNumber
	for key := range r.entries(checkTable(thread, 1)) {
		if n, ok := key.(vm.LNumber); ok {
			greatest = max(greatest, n)
		}
	}
	return push(thread, greatest)
}

func (r *Runtime) tableForEach(thread *vm.LState) int {
	table, visit := r.contents(checkTable(thread, 1)), checkFunction(thread, 2)
	for key, value := successor(table, vm.LNil); key != vm.LNil; key, value = successor(table, key) {
		r.spend(elementWork)
		if result := apply(thread, visit, key, value); result != vm.LNil {
			return push(thread, result)
		}
	}
	return 0
}

func (r *Runtime) tableForEachElement(thread *vm.LState) int {
	table, visit := checkTable(thread, 1), checkFunction(thread, 2)
	for i := range r.length(table) {
		r.spend(elementWork)
		if result := apply(thread, visit, integer(i+1), element(table, i+1)); result != vm.LNil {
			return push(thread, result)
		}
	}
	return 0
}

// A sorter is a quicksort that picks its pivots as Lua's does, so that equal elements come out in
// the order that they have on Redis.
type sorter struct {
	*Runtime
	thread *vm.LState
	table  *vm.LTable
	order  vm.LValue
}

func (r *Runtime) tableSort(thread *vm.LState) int {
	s := sorter{r, thread, r.checkWritable(thread), thread.Get(2)}
	if s.order != vm.LNil {
		checkFunction(thread, 2)
	}
	s.sort(1, r.length(s.table))
	return 0
}

func (s *sorter) less(a, b vm.LValue) bool {
	if s.spend(elementWork); s.order != vm.LNil {
		return vm.LVAsBool(apply(s.thread, s.order, a, b))
	}
	if kind := a.Type(); kind == b.Type() && (kind == vm.LTNumber || kind == vm.LTString) {
		return s.thread.LessThan(a, b)
	}
	if handler := metamethod(a, "__lt"); handler != vm.LNil && handler == metamethod(b, "__lt") {
		return vm.LVAsBool(apply(s.thread, handler, a, b))
	}
	panic(thrown{vm.LString(badComparison(a, b))})
}

func (s *sorter) swap(i, j int) {
	a, b := element(s.table, i), element(s.table, j)
	s.setElement(s.table, i, b)
	s.setElement(s.table, j, a)
}

// arrange puts two elements in order, and reports whether they were not.
func (s *sorter) arrange(i, j int) bool {
	reversed := s.less(element(s.table, j), element(s.table, i))
	if reversed {
		s.swap(i, j)
	}
	return reversed
}

func (s *sorter) sort(low, high int) {
	for low < high {
		if s.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		if pivot := s.partition(low, middle, high); pivot-low < high-pivot {
			s.sort(low, pivot-1)
			low = pivot + 1
		} else {
			s.sort(pivot+1, high)
			high = pivot - 1
		}
	}
}

func (s *sorter) partition(low, middle, high int) int {
	const inconsistent complaint = "invalid order function for sorting"
	pivot := element(s.table, middle)
	s.swap(middle, high-1)
	for up, down := low, high-1; ; s.swap(up, down) {
		for up++; s.less(element(s.table, up), pivot); up++ {
			if up > high {
				panic(inconsistent)
			}
		}
		for down--; s.less(pivot, element(s.table, down)); down-- {
			if down < low {
				panic(inconsistent)
			}
		}
		if down < up {
			s.swap(high-1, up)
			return up
		}
	}
}
