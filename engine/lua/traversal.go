package lua

import (
	"iter"
	"reflect"

	vm "github.com/yuin/gopher-lua"
)

// The machine's tables never shrink: a deleted element leaves a nil in the array part, and a deleted field leaves its key
// in the list that Next follows. So each traversal first sees to it that it will not have many of either to pass.

// So few are cheaper to pass than to avoid.
const fewNils, fewDeletedKeys = 256, 32

// The machine has no method for the sizes of a table's parts.
var arrayField, keysField, stringsField, othersField = tableField("array"), tableField("keys"), tableField("strdict"), tableField("dict")

func tableField(name string) int {
	field, _ := reflect.TypeFor[vm.LTable]().FieldByName(name)
	return field.Index[0]
}

func sizeOf(table *vm.LTable, field int) int { return reflect.ValueOf(table).Elem().Field(field).Len() }

// keysSeen is a key that scripts never see. Its value is how long the list of keys was when the last traversal began.
var keysSeen vm.LValue = new(vm.LUserData)

// Next returns the entry after a key: those of the array part, of an arrayOverflow, and then of the hash part.
func (ts *Tables) Next(table *vm.LTable, key vm.LValue) (vm.LValue, vm.LValue) {
	t := overflowOf(table)
	index, isElement := t.indexOf(key)
	if !isElement && key != vm.LNil {
		return nextField(table, key)
	}
	if key == vm.LNil {
		ts.shedDeletedKeys(table)
		if t != nil {
			t.narrow(table)
		}
	}
	if value := table.RawGetInt(index + 1); value != vm.LNil {
		return Integer(index + 1), value
	}
	slots := sizeOf(table, arrayField)
	first, last := index+1, slots
	if t != nil {
		first, last = max(first, t.first), t.last
	}
	next := first
	for next <= last && isNil(t.element(table, next)) {
		next++
	}
	if skipped := next - first; skipped > fewNils {
		ts.limits.Spend(skipped)
		if key == vm.LNil || next > last {
			ts.addOverflow(table)
		}
	}
	switch {
	case next <= last:
		return Integer(next), t.element(table, next)
	case slots == 0:
		return nextField(table, vm.LNil)
	}
	return nextField(table, Integer(slots))
}

// isNil is for long loops, where comparing two interfaces would be most of the cost.
func isNil(value vm.LValue) bool {
	_, is := value.(*vm.LNilType)
	return is
}

// nextField takes a key of the hash part, or else the array part's last slot, which is nil if it has none.
func nextField(table *vm.LTable, key vm.LValue) (next, value vm.LValue) {
	next, value = table.Next(key)
	if next == keysSeen {
		return table.Next(next)
	}
	return next, value
}

// shedDeletedKeys rebuilds a table whose list is mostly of deleted keys.
//
// A traversal that is under way may have deleted the key that it stands on, and needs that to go on. Lua promises
// it nothing once a key has been added. So the table is rebuilt only if the list has grown since the last one began.
func (ts *Tables) shedDeletedKeys(table *vm.LTable) {
	keys := sizeOf(table, keysField)
	if keys <= fewDeletedKeys {
		return
	}
	live := sizeOf(table, stringsField) + sizeOf(table, othersField)
	wasteful := keys-live > fewDeletedKeys+live+sizeOf(table, arrayField)/64 // which pays for the copy
	seen, noted := table.RawGetH(keysSeen).(vm.LNumber)
	switch {
	case wasteful && noted && keys > int(seen):
		const fieldBytes = 128
		ts.limits.Spend(keys * ElementWork)
		ts.limits.Allocate(live * fieldBytes)
		rebuild(table)
	case wasteful || noted:
		table.RawSetH(keysSeen, vm.LTrue) // it may lengthen the list itself
		table.RawSetH(keysSeen, Integer(sizeOf(table, keysField)))
	}
}

// rebuild keeps the order of the entries.
func rebuild(table *vm.LTable) {
	elements := table.Len()
	fresh := NewTable(elements, sizeOf(table, stringsField))
	fresh.Metatable = table.Metatable
	last := vm.LNil
	for i := 1; i <= elements; i++ {
		fresh.RawSetInt(i, table.RawGetInt(i))
	}
	if elements > 0 {
		last = Integer(elements)
	}
	for key, value := nextField(table, last); key != vm.LNil; key, value = nextField(table, key) {
		fresh.RawSetH(key, value)
	}
	*table = *fresh
}

// Entries walks a table for Go code that does not change it.
func (ts *Tables) Entries(table *vm.LTable) iter.Seq2[vm.LValue, vm.LValue] {
	table = ts.Contents(table)
	return func(yield func(key, value vm.LValue) bool) {
		for key, value := ts.Next(table, vm.LNil); key != vm.LNil && yield(key, value); key, value = ts.Next(table, key) {
			ts.limits.Spend(ElementWork)
		}
	}
}
