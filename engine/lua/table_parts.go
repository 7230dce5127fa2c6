package lua

import (
	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/internal/view"
)

// The machine offers no way to empty a table or to walk one cheaply, so this file uses a table's
// private fields. The program does not start with a version of gopher-lua that lacks them.
var (
	arrayPart  = view.FieldOf[vm.LTable, []vm.LValue]("array")
	fieldsPart = view.FieldOf[vm.LTable, map[string]vm.LValue]("strdict")
	othersPart = view.FieldOf[vm.LTable, map[vm.LValue]vm.LValue]("dict")
	// The keys that the two maps have ever had, in order, and each one's place. Both are nil, or neither.
	keysPart   = view.FieldOf[vm.LTable, []vm.LValue]("keys")
	placesPart = view.FieldOf[vm.LTable, map[vm.LValue]int]("k2i")
)

// An emptied table keeps its storage for up to so many.
const keptElements, keptKeys = 128, 28

func empty(table *vm.LTable) {
	table.Metatable = vm.LNil
	array, keys := arrayPart.In(table), keysPart.In(table)
	if cap(*array) > keptElements {
		*array = nil
	}
	clear(*array)
	if *array = (*array)[:0]; len(*keys) > keptKeys {
		*table = vm.LTable{Metatable: vm.LNil}
	} else if len(*keys) > 0 {
		clear(*fieldsPart.In(table))
		clear(*placesPart.In(table))
		clear(*keys)
		*keys, *othersPart.In(table) = (*keys)[:0], nil
	}
}

// reserve makes room in an empty table. Left to itself, either part starts with room for 32.
func reserve(table *vm.LTable, elements, fields int) {
	if array := arrayPart.In(table); cap(*array) < elements {
		*array = make([]vm.LValue, 0, min(elements, arrayLimit))
	}
	if named := fieldsPart.In(table); *named == nil && fields > 0 {
		*named = make(map[string]vm.LValue, min(fields, keptKeys))
	}
}

// addField is RawSet, with fewer lookups and no copies of the key, for a table that was made with room
// for fields and has had only addField. The key is a string, and the value is not nil.
func addField(table *vm.LTable, key, value vm.LValue) {
	fields, keys, places := *fieldsPart.In(table), keysPart.In(table), placesPart.In(table)
	if *keys == nil {
		*keys, *places = make([]vm.LValue, 0, 4), map[vm.LValue]int{}
	}
	if fields[string(key.(vm.LString))] = value; len(fields) > len(*keys) {
		(*places)[key], *keys = len(*keys), append(*keys, key)
	}
}

// walk visits a table's entries in the order of next, until visit returns false. It may not change the table.
func walk(table *vm.LTable, visit func(key, value vm.LValue) bool) {
	run := func(first int, elements []vm.LValue) bool {
		for i, value := range elements {
			if value != vm.LNil && !visit(integer(first+i), value) {
				return false
			}
		}
		return true
	}
	if t := tailOf(table); !run(1, *arrayPart.In(table)) || t != nil && !run(arrayLimit, t.elements) {
		return
	}
	for _, key := range *keysPart.In(table) {
		if value := table.RawGetH(key); value != vm.LNil && !visit(key, value) {
			return
		}
	}
}
