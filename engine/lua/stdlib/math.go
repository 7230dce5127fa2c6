package stdlib

import (
	"math"
	"math/rand/v2"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/precise"
)

func mathLibrary(g *random) *vm.LTable {
	const degree = math.Pi / 180
	functions := lua.Functions{"random": g.draw, "randomseed": g.seed, "modf": modf, "frexp": frexp}
	for name, compute := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": precise.Exp, "log": precise.Log, "log10": precise.Log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / degree },
		"rad": func(x float64) float64 { return x * degree },
	} {
		functions[name] = func(thread *vm.LState) int { return lua.Push(thread, lua.Number(compute(lua.CheckNumber(thread, 1)))) }
	}
	for name, compute := range map[string]func(x, y float64) float64{
		"pow": precise.Pow, "fmod": math.Mod, "mod": math.Mod, "atan2": math.Atan2,
		"ldexp": func(x, exponent float64) float64 { return math.Ldexp(x, int(min(max(exponent, -1e4), 1e4))) },
	} {
		functions[name] = func(thread *vm.LState) int {
			return lua.Push(thread, lua.Number(compute(lua.CheckNumber(thread, 1), lua.CheckNumber(thread, 2))))
		}
	}
	functions["min"], functions["max"] = extreme(-1), extreme(1)
	table := lua.TableOf(functions)
	table.RawSetString("pi", vm.LNumber(math.Pi))
	table.RawSetString("huge", vm.LNumber(math.Inf(1)))
	return table
}

func modf(thread *vm.LState) int {
	x := lua.CheckNumber(thread, 1)
	whole, fraction := math.Modf(x)
	if math.IsInf(x, 0) {
		fraction = math.Copysign(0, x)
	}
	return lua.Push(thread, lua.Number(whole), lua.Number(fraction))
}

func frexp(thread *vm.LState) int {
	fraction, exponent := math.Frexp(lua.CheckNumber(thread, 1))
	return lua.Push(thread, lua.Number(fraction), lua.Integer(exponent))
}

func extreme(direction float64) vm.LGFunction {
	return func(thread *vm.LState) int {
		best := lua.CheckNumber(thread, 1)
		for i := 2; i <= thread.GetTop(); i++ {
			if x := lua.CheckNumber(thread, i); x*direction > best*direction {
				best = x
			}
		}
		return lua.Push(thread, lua.Number(best))
	}
}

// random is POSIX's lrand48, so that a seed gives the numbers that it gives on Redis.
type random struct {
	state  uint64
	seeded bool
}

func newRandom() random { return random{state: rand.Uint64()} }

func (g *random) forgetSeed() {
	if g.seeded {
		*g = newRandom()
	}
}

func (g *random) seed(thread *vm.LState) int {
	*g = random{state: uint64(uint32(lua.CheckInt(thread, 1)))<<16 | 0x330e, seeded: true}
	return 0
}

func (g *random) draw(thread *vm.LState) int {
	g.state = (g.state*0x5deece66d + 0xb) & (1<<48 - 1)
	fraction := float64(g.state>>17%math.MaxInt32) / math.MaxInt32
	low, count := 1, thread.GetTop()
	switch count {
	case 0:
		return lua.Push(thread, vm.LNumber(fraction))
	case 1:
	case 2:
		low = lua.CheckInt(thread, 1)
	default:
		panic(lua.Error("wrong number of arguments"))
	}
	high := lua.CheckInt(thread, count)
	if high < low {
		panic(lua.ArgError(count, "interval is empty"))
	}
	return lua.Push(thread, lua.Number(math.Floor(fraction*float64(high-low+1))+float64(low)))
}
