package stdlib

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
)

type stringLib struct {
	limits  *lua.Limits
	scratch *lua.Scratch
	poll    func() // limits.Poll, as a method value made once
}

func (l *stringLib) functions() lua.Functions {
	return lua.Functions{
		"len": func(thread *vm.LState) int { return lua.Push(thread, lua.Integer(len(lua.CheckString(thread, 1)))) },
		"sub": l.substring, "byte": stringBytes, "char": l.stringOfBytes, "rep": l.repeat, "reverse": l.reverse,
		"lower": l.changeCase('A'), "upper": l.changeCase('a'), "format": l.format, "dump": l.dump,
		"find": l.find, "match": l.match, "gmatch": l.matches, "gfind": l.matches, "gsub": l.substitute,
	}
}

// fromStart turns a position that may count from the end into one that counts from the start.
func fromStart(position int, text string) int {
	if position < 0 {
		return max(position+len(text)+1, 0)
	}
	return position
}

func slice(text string, first, last int) string {
	first, last = max(fromStart(first, text), 1), min(fromStart(last, text), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func (l *stringLib) substring(thread *vm.LState) int {
	return lua.Push(thread, l.scratch.Text(slice(lua.CheckString(thread, 1), lua.CheckInt(thread, 2), lua.OptInt(thread, 3, -1))))
}

func stringBytes(thread *vm.LState) int {
	text := lua.CheckString(thread, 1)
	first := fromStart(lua.OptInt(thread, 2, 1), text)
	text = slice(text, first, lua.OptInt(thread, 3, first))
	if len(text)+thread.GetTop() > lua.MaxResults {
		panic(lua.Error("stack overflow (string slice too long)"))
	}
	for i := range len(text) {
		thread.Push(lua.Integer(int(text[i])))
	}
	return len(text)
}

func (l *stringLib) stringOfBytes(thread *vm.LState) int {
	text := make([]byte, thread.GetTop())
	for i := range text {
		code := lua.CheckInt(thread, i+1)
		if code < 0 || code > math.MaxUint8 {
			panic(lua.ArgError(i+1, "invalid value"))
		}
		text[i] = byte(code)
	}
	return lua.Push(thread, l.scratch.Built(text))
}

func (l *stringLib) repeat(thread *vm.LState) int {
	text, count := lua.CheckString(thread, 1), max(lua.CheckInt(thread, 2), 0)
	if text != "" && count > math.MaxInt/len(text) {
		l.limits.Abort(lua.ErrTooLarge)
	}
	l.limits.Allocate(len(text) * count)
	return lua.Push(thread, vm.LString(strings.Repeat(text, count)))
}

func (l *stringLib) reverse(thread *vm.LState) int {
	text := l.limits.AppendText(l.scratch.Buffer(), lua.CheckString(thread, 1))
	slices.Reverse(text)
	return lua.Push(thread, l.scratch.Built(text))
}

// changeCase flips the ASCII letters of the alphabet that starts at first.
func (l *stringLib) changeCase(first byte) vm.LGFunction {
	return func(thread *vm.LState) int {
		text := l.limits.AppendText(l.scratch.Buffer(), lua.CheckString(thread, 1))
		for i, c := range text {
			if c-first < 26 {
				text[i] ^= 'a' - 'A'
			}
		}
		return lua.Push(thread, l.scratch.Built(text))
	}
}

// dump gives a function's instructions, which no script can load again, here or on Redis.
func (l *stringLib) dump(thread *vm.LState) int {
	function := lua.CheckFunction(thread, 1)
	if function.IsG {
		panic(lua.Error("unable to dump given function"))
	}
	dumped := l.limits.Grow([]byte("\x1bLua"), 4*len(function.Proto.Code))
	for _, instruction := range function.Proto.Code {
		dumped = binary.LittleEndian.AppendUint32(dumped, instruction)
	}
	return lua.Push(thread, l.scratch.Built(dumped))
}
