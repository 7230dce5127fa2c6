package stdlib

import (
	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
)

type tableLib struct {
	limits  *lua.Limits
	scratch *lua.Scratch
	tables  *lua.Tables
}

func (l *tableLib) functions() lua.Functions {
	return lua.Functions{
		"concat": l.concat, "insert": l.insert, "remove": l.remove, "sort": l.sort,
		"maxn": l.maxN, "foreach": l.forEach, "foreachi": l.forEachElement,
		"getn": func(thread *vm.LState) int {
			return lua.Push(thread, lua.Integer(l.tables.Length(lua.CheckTable(thread, 1))))
		},
		"setn": func(*vm.LState) int { panic(lua.Error("'setn' is obsolete")) },
	}
}

func (l *tableLib) concat(thread *vm.LState) int {
	separator, table := lua.OptString(thread, 2, ""), lua.CheckTable(thread, 1)
	first, last := lua.OptInt(thread, 3, 1), l.tables.OptLength(thread, 4, table)
	joined := l.scratch.Buffer()
	for i := first; i <= last; i++ {
		value := lua.Element(table, i)
		text, ok := lua.ToString(value)
		if !ok {
			panic(lua.Errorf("invalid value (%s) at index %d in table for 'concat'", value.Type(), i))
		}
		joined = l.limits.AppendText(joined, text)
		if i < last {
			joined = l.limits.AppendText(joined, separator)
		}
	}
	return lua.Push(thread, l.scratch.Built(joined))
}

func (l *tableLib) insert(thread *vm.LState) int {
	table := l.tables.CheckWritable(thread)
	position := l.tables.Length(table) + 1
	switch thread.GetTop() {
	case 2:
	case 3:
		for wanted := lua.CheckInt(thread, 2); position != wanted; position = max(position-1, wanted) {
			l.limits.Spend(8)
			if position > wanted {
				l.tables.SetElement(table, position, lua.Element(table, position-1))
			}
		}
	default:
		panic(lua.Error("wrong number of arguments to 'insert'"))
	}
	l.tables.SetElement(table, position, thread.Get(-1))
	return 0
}

func (l *tableLib) remove(thread *vm.LState) int {
	table := l.tables.CheckWritable(thread)
	last := l.tables.Length(table)
	position := lua.OptInt(thread, 2, last)
	if position < 1 || position > last {
		return 0
	}
	l.limits.Spend((last - position) * 8)
	removed := lua.Element(table, position)
	for ; position < last; position++ {
		l.tables.SetElement(table, position, lua.Element(table, position+1))
	}
	l.tables.SetElement(table, last, vm.LNil)
	return lua.Push(thread, removed)
}

func (l *tableLib) maxN(thread *vm.LState) int {
	var greatest vm.LNumber
	for key := range l.tables.Entries(lua.CheckTable(thread, 1)) {
		if n, ok := key.(vm.LNumber); ok {
			greatest = max(greatest, n)
		}
	}
	return lua.Push(thread, greatest)
}

func (l *tableLib) forEach(thread *vm.LState) int {
	table, visit := l.tables.Contents(lua.CheckTable(thread, 1)), lua.CheckFunction(thread, 2)
	for key, value := l.tables.Next(table, vm.LNil); key != vm.LNil; key, value = l.tables.Next(table, key) {
		l.limits.Spend(lua.ElementWork)
		if result := lua.Apply(thread, visit, key, value); result != vm.LNil {
			return lua.Push(thread, result)
		}
	}
	return 0
}

func (l *tableLib) forEachElement(thread *vm.LState) int {
	table, visit := lua.CheckTable(thread, 1), lua.CheckFunction(thread, 2)
	for i := range l.tables.Length(table) {
		l.limits.Spend(lua.ElementWork)
		if result := lua.Apply(thread, visit, lua.Integer(i+1), lua.Element(table, i+1)); result != vm.LNil {
			return lua.Push(thread, result)
		}
	}
	return 0
}

// A sorter is a quicksort that picks its pivots as Lua's does, so that equal elements come out in
// the order that they have on Redis.
type sorter struct {
	*tableLib
	thread *vm.LState
	table  *vm.LTable
	order  vm.LValue
}

func (l *tableLib) sort(thread *vm.LState) int {
	s := sorter{l, thread, l.tables.CheckWritable(thread), thread.Get(2)}
	if s.order != vm.LNil {
		lua.CheckFunction(thread, 2)
	}
	s.sort(1, l.tables.Length(s.table))
	return 0
}

func (s *sorter) less(a, b vm.LValue) bool {
	s.limits.Spend(lua.ElementWork)
	if s.order != vm.LNil {
		return vm.LVAsBool(lua.Apply(s.thread, s.order, a, b))
	}
	if kind := a.Type(); kind == b.Type() && (kind == vm.LTNumber || kind == vm.LTString) {
		return s.thread.LessThan(a, b)
	}
	if handler := lua.Metamethod(a, "__lt"); handler != vm.LNil && handler == lua.Metamethod(b, "__lt") {
		return vm.LVAsBool(lua.Apply(s.thread, handler, a, b))
	}
	panic(lua.Thrown{Value: vm.LString(lua.BadComparison(a, b))})
}

func (s *sorter) swap(i, j int) {
	a, b := lua.Element(s.table, i), lua.Element(s.table, j)
	s.tables.SetElement(s.table, i, b)
	s.tables.SetElement(s.table, j, a)
}

// arrange puts two elements in order, and reports whether they were not.
func (s *sorter) arrange(i, j int) bool {
	reversed := s.less(lua.Element(s.table, j), lua.Element(s.table, i))
	if reversed {
		s.swap(i, j)
	}
	return reversed
}

func (s *sorter) sort(low, high int) {
	for low < high {
		s.arrange(low, high)
		if high-low == 1 {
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
	const inconsistent lua.Error = "invalid order function for sorting"
	pivot := lua.Element(s.table, middle)
	s.swap(middle, high-1)
	for up, down := low, high-1; ; s.swap(up, down) {
		for up++; s.less(lua.Element(s.table, up), pivot); up++ {
			if up > high {
				panic(inconsistent)
			}
		}
		for down--; s.less(pivot, lua.Element(s.table, down)); down-- {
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
