package stdlib

import (
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/pattern"
)

// A search is a pattern at work on a text.
type search struct {
	pattern.Matcher
	text       string
	start, end int // of the last match
}

func (l *stringLib) prepare(s *search, text, expression string) {
	s.text, s.Poll = text, l.poll
	s.Reset(text, expression)
}

func (s *search) next(from int, anchored bool) (found bool) {
	s.start, s.end, found = s.Find(from, anchored)
	return found
}

// capture gives the whole match as the first capture of a pattern that has none.
func (s *search) capture(i int) vm.LValue {
	if i == 0 && s.Captures() == 0 {
		return vm.LString(s.text[s.start:s.end])
	}
	text, position := s.Capture(i)
	if position > 0 {
		return lua.Integer(position)
	}
	return vm.LString(text)
}

func (s *search) pushCaptures(thread *vm.LState, atLeast int) int {
	count := max(s.Captures(), atLeast)
	for i := range count {
		thread.Push(s.capture(i))
	}
	return count
}

func searchArguments(thread *vm.LState) (text, expression string, from int) {
	text, expression = lua.CheckString(thread, 1), lua.CheckString(thread, 2)
	return text, expression, min(max(fromStart(lua.OptInt(thread, 3, 1), text)-1, 0), len(text))
}

func (l *stringLib) searchOnce(s *search, text, expression string, from int) bool {
	expression, anchored := strings.CutPrefix(expression, "^")
	l.prepare(s, text, expression)
	return s.next(from, anchored)
}

func (l *stringLib) find(thread *vm.LState) int {
	text, expression, from := searchArguments(thread)
	if vm.LVAsBool(thread.Get(4)) || pattern.IsPlain(expression) {
		l.limits.Spend((len(text) - from) / 16)
		offset := strings.Index(text[from:], expression)
		if offset < 0 {
			return lua.Push(thread, vm.LNil)
		}
		return lua.Push(thread, lua.Integer(from+offset+1), lua.Integer(from+offset+len(expression)))
	}
	var s search
	if !l.searchOnce(&s, text, expression, from) {
		return lua.Push(thread, vm.LNil)
	}
	return lua.Push(thread, lua.Integer(s.start+1), lua.Integer(s.end)) + s.pushCaptures(thread, 0)
}

func (l *stringLib) match(thread *vm.LState) int {
	var s search
	if text, expression, from := searchArguments(thread); !l.searchOnce(&s, text, expression, from) {
		return lua.Push(thread, vm.LNil)
	}
	return s.pushCaptures(thread, 1)
}

func (l *stringLib) matches(thread *vm.LState) int {
	s, from := new(search), 0
	l.prepare(s, lua.CheckString(thread, 1), lua.CheckString(thread, 2))
	return lua.Push(thread, lua.NewFunction(func(thread *vm.LState) int {
		if !s.next(from, false) {
			return 0
		}
		from = max(s.end, s.start+1)
		return s.pushCaptures(thread, 1)
	}))
}

func (l *stringLib) substitute(thread *vm.LState) int {
	text := lua.CheckString(thread, 1)
	expression, anchored := strings.CutPrefix(lua.CheckString(thread, 2), "^")
	replacement, limit := thread.Get(3), lua.OptInt(thread, 4, len(text)+1)
	template, isTemplate := lua.ToString(replacement)
	if kind := replacement.Type(); !isTemplate && kind != vm.LTFunction && kind != vm.LTTable {
		panic(lua.ArgError(3, "string/function/table expected"))
	}
	if anchored {
		limit = min(limit, 1)
	}
	var s search
	l.prepare(&s, text, expression)
	var result []byte
	copied, count := 0, 0
	for from := 0; count < limit && s.next(from, anchored); from = max(s.end, s.start+1) {
		result = l.limits.AppendText(result, text[copied:s.start])
		if isTemplate {
			result = l.appendExpansion(result, &s, template)
		} else {
			result = l.limits.AppendText(result, s.lookUp(thread, replacement))
		}
		copied = s.end
		count++
	}
	if count == 0 {
		return lua.Push(thread, vm.LString(text), lua.Integer(0))
	}
	return lua.Push(thread, l.scratch.Built(l.limits.AppendText(result, text[copied:])), lua.Integer(count))
}

func (l *stringLib) appendExpansion(result []byte, s *search, template string) []byte {
	for {
		literal, rest, escaped := strings.Cut(template, "%")
		result = l.limits.AppendText(result, literal)
		if !escaped {
			return result
		}
		if rest == "" {
			return append(result, 0) // Lua reads the string's terminator
		}
		piece := rest[:1]
		if rest[0] == '0' {
			piece = s.text[s.start:s.end]
		} else if '1' <= rest[0] && rest[0] <= '9' {
			piece, _ = lua.ToString(s.capture(int(rest[0] - '1')))
		}
		result, template = l.limits.AppendText(result, piece), rest[1:]
	}
}

// lookUp asks a table or function what to put in place of the last match.
func (s *search) lookUp(thread *vm.LState, replacement vm.LValue) string {
	var value vm.LValue
	if replacement.Type() == vm.LTTable {
		value = thread.GetTable(replacement, s.capture(0))
	} else {
		thread.Push(replacement)
		thread.Call(s.pushCaptures(thread, 1), 1)
		value = thread.Get(-1)
		thread.Pop(1)
	}
	if vm.LVIsFalse(value) {
		return s.text[s.start:s.end]
	}
	text, ok := lua.ToString(value)
	if !ok {
		panic(lua.Errorf("invalid replacement value (a %s)", value.Type()))
	}
	return text
}
