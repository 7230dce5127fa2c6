package lua

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	vm "github.com/yuin/gopher-lua"
)

func (r *Runtime) stringLibrary() library {
	return library{
		"len": func(thread *vm.LState) int { return push(thread, integer(len(checkString(thread, 1)))) },
		"sub": r.substring, "byte": stringBytes, "char": r.stringOfBytes, "rep": r.repeat, "reverse": r.reverse,
		"lower": r.changeCase('A'), "upper": r.changeCase('a'), "format": r.format, "dump": r.dump,
		"find": r.find, "match": r.match, "gmatch": r.matches, "gfind": r.matches, "gsub": r.substitute,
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

func (r *Runtime) substring(thread *vm.LState) int {
	return push(thread, r.scratch.text(slice(checkString(thread, 1), checkInt(thread, 2), optInt(thread, 3, -1))))
}

func stringBytes(thread *vm.LState) int {
	text := checkString(thread, 1)
	first := fromStart(optInt(thread, 2, 1), text)
	if text = slice(text, first, optInt(thread, 3, first)); len(text)+thread.GetTop() > maxResults {
		panic(complaint("stack overflow (string slice too long)"))
	}
	for i := range len(text) {
		thread.Push(integer(int(text[i])))
	}
	return len(text)
}

func (r *Runtime) stringOfBytes(thread *vm.LState) int {
	text := make([]byte, thread.GetTop())
	for i := range text {
		code := checkInt(thread, i+1)
		if code < 0 || code > math.MaxUint8 {
			panic(badArgument{i + 1, "invalid value"})
		}
		text[i] = byte(code)
	}
	return push(thread, r.scratch.built(text))
}

func (r *Runtime) repeat(thread *vm.LState) int {
	text, count := checkString(thread, 1), max(checkInt(thread, 2), 0)
	if text != "" && count > math.MaxInt/len(text) {
		r.abort(errTooLarge)
	}
	r.allocate(len(text) * count)
	return push(thread, vm.LString(strings.Repeat(text, count)))
}

func (r *Runtime) reverse(thread *vm.LState) int {
	text := r.appendText(r.scratch.buffer(), checkString(thread, 1))
	slices.Reverse(text)
	return push(thread, r.scratch.built(text))
}

// changeCase flips the ASCII letters of the alphabet that starts at first.
func (r *Runtime) changeCase(first byte) vm.LGFunction {
	return func(thread *vm.LState) int {
		text := r.appendText(r.scratch.buffer(), checkString(thread, 1))
		for i, c := range text {
			if c-first < 26 {
				text[i] ^= 'a' - 'A'
			}
		}
		return push(thread, r.scratch.built(text))
	}
}

// dump gives a function's instructions, which no script can load again, here or on Redis.
func (r *Runtime) dump(thread *vm.LState) int {
	function := checkFunction(thread, 1)
	if function.IsG {
		panic(complaint("unable to dump given function"))
	}
	dumped := r.grow([]byte("\x1bLua"), 4*len(function.Proto.Code))
	for _, instruction := range function.Proto.Code {
		dumped = binary.LittleEndian.AppendUint32(dumped, instruction)
	}
	return push(thread, r.scratch.built(dumped))
}
