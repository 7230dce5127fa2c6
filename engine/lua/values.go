package lua

import (
	"fmt"
	"maps"
	"math"
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

// A library is functions by name.
type library map[string]vm.LGFunction

func newFunction(run vm.LGFunction) *vm.LFunction { return &vm.LFunction{IsG: true, GFunction: run} }

func tableOf(functions library) *vm.LTable {
	table := newTable(0, len(functions))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		table.RawSetString(name, newFunction(functions[name]))
	}
	return table
}

func pair(key string, value vm.LValue) *vm.LTable {
	table := newTable(0, 1)
	table.RawSetString(key, value)
	return table
}

// smallNumbers spares the commonest results an allocation.
var smallNumbers = func() (numbers [1024]vm.LValue) {
	for i := range numbers {
		numbers[i] = vm.LNumber(i)
	}
	return numbers
}()

func integer(n int) vm.LValue {
	if uint(n) < uint(len(smallNumbers)) {
		return smallNumbers[n]
	}
	return vm.LNumber(n)
}

// smallNumber returns nil for any other.
func smallNumber(n float64) vm.LValue {
	if i := int(n); uint(i) < uint(len(smallNumbers)) && float64(i) == n && !math.Signbit(n) {
		return smallNumbers[i]
	}
	return nil
}

func number(n float64) vm.LValue {
	if small := smallNumber(n); small != nil {
		return small
	}
	return vm.LNumber(n)
}

// push returns the results of a function.
func push(thread *vm.LState, values ...vm.LValue) int {
	for _, value := range values {
		thread.Push(value)
	}
	return len(values)
}

// apply calls a function for one result.
func apply(thread *vm.LState, function vm.LValue, arguments ...vm.LValue) vm.LValue {
	thread.Push(function)
	thread.Call(push(thread, arguments...), 1)
	result := thread.Get(-1)
	thread.Pop(1)
	return result
}

func metamethod(value vm.LValue, event string) vm.LValue {
	if table, ok := value.(*vm.LTable); ok {
		if metatable, ok := table.Metatable.(*vm.LTable); ok {
			return metatable.RawGetString(event)
		}
	}
	return vm.LNil
}

func toNumber(value vm.LValue) (float64, bool) {
	switch value := value.(type) {
	case vm.LNumber:
		return float64(value), true
	case vm.LString:
		return numeral.Parse(string(value))
	}
	return 0, false
}

func toString(value vm.LValue) (string, bool) {
	switch value := value.(type) {
	case vm.LString:
		return string(value), true
	case vm.LNumber:
		return numeral.Format(float64(value)), true
	}
	return "", false
}

// describe is tostring without metamethods.
func describe(value vm.LValue) string {
	if text, ok := toString(value); ok {
		return text
	}
	if value.Type() == vm.LTUserData {
		return "userdata: (nil)" // cjson.null is the only one
	}
	return value.String()
}

func address(value vm.LValue) string { return fmt.Sprintf("%s: %p", value.Type(), value) }

func wrongType(thread *vm.LState, index int, wanted string) badArgument {
	if index > thread.GetTop() {
		return badArgument{index, wanted + " expected, got no value"}
	}
	return badArgument{index, wanted + " expected, got " + thread.Get(index).Type().String()}
}

func checkAny(thread *vm.LState, index int) vm.LValue {
	if index > thread.GetTop() {
		panic(badArgument{index, "value expected"})
	}
	return thread.Get(index)
}

func checkNumber(thread *vm.LState, index int) float64 {
	n, ok := toNumber(thread.Get(index))
	if !ok {
		panic(wrongType(thread, index, "number"))
	}
	return n
}

// checkInt keeps far from the ends of the range, so that callers can add and negate.
func checkInt(thread *vm.LState, index int) int {
	return int(min(max(numeral.Truncate(checkNumber(thread, index)), math.MinInt/4), math.MaxInt/4))
}

func optInt(thread *vm.LState, index, fallback int) int {
	if thread.Get(index) == vm.LNil {
		return fallback
	}
	return checkInt(thread, index)
}

func checkString(thread *vm.LState, index int) string {
	text, ok := toString(thread.Get(index))
	if !ok {
		panic(wrongType(thread, index, "string"))
	}
	return text
}

func optString(thread *vm.LState, index int, fallback string) string {
	if thread.Get(index) == vm.LNil {
		return fallback
	}
	return checkString(thread, index)
}

func checkTable(thread *vm.LState, index int) *vm.LTable {
	table, ok := thread.Get(index).(*vm.LTable)
	if !ok {
		panic(wrongType(thread, index, "table"))
	}
	return table
}

func checkFunction(thread *vm.LState, index int) *vm.LFunction {
	function, ok := thread.Get(index).(*vm.LFunction)
	if !ok {
		panic(wrongType(thread, index, "function"))
	}
	return function
}
