package lua

import (
	"fmt"
	"maps"
	"math"
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

// Functions is a library's functions by name.
type Functions map[string]vm.LGFunction

func NewFunction(run vm.LGFunction) *vm.LFunction { return &vm.LFunction{IsG: true, GFunction: run} }

func TableOf(functions Functions) *vm.LTable {
	table := NewTable(0, len(functions))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		table.RawSetString(name, NewFunction(functions[name]))
	}
	return table
}

func Pair(key string, value vm.LValue) *vm.LTable {
	table := NewTable(0, 1)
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

func Integer(n int) vm.LValue {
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

func Number(n float64) vm.LValue {
	if small := smallNumber(n); small != nil {
		return small
	}
	return vm.LNumber(n)
}

// Push returns the results of a function.
func Push(thread *vm.LState, values ...vm.LValue) int {
	for _, value := range values {
		thread.Push(value)
	}
	return len(values)
}

// Apply calls a function for one result.
func Apply(thread *vm.LState, function vm.LValue, arguments ...vm.LValue) vm.LValue {
	thread.Push(function)
	thread.Call(Push(thread, arguments...), 1)
	result := thread.Get(-1)
	thread.Pop(1)
	return result
}

func Metamethod(value vm.LValue, event string) vm.LValue {
	if table, ok := value.(*vm.LTable); ok {
		if metatable, ok := table.Metatable.(*vm.LTable); ok {
			return metatable.RawGetString(event)
		}
	}
	return vm.LNil
}

func ToNumber(value vm.LValue) (float64, bool) {
	switch value := value.(type) {
	case vm.LNumber:
		return float64(value), true
	case vm.LString:
		return numeral.Parse(string(value))
	}
	return 0, false
}

func ToString(value vm.LValue) (string, bool) {
	switch value := value.(type) {
	case vm.LString:
		return string(value), true
	case vm.LNumber:
		return numeral.Format(float64(value)), true
	}
	return "", false
}

// Describe is tostring without metamethods.
func Describe(value vm.LValue) string {
	if text, ok := ToString(value); ok {
		return text
	}
	if value.Type() == vm.LTUserData {
		return "userdata: (nil)" // cjson.null is the only one
	}
	return value.String()
}

func address(value vm.LValue) string { return fmt.Sprintf("%s: %p", value.Type(), value) }

func wrongType(thread *vm.LState, index int, wanted string) BadArgument {
	if index > thread.GetTop() {
		return ArgError(index, wanted+" expected, got no value")
	}
	return ArgError(index, wanted+" expected, got "+thread.Get(index).Type().String())
}

func CheckAny(thread *vm.LState, index int) vm.LValue {
	if index > thread.GetTop() {
		panic(ArgError(index, "value expected"))
	}
	return thread.Get(index)
}

func CheckNumber(thread *vm.LState, index int) float64 {
	n, ok := ToNumber(thread.Get(index))
	if !ok {
		panic(wrongType(thread, index, "number"))
	}
	return n
}

// CheckInt keeps far from the ends of the range, so that callers can add and negate.
func CheckInt(thread *vm.LState, index int) int {
	return int(min(max(numeral.Truncate(CheckNumber(thread, index)), math.MinInt/4), math.MaxInt/4))
}

func OptInt(thread *vm.LState, index, fallback int) int {
	if thread.Get(index) == vm.LNil {
		return fallback
	}
	return CheckInt(thread, index)
}

func CheckString(thread *vm.LState, index int) string {
	text, ok := ToString(thread.Get(index))
	if !ok {
		panic(wrongType(thread, index, "string"))
	}
	return text
}

func OptString(thread *vm.LState, index int, fallback string) string {
	if thread.Get(index) == vm.LNil {
		return fallback
	}
	return CheckString(thread, index)
}

func CheckTable(thread *vm.LState, index int) *vm.LTable {
	table, ok := thread.Get(index).(*vm.LTable)
	if !ok {
		panic(wrongType(thread, index, "table"))
	}
	return table
}

func CheckFunction(thread *vm.LState, index int) *vm.LFunction {
	function, ok := thread.Get(index).(*vm.LFunction)
	if !ok {
		panic(wrongType(thread, index, "function"))
	}
	return function
}

// ErrorTable is an error in the form that Redis gives it.
func ErrorTable(message string) *vm.LTable { return Pair("err", vm.LString(message)) }
