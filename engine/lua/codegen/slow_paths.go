package codegen

import (
	"math"

	vm "github.com/yuin/gopher-lua"
)

// A slowPath is a call to the runtime that is seldom needed. It lies out of line, so that it costs one comparison.
type slowPath struct {
	from, line int
	base       int // the first register that it may use
	function   *vm.LFunction
	operands   []int
	// result is the register that takes the function's result, or noResult.
	result int
}

const noResult = -1

// slowPathIf calls a function with some operands if the first of them equals a number.
func (f *function) slowPathIf(equals vm.LNumber, function *vm.LFunction, result int, operands ...int) {
	base := f.free
	f.emit(vm.OP_EQ, 1, operands[0], f.constantOperand(equals))
	f.free = base
	f.reserve(1 + len(operands))
	f.free = base
	f.slowPaths = append(f.slowPaths, slowPath{f.jump(vm.OP_JMP, 0), f.line, base, function, operands, result})
}

// emitSlowPaths emits those that are pending, where no code falls through.
func (f *function) emitSlowPaths() {
	line := f.line
	for _, d := range f.slowPaths {
		f.line = d.line
		f.land(d.from)
		f.emit(vm.OP_LOADK, d.base, f.constant(d.function), 0)
		for i, operand := range d.operands {
			if operand&constantBit != 0 {
				f.emit(vm.OP_LOADK, d.base+1+i, operand&^constantBit, 0)
			} else {
				f.move(d.base+1+i, operand)
			}
		}
		f.emit(vm.OP_CALL, d.base, len(d.operands)+1, 2)
		if d.result != noResult {
			f.move(d.result, d.base)
		}
		f.aim(d.from+1, f.jump(vm.OP_JMP, 0))
	}
	f.slowPaths, f.line = f.slowPaths[:0], line
}

// keepSlowPathsInReach emits them in the middle of a long function.
func (f *function) keepSlowPathsInReach() {
	if len(f.slowPaths) > 0 && f.pc()-f.slowPaths[0].from > maxJump/8 {
		over := f.jump(vm.OP_JMP, 0)
		f.emitSlowPaths()
		f.land(over)
	}
}

// mayGiveNegativeZero leaves out the sums and differences that a constant operand keeps from it.
func mayGiveNegativeZero(operator string, left, right vm.LValue) bool {
	mayBeZero := func(operand vm.LValue, negative bool) bool {
		n, isNumber := operand.(vm.LNumber)
		return !isNumber || n == 0 && math.Signbit(float64(n)) == negative
	}
	return operator != "+" && operator != "-" || mayBeZero(left, true) && mayBeZero(right, operator == "+")
}
