package lua

import (
	"math"
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/engine/lua/precise"
)

// linkOperators supplies the operators that the machine gets wrong: it prints all of a number's digits
// in a concatenation and sets no bound to it, honours __len for tables, takes % from fmod, and loses
// the sign of a zero.
func (r *Runtime) linkOperators() {
	r.links = codegen.Links{
		Concat: newFunction(r.concatenate), Length: newFunction(r.lengthOf), LoopBound: newFunction(loopBound),
		Modulo:           newFunction(arithmetic("__mod", func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) })),
		Power:            newFunction(arithmetic("__pow", precise.Pow)),
		InterruptCounter: r.newInterruptCounter(), ForEffect: map[vm.LValue]vm.LValue{},
		List: newFunction(r.newList), Lengthen: newFunction(r.lengthen), SignedZero: map[string]*vm.LFunction{},
	}
	for _, operator := range operators {
		r.links.SignedZero[operator.sign] = newFunction(signedZero(operator.compute))
	}
}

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
				return push(thread, number(compute(float64(a), float64(b))))
			}
		}
		return push(thread, thread.Get(1)) // from a metamethod
	}
}

// stringOperators go in the strings' metatable, where the machine looks before it would read "010" as octal.
func stringOperators() library {
	events := library{
		"__unm": func(thread *vm.LState) int {
			n, ok := toNumber(thread.Get(1))
			if !ok {
				panic(badArithmetic(thread.Get(1), vm.LNil))
			}
			return push(thread, number(-n))
		},
	}
	for _, operator := range operators {
		events[operator.event] = arithmetic(operator.event, operator.compute)
	}
	return events
}

func arithmetic(event string, compute func(a, b float64) float64) vm.LGFunction {
	return func(thread *vm.LState) int {
		left, right := thread.Get(1), thread.Get(2)
		if a, ok := toNumber(left); ok {
			if b, ok := toNumber(right); ok {
				return push(thread, number(compute(a, b)))
			}
		}
		handler := eitherMetamethod(left, right, event)
		if handler == vm.LNil {
			panic(badArithmetic(left, right))
		}
		return push(thread, apply(thread, handler, left, right))
	}
}

func eitherMetamethod(left, right vm.LValue, event string) vm.LValue {
	if handler := metamethod(left, event); handler != vm.LNil {
		return handler
	}
	return metamethod(right, event)
}

// newList is codegen.Links.List.
func (r *Runtime) newList(thread *vm.LState) int {
	return push(thread, r.scratch.list(int(thread.Get(1).(vm.LNumber))))
}

func loopBound(thread *vm.LState) int {
	bound := thread.Get(1)
	if bound.Type() == vm.LTNumber {
		return push(thread, bound)
	}
	n, ok := toNumber(bound)
	if !ok {
		panic(complain("'for' %s must be a number", thread.Get(2)))
	}
	return push(thread, number(n))
}

func (r *Runtime) lengthOf(thread *vm.LState) int {
	switch value := thread.Get(1).(type) {
	case vm.LString:
		return push(thread, integer(len(value)))
	case *vm.LTable:
		return push(thread, integer(r.length(value)))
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
	return push(thread, thread.Get(1))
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
	r.allocate(size)
	joined := slices.Grow(r.scratch.buffer(), size)
	for i := first; i <= last; i++ {
		switch part := thread.Get(i).(type) {
		case vm.LString:
			joined = append(joined, part...)
		case vm.LNumber:
			joined = numeral.Append(joined, float64(part), numeral.Precision)
		}
	}
	return r.scratch.built(joined)
}

func concatenateByMetamethod(thread *vm.LState, index int) vm.LValue {
	left, right := thread.Get(index), thread.Get(index+1)
	if handler := eitherMetamethod(left, right, "__concat"); handler != vm.LNil {
		return apply(thread, handler, left, right)
	}
	if vm.LVCanConvToString(left) {
		panic(badOperand{"concatenate", index, right})
	}
	panic(badOperand{"concatenate", index - 1, left})
}
