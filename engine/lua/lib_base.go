package lua

import (
	"math"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

func (r *Runtime) baseLibrary() library {
	next, nextElement := vm.LValue(newFunction(r.next)), vm.LValue(newFunction(nextElement))
	return library{
		"assert": assert, "error": raise, "pcall": r.pcall, "xpcall": r.xpcall,
		"load": r.loadPieces, "loadstring": r.loadString,
		"type": typeOf, "tonumber": r.tonumber, "tostring": r.tostring,
		"select": selectArguments, "unpack": r.unpack, "next": r.next,
		"getmetatable": r.getMetatable, "setmetatable": r.setMetatable,
		"rawget": r.rawGet, "rawset": r.rawSet, "collectgarbage": r.collectGarbage,
		"pairs":  func(thread *vm.LState) int { return push(thread, next, checkTable(thread, 1), vm.LNil) },
		"ipairs": func(thread *vm.LState) int { return push(thread, nextElement, checkTable(thread, 1), integer(0)) },
		"gcinfo": func(thread *vm.LState) int { return push(thread, number(math.Floor(r.kilobytes()))) },
		"rawequal": func(thread *vm.LState) int {
			return push(thread, vm.LBool(checkAny(thread, 1) == checkAny(thread, 2)))
		},
	}
}

var typeNames = func() (names [vm.LTChannel]vm.LValue) {
	for kind := range vm.LTChannel {
		names[kind] = vm.LString(kind.String())
	}
	return names
}()

func typeOf(thread *vm.LState) int { return push(thread, typeNames[checkAny(thread, 1).Type()]) }

func (r *Runtime) tonumber(thread *vm.LState) int {
	var n float64
	var ok bool
	if text, isText := thread.Get(1).(vm.LString); isText {
		r.spend(len(text))
	}
	if base := optInt(thread, 2, 10); base == 10 {
		n, ok = toNumber(checkAny(thread, 1))
	} else if text := checkString(thread, 1); base < 2 || base > 36 {
		panic(badArgument{2, "base out of range"})
	} else {
		n, ok = numeral.ParseInBase(text, base)
	}
	if !ok {
		return push(thread, vm.LNil)
	}
	return push(thread, r.scratch.number(n))
}

func (r *Runtime) tostring(thread *vm.LState) int {
	value := checkAny(thread, 1)
	if handler := metamethod(value, "__tostring"); handler != vm.LNil {
		return push(thread, apply(thread, handler, value))
	}
	if n, ok := value.(vm.LNumber); ok {
		return push(thread, r.scratch.built(numeral.Append(r.scratch.buffer(), float64(n), numeral.Precision)))
	}
	return push(thread, r.scratch.text(describe(value)))
}

func selectArguments(thread *vm.LState) int {
	count := thread.GetTop() - 1
	if text, ok := thread.Get(1).(vm.LString); ok && strings.HasPrefix(string(text), "#") {
		return push(thread, integer(count))
	}
	first := checkInt(thread, 1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		panic(badArgument{1, "index out of range"})
	}
	return max(count-first+1, 0)
}

func (r *Runtime) unpack(thread *vm.LState) int {
	table := checkTable(thread, 1)
	first, last := optInt(thread, 2, 1), r.optLength(thread, 3, table)
	count := max(last-first+1, 0)
	if count+thread.GetTop() > maxResults {
		panic(complaint("too many results to unpack"))
	}
	r.spend(count * 8)
	for i := range count {
		thread.Push(element(table, first+i))
	}
	return count
}

func (r *Runtime) optLength(thread *vm.LState, index int, table *vm.LTable) int {
	if thread.Get(index) == vm.LNil {
		return r.length(table)
	}
	return checkInt(thread, index)
}

func (r *Runtime) next(thread *vm.LState) int {
	key, value := successor(r.contents(checkTable(thread, 1)), thread.Get(2))
	if key == vm.LNil {
		return push(thread, key)
	}
	return push(thread, key, value)
}

func nextElement(thread *vm.LState) int {
	index := checkInt(thread, 2) + 1
	if value := element(checkTable(thread, 1), index); value != vm.LNil {
		return push(thread, integer(index), value)
	}
	return 0
}

func (r *Runtime) getMetatable(thread *vm.LState) int {
	if table, ok := thread.Get(1).(*vm.LTable); ok && overflowOf(table) != nil {
		return push(thread, vm.LNil)
	}
	metatable := thread.GetMetatable(checkAny(thread, 1))
	if visible, hidden := r.visibleMetatables[metatable]; hidden {
		return push(thread, visible)
	}
	return push(thread, metatable)
}

func (r *Runtime) setMetatable(thread *vm.LState) int {
	table, metatable := checkTable(thread, 1), thread.Get(2)
	if thread.GetTop() < 2 || metatable != vm.LNil && metatable.Type() != vm.LTTable {
		panic(badArgument{2, "nil or table expected"})
	}
	if metamethod(table, "__metatable") != vm.LNil {
		panic(complaint("cannot change a protected metatable"))
	}
	r.replaceMetatable(r.checkWritable(thread), metatable)
	return push(thread, table)
}

func (r *Runtime) rawGet(thread *vm.LState) int {
	return push(thread, lookUp(r.contents(checkTable(thread, 1)), checkAny(thread, 2)))
}

func (r *Runtime) rawSet(thread *vm.LState) int {
	table := r.checkWritable(thread)
	r.store(table, checkAny(thread, 2), checkAny(thread, 3))
	return push(thread, table)
}

func (r *Runtime) kilobytes() float64 { return float64(r.memory()) / 1024 }

// collectGarbage leaves the collecting to Go, whose collector the whole process shares.
func (r *Runtime) collectGarbage(thread *vm.LState) int {
	switch option := optString(thread, 1, "collect"); option {
	case "count":
		return push(thread, number(r.kilobytes()))
	case "step":
		return push(thread, vm.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
		return push(thread, integer(0))
	default:
		panic(badArgument{1, "invalid option '" + option + "'"})
	}
}
