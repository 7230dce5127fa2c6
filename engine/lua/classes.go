package lua

import (
	"slices"
	"strings"
	"weak"

	vm "github.com/yuin/gopher-lua"
)

// A class is a script's own metatable. An arrayOverflow's metatable can stand in for a plain one, whose only event is
// an __index that is a table. Any other cannot be passed on exactly: __eq, for one, must be the same function in both operands.
//
// So such a class gets a hidden metatable too, through which its classWatch hears of new fields. When it gains an
// event or a metatable, its instances get it back.
type classWatch struct {
	instances []weak.Pointer[vm.LTable] // a library's class outlives them
}

func watchOf(class *vm.LTable) *classWatch { return hiddenIn[*classWatch](class) }

// hiddenIn returns what a hidden metatable carries, if the table has one of that kind.
func hiddenIn[T any](table *vm.LTable) (carried T) {
	if metatable, ok := table.Metatable.(*vm.LTable); ok {
		if box, ok := metatable.RawGetInt(1).(*vm.LUserData); ok {
			carried, _ = box.Value.(T)
		}
	}
	return carried
}

func hiddenMetatable(carried any, events Functions) *vm.LTable {
	metatable := TableOf(events)
	metatable.RawSetInt(1, &vm.LUserData{Value: carried})
	return metatable
}

func isEvent(key vm.LValue) bool {
	name, ok := key.(vm.LString)
	return ok && strings.HasPrefix(string(name), "__")
}

// isPlain gives up on a large table, since it may be asked at each traversal.
func isPlain(class *vm.LTable) bool {
	const mostFields = 128
	if class.Metatable != vm.LNil && watchOf(class) == nil || sizeOf(class, keysField)+sizeOf(class, arrayField) > mostFields {
		return false
	}
	plain := true
	class.ForEach(func(key, value vm.LValue) {
		plain = plain && (!isEvent(key) || key == vm.LString("__index") && value.Type() == vm.LTTable)
	})
	return plain
}

// adopt reports whether an overflow may stand in for a table's class, and if so watches that.
func (ts *Tables) adopt(table, class *vm.LTable) bool {
	if class == table || !isPlain(class) {
		return false
	}
	watch := watchOf(class)
	if watch == nil {
		watch = new(classWatch)
		class.Metatable = hiddenMetatable(watch, Functions{"__newindex": func(thread *vm.LState) int {
			class, key := CheckTable(thread, 1), thread.Get(2)
			ts.noteField(class, key)
			thread.RawSet(class, key, thread.Get(3))
			return 0
		}})
	}
	if all := watch.instances; len(all) == cap(all) {
		all = slices.DeleteFunc(all, func(instance weak.Pointer[vm.LTable]) bool { return instance.Value() == nil })
		watch.instances = slices.Grow(all, len(all))
	}
	watch.instances = append(watch.instances, weak.Make(table))
	return true
}

// noteField runs before a table that may be a class gets a field.
func (ts *Tables) noteField(class *vm.LTable, key vm.LValue) {
	if class.Metatable != vm.LNil && isEvent(key) {
		ts.unwatch(class)
	}
}

// unwatch gives a class back to its instances, if it is watched.
func (ts *Tables) unwatch(class *vm.LTable) {
	watch := watchOf(class)
	if watch == nil {
		return
	}
	for _, instance := range watch.instances {
		if table := instance.Value(); table != nil {
			if t := overflowOf(table); t != nil && t.class == class {
				ts.removeOverflow(table, class)
			}
		}
	}
	class.Metatable = vm.LNil
}

// inherited looks a missing key up as the class says. Its __index may since have been overwritten with a function.
func inherited(thread *vm.LState, class *vm.LTable, table, key vm.LValue) vm.LValue {
	switch handler := class.RawGetString("__index"); handler.Type() {
	case vm.LTNil:
		return vm.LNil
	case vm.LTFunction:
		return Apply(thread, handler, table, key)
	default:
		return thread.GetTable(handler, key)
	}
}
