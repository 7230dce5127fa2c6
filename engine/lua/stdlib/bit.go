package stdlib

import (
	"fmt"
	"math"
	"math/bits"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
)

func bitLibrary() lua.Functions {
	functions := lua.Functions{"tohex": toHex}
	for name, compute := range map[string]func(uint32) uint32{
		"tobit": func(x uint32) uint32 { return x },
		"bnot":  func(x uint32) uint32 { return ^x },
		"bswap": bits.ReverseBytes32,
	} {
		functions[name] = func(thread *vm.LState) int { return pushBits(thread, compute(checkBits(thread, 1))) }
	}
	for name, combine := range map[string]func(x, y uint32) uint32{
		"band": func(x, y uint32) uint32 { return x & y },
		"bor":  func(x, y uint32) uint32 { return x | y },
		"bxor": func(x, y uint32) uint32 { return x ^ y },
	} {
		functions[name] = func(thread *vm.LState) int {
			result := checkBits(thread, 1)
			for i := thread.GetTop(); i > 1; i-- {
				result = combine(result, checkBits(thread, i))
			}
			return pushBits(thread, result)
		}
	}
	for name, shift := range map[string]func(x uint32, n int) uint32{
		"lshift":  func(x uint32, n int) uint32 { return x << n },
		"rshift":  func(x uint32, n int) uint32 { return x >> n },
		"arshift": func(x uint32, n int) uint32 { return uint32(int32(x) >> n) },
		"rol":     bits.RotateLeft32,
		"ror":     func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) },
	} {
		functions[name] = func(thread *vm.LState) int {
			return pushBits(thread, shift(checkBits(thread, 1), int(checkBits(thread, 2)%32)))
		}
	}
	return functions
}

// checkBits rounds and wraps at once: the sum has the wanted bits at the low end of its mantissa.
func checkBits(thread *vm.LState, index int) uint32 {
	return uint32(math.Float64bits(lua.CheckNumber(thread, index) + (1<<52 + 1<<51)))
}

func pushBits(thread *vm.LState, x uint32) int { return lua.Push(thread, lua.Integer(int(int32(x)))) }

func toHex(thread *vm.LState) int {
	x, digits, format := checkBits(thread, 1), int64(8), "%08x"
	if thread.GetTop() > 1 {
		digits = int64(int32(checkBits(thread, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	return lua.Push(thread, vm.LString(fmt.Sprintf(format, x)[8-min(digits, 8):]))
}
