package stdlib

import (
	"math"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

type baseLib struct {
	runtime *lua.Runtime
	limits  *lua.Limits
	scratch *lua.Scratch
	tables  *lua.Tables
}

func (b *baseLib) functions() lua.Functions {
	next, nextElement := vm.LValue(lua.NewFunction(b.next)), vm.LValue(lua.NewFunction(nextElement))
	return lua.Functions{
		"assert": assert, "error": b.raise, "pcall": b.pcall, "xpcall": b.xpcall,
		"load": b.loadPieces, "loadstring": b.loadString,
		"type": typeOf, "tonumber": b.tonumber, "tostring": b.tostring,
		"select": selectArguments, "unpack": b.unpack, "next": b.next,
		"getmetatable": b.tables.GetMetatable, "setmetatable": b.setMetatable,
		"rawget": b.rawGet, "rawset": b.rawSet, "collectgarbage": b.collectGarbage,
		"pairs": func(thread *vm.LState) int { return lua.Push(thread, next, lua.CheckTable(thread, 1), vm.LNil) },
		"ipairs": func(thread *vm.LState) int {
			return lua.Push(thread, nextElement, lua.CheckTable(thread, 1), lua.Integer(0))
		},
		"gcinfo": func(thread *vm.LState) int { return lua.Push(thread, lua.Number(math.Floor(b.kilobytes()))) },
		"rawequal": func(thread *vm.LState) int {
			return lua.Push(thread, vm.LBool(lua.CheckAny(thread, 1) == lua.CheckAny(thread, 2)))
		},
	}
}

var typeNames = func() (names [vm.LTChannel]vm.LValue) {
	for kind := range vm.LTChannel {
		names[kind] = vm.LString(kind.String())
	}
	return names
}()

func typeOf(thread *vm.LState) int {
	return lua.Push(thread, typeNames[lua.CheckAny(thread, 1).Type()])
}

func (b *baseLib) tonumber(thread *vm.LState) int {
	var n float64
	var ok bool
	if text, isText := thread.Get(1).(vm.LString); isText {
		b.limits.Spend(len(text))
	}
	if base := lua.OptInt(thread, 2, 10); base == 10 {
		n, ok = lua.ToNumber(lua.CheckAny(thread, 1))
	} else if text := lua.CheckString(thread, 1); base < 2 || base > 36 {
		panic(lua.ArgError(2, "base out of range"))
	} else {
		n, ok = numeral.ParseInBase(text, base)
	}
	if !ok {
		return lua.Push(thread, vm.LNil)
	}
	return lua.Push(thread, b.scratch.Number(n))
}

func (b *baseLib) tostring(thread *vm.LState) int {
	value := lua.CheckAny(thread, 1)
	if handler := lua.Metamethod(value, "__tostring"); handler != vm.LNil {
		return lua.Push(thread, lua.Apply(thread, handler, value))
	}
	if n, ok := value.(vm.LNumber); ok {
		return lua.Push(thread, b.scratch.Built(numeral.Append(b.scratch.Buffer(), float64(n), numeral.Precision)))
	}
	return lua.Push(thread, b.scratch.Text(lua.Describe(value)))
}

func selectArguments(thread *vm.LState) int {
	count := thread.GetTop() - 1
	if text, ok := thread.Get(1).(vm.LString); ok && strings.HasPrefix(string(text), "#") {
		return lua.Push(thread, lua.Integer(count))
	}
	first := lua.CheckInt(thread, 1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		panic(lua.ArgError(1, "index out of range"))
	}
	return max(count-first+1, 0)
}

func (b *baseLib) unpack(thread *vm.LState) int {
	table := lua.CheckTable(thread, 1)
	first, last := lua.OptInt(thread, 2, 1), b.tables.OptLength(thread, 3, table)
	count := max(last-first+1, 0)
	if count+thread.GetTop() > lua.MaxResults {
		panic(lua.Error("too many results to unpack"))
	}
	b.limits.Spend(count * 8)
	for i := range count {
		thread.Push(lua.Element(table, first+i))
	}
	return count
}

func (b *baseLib) next(thread *vm.LState) int {
	key, value := b.tables.Next(b.tables.Contents(lua.CheckTable(thread, 1)), thread.Get(2))
	if key == vm.LNil {
		return lua.Push(thread, key)
	}
	return lua.Push(thread, key, value)
}

func nextElement(thread *vm.LState) int {
	index := lua.CheckInt(thread, 2) + 1
	if value := lua.Element(lua.CheckTable(thread, 1), index); value != vm.LNil {
		return lua.Push(thread, lua.Integer(index), value)
	}
	return 0
}

func (b *baseLib) setMetatable(thread *vm.LState) int {
	table, metatable := lua.CheckTable(thread, 1), thread.Get(2)
	if thread.GetTop() < 2 || metatable != vm.LNil && metatable.Type() != vm.LTTable {
		panic(lua.ArgError(2, "nil or table expected"))
	}
	if lua.Metamethod(table, "__metatable") != vm.LNil {
		panic(lua.Error("cannot change a protected metatable"))
	}
	b.tables.ReplaceMetatable(b.tables.CheckWritable(thread), metatable)
	return lua.Push(thread, table)
}

func (b *baseLib) rawGet(thread *vm.LState) int {
	return lua.Push(thread, lua.RawGet(b.tables.Contents(lua.CheckTable(thread, 1)), lua.CheckAny(thread, 2)))
}

func (b *baseLib) rawSet(thread *vm.LState) int {
	table := b.tables.CheckWritable(thread)
	b.tables.RawSet(table, lua.CheckAny(thread, 2), lua.CheckAny(thread, 3))
	return lua.Push(thread, table)
}

func (b *baseLib) kilobytes() float64 { return float64(b.limits.Memory()) / 1024 }

// collectGarbage leaves the collecting to Go, whose collector the whole process shares.
func (b *baseLib) collectGarbage(thread *vm.LState) int {
	switch option := lua.OptString(thread, 1, "collect"); option {
	case "count":
		return lua.Push(thread, lua.Number(b.kilobytes()))
	case "step":
		return lua.Push(thread, vm.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
		return lua.Push(thread, lua.Integer(0))
	default:
		panic(lua.ArgError(1, "invalid option '"+lua.Shorten(option)+"'"))
	}
}

func (b *baseLib) raise(thread *vm.LState) int {
	value := thread.Get(1)
	if text, ok := lua.ToString(value); ok {
		if level := lua.OptInt(thread, 2, 1); level > 0 {
			b.limits.Allocate(len(text))
			value = vm.LString(codegen.SiteAt(thread, level).Prefix() + text)
		}
	}
	panic(lua.Thrown{Value: value})
}

func assert(thread *vm.LState) int {
	if !vm.LVAsBool(lua.CheckAny(thread, 1)) {
		panic(lua.Error(lua.OptString(thread, 2, "assertion failed!")))
	}
	return thread.GetTop()
}

func (b *baseLib) pcall(thread *vm.LState) int {
	lua.CheckAny(thread, 1)
	problem := b.runtime.Protect(thread)
	if problem == nil {
		return thread.GetTop()
	}
	table, ok := problem.(*vm.LTable)
	if !ok {
		return lua.Push(thread, vm.LFalse, problem)
	}
	// Redis raises tables, and unwraps them here for the scripts that expect the strings of old.
	message := table.RawGetString("err")
	if vm.LVCanConvToString(message) {
		return lua.Push(thread, vm.LFalse, message)
	}
	return lua.Push(thread, vm.LFalse, table, message)
}

func (b *baseLib) xpcall(thread *vm.LState) int {
	handler := lua.CheckAny(thread, 2)
	thread.SetTop(1)
	problem := b.runtime.Protect(thread)
	if problem == nil {
		return thread.GetTop()
	}
	lua.Push(thread, handler, problem)
	if b.runtime.Protect(thread) != nil {
		return lua.Push(thread, vm.LFalse, vm.LString("error in error handling"))
	}
	return lua.Push(thread, vm.LFalse, thread.Get(2))
}

func (b *baseLib) loadString(thread *vm.LState) int {
	source := lua.CheckString(thread, 1)
	return b.pushChunk(thread, source, lua.OptString(thread, 2, source))
}

// loadPieces is load, which asks a function for the source.
func (b *baseLib) loadPieces(thread *vm.LState) int {
	reader, name := lua.CheckFunction(thread, 1), lua.OptString(thread, 2, "=(load)")
	var source []byte
	for {
		piece := lua.Apply(thread, reader)
		text, ok := lua.ToString(piece)
		if piece == vm.LNil || ok && text == "" {
			return b.pushChunk(thread, unsafex.String(source), name)
		}
		if !ok {
			return lua.Push(thread, vm.LNil, vm.LString("reader function must return a string"))
		}
		source = b.limits.AppendText(source, text)
	}
}

func (b *baseLib) pushChunk(thread *vm.LState, source, name string) int {
	function, err := b.runtime.Compile(source, chunkName(name))
	if err != nil {
		return lua.Push(thread, vm.LNil, vm.LString(err.Error()))
	}
	return lua.Push(thread, function)
}

func chunkName(name string) string {
	const longest = 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return lua.Shorten(name[1:])
	}
	shown := name[:min(len(name), longest)]
	if end := strings.IndexAny(shown, "\r\n"); end >= 0 {
		shown = shown[:end]
	}
	if len(shown) < len(name) {
		shown += "..."
	}
	return `[string "` + shown + `"]`
}
