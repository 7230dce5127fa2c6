package lua

import (
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/engine/lua/precise"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// linkOperators supplies the operators that the machine gets wrong: it prints all of a number's digits
// in a concatenation and sets no bound to it, honours __len for tables, takes % from fmod, and loses
// the sign of a zero.
func (r *Runtime) linkOperators() {
	r.links = codegen.Links{
		Concat: NewFunction(r.concatenate), Length: NewFunction(r.lengthOf), LoopBound: NewFunction(loopBound),
		Modulo:           NewFunction(arithmetic("__mod", func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) })),
		Power:            NewFunction(arithmetic("__pow", precise.Pow)),
		InterruptCounter: r.Limits.newInterruptCounter(), ForEffect: map[vm.LValue]vm.LValue{},
		List: NewFunction(r.newList), Lengthen: NewFunction(r.Tables.lengthen), SignedZero: map[string]*vm.LFunction{},
	}
	for _, operator := range operators {
		r.links.SignedZero[operator.sign] = NewFunction(signedZero(operator.compute))
	}
	r.Unindexable = TableOf(Functions{"__index": refuseIndex, "__newindex": refuseIndex})
	r.Tables.visibleMetatables[r.Unindexable] = vm.LNil
	for _, value := range []vm.LValue{vm.LNil, vm.LTrue, vm.LNumber(0), r.outermost, r.root} {
		r.root.SetMetatable(value, r.Unindexable)
	}
}

// refuseIndex stands in for the machine's own error, which copies the key several times, however long it is.
func refuseIndex(thread *vm.LState) int { panic(badOperand{"index", 0, thread.Get(1)}) }

var operators = []struct {
	sign, event string
	compute     func(a, b float64) float64
}{
	{"+", "__add", func(a, b float64) float64 { return a + b }},
	{"-", "__sub", func(a, b float64) float64 { return a - b }},
	{"*", "__mul", func(a, b float64) float64 { return a * b }},
	{"/", "__div", func(a, b float64) float64 { return a / b }},
	{"^", "__pow", precise.Pow},
}

func signedZero(compute func(a, b float64) float64) vm.LGFunction {
	return func(thread *vm.LState) int {
		if a, ok := thread.Get(2).(vm.LNumber); ok {
			if b, ok := thread.Get(3).(vm.LNumber); ok {
				return Push(thread, Number(compute(float64(a), float64(b))))
			}
		}
		return Push(thread, thread.Get(1)) // from a metamethod
	}
}

// SetStringMethods makes the strings' metatable from a frozen table. The operators go there too, since the
// machine looks there before it would read "010" as octal.
func (r *Runtime) SetStringMethods(methods *vm.LTable) {
	events := Functions{
		"__newindex": refuseIndex,
		"__unm": func(thread *vm.LState) int {
			n, ok := ToNumber(thread.Get(1))
			if !ok {
				panic(badArithmetic(thread.Get(1), vm.LNil))
			}
			return Push(thread, Number(-n))
		},
	}
	for _, operator := range operators {
		events[operator.event] = arithmetic(operator.event, operator.compute)
	}
	metatable := TableOf(events)
	metatable.RawSetString("__index", r.Tables.Contents(methods))
	r.root.SetMetatable(vm.LString(""), metatable)
	r.Tables.visibleMetatables[metatable] = r.Tables.Freeze(Pair("__index", methods))
}

// SetForEffect gives a function a cheaper variant, for calls whose results go unused.
func (r *Runtime) SetForEffect(function, variant vm.LValue) { r.links.ForEffect[function] = variant }

func arithmetic(event string, compute func(a, b float64) float64) vm.LGFunction {
	return func(thread *vm.LState) int {
		left, right := thread.Get(1), thread.Get(2)
		if a, ok := ToNumber(left); ok {
			if b, ok := ToNumber(right); ok {
				return Push(thread, Number(compute(a, b)))
			}
		}
		handler := eitherMetamethod(left, right, event)
		if handler == vm.LNil {
			panic(badArithmetic(left, right))
		}
		return Push(thread, Apply(thread, handler, left, right))
	}
}

func eitherMetamethod(left, right vm.LValue, event string) vm.LValue {
	if handler := Metamethod(left, event); handler != vm.LNil {
		return handler
	}
	return Metamethod(right, event)
}

// newList is codegen.Links.List.
func (r *Runtime) newList(thread *vm.LState) int {
	return Push(thread, r.Scratch.List(int(thread.Get(1).(vm.LNumber))))
}

func loopBound(thread *vm.LState) int {
	bound := thread.Get(1)
	if bound.Type() == vm.LTNumber {
		return Push(thread, bound)
	}
	n, ok := ToNumber(bound)
	if !ok {
		panic(Errorf("'for' %s must be a number", thread.Get(2)))
	}
	return Push(thread, Number(n))
}

func (r *Runtime) lengthOf(thread *vm.LState) int {
	switch value := thread.Get(1).(type) {
	case vm.LString:
		return Push(thread, Integer(len(value)))
	case *vm.LTable:
		return Push(thread, Integer(r.Tables.Length(value)))
	default:
		panic(badOperand{"get length of", 0, value})
	}
}

// concatenate works from the right, as the operator associates.
func (r *Runtime) concatenate(thread *vm.LState) int {
	for last := thread.GetTop(); last > 1; {
		first := last + 1
		for first > 1 && vm.LVCanConvToString(thread.Get(first-1)) {
			first--
		}
		if first < last {
			thread.Replace(first, r.join(thread, first, last))
		} else {
			first = last - 1
			thread.Replace(first, concatenateByMetamethod(thread, first))
		}
		last = first
	}
	return Push(thread, thread.Get(1))
}

func (r *Runtime) join(thread *vm.LState, first, last int) vm.LValue {
	const usualDigits = 14
	size := 0
	for i := first; i <= last; i++ {
		if text, ok := thread.Get(i).(vm.LString); ok {
			size += len(text)
		} else {
			size += usualDigits
		}
	}
	r.Limits.Allocate(size)
	joined := bulk.Grow(r.Scratch.Buffer(), size)
	for i := first; i <= last; i++ {
		switch part := thread.Get(i).(type) {
		case vm.LString:
			joined = append(joined, part...)
		case vm.LNumber:
			joined = numeral.Append(joined, float64(part), numeral.Precision)
		}
	}
	return r.Scratch.Built(joined)
}

func concatenateByMetamethod(thread *vm.LState, index int) vm.LValue {
	left, right := thread.Get(index), thread.Get(index+1)
	if handler := eitherMetamethod(left, right, "__concat"); handler != vm.LNil {
		return Apply(thread, handler, left, right)
	}
	if vm.LVCanConvToString(left) {
		panic(badOperand{"concatenate", index, right})
	}
	panic(badOperand{"concatenate", index - 1, left})
}
