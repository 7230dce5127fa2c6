package cjson

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A decoder takes what cjson takes, which is more than JSON: any bytes in strings, and any number
// that C can read.
type decoder struct {
	*Codec
	text string
	next int
}

// punctuation has cjson's names for tokens. A zero byte ends the text.
var punctuation = [256]string{'{': "T_OBJ_BEGIN", '}': "T_OBJ_END", '[': "T_ARR_BEGIN", ']': "T_ARR_END", ':': "T_COLON", ',': "T_COMMA", 0: "T_END"}

func (c *Codec) decode(thread *vm.LState) int {
	requireOneArgument(thread)
	d := decoder{Codec: c, text: lua.CheckString(thread, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		panic(lua.Error("JSON parser does not support UTF-16 or UTF-32"))
	}
	value := d.parse(0)
	if d.upcoming() != 0 {
		panic(d.unexpected("the end", d.next))
	}
	return lua.Push(thread, value)
}

// unexpected names the token that starts somewhere, or what is wrong with it.
func (d *decoder) unexpected(wanted string, start int) lua.Error {
	d.next = start
	found := punctuation[d.peek(start)]
	if found == "" {
		var value vm.LValue
		value, found = d.scanScalar()
		if value == nil {
			start = d.next
		}
	}
	return lua.Errorf("Expected %s but found %s at character %d", wanted, found, start+1)
}

func (d *decoder) parse(depth int) vm.LValue {
	d.limits.Spend(lua.ElementWork)
	first := d.upcoming()
	if first != '{' && first != '[' {
		start := d.next
		value, _ := d.scanScalar()
		if value == nil {
			panic(d.unexpected("value", start))
		}
		return value
	}
	d.next++
	depth++
	if depth > min(d.settings.decodeDepth, deepestJSON) {
		panic(lua.Errorf("Found too many nested data structures (%d) at character %d", depth, d.next))
	}
	if first == '{' {
		return d.parseObject(depth)
	}
	return d.parseArray(depth)
}

func (d *decoder) parseArray(depth int) vm.LValue {
	table := d.scratch.List(4)
	if d.settings.markArrays == on {
		table.Metatable = d.arrayMark
	}
	for i, more := 1, !d.skips(']'); more; i, more = i+1, d.continues(']', "comma or array end") {
		d.tables.SetElement(table, i, d.parse(depth))
	}
	return table
}

func (d *decoder) parseObject(depth int) vm.LValue {
	table := d.scratch.Object()
	for more := !d.skips('}'); more; more = d.continues('}', "comma or object end") {
		key := d.parseKey()
		if !d.skips(':') {
			panic(d.unexpected("colon", d.next))
		}
		table.RawSetString(key, d.parse(depth))
	}
	return table
}

func (d *decoder) parseKey() string {
	first := d.upcoming()
	start := d.next
	if first == '"' {
		if key, problem := d.scanString(); problem == "" {
			return key
		}
	}
	panic(d.unexpected("object key string", start))
}

// continues passes over the comma or the closer that must follow an element.
func (d *decoder) continues(closer byte, wanted string) bool {
	c := d.upcoming()
	if c != ',' && c != closer {
		panic(d.unexpected(wanted, d.next))
	}
	d.next++
	return c == ','
}

func (d *decoder) skips(mark byte) bool {
	if d.upcoming() != mark {
		return false
	}
	d.next++
	return true
}

// upcoming passes over white space, and returns the first byte of the next token.
func (d *decoder) upcoming() byte {
	for ; d.next < len(d.text); d.next++ {
		if c := d.text[d.next]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (d *decoder) peek(at int) byte {
	if at < len(d.text) {
		return d.text[at]
	}
	return 0
}

// scanScalar returns a value and cjson's name for its token. Otherwise it stops at the fault, and names that.
func (d *decoder) scanScalar() (value vm.LValue, kind string) {
	switch rest := d.text[d.next:]; {
	case rest == "":
		return nil, punctuation[0]
	case rest[0] == '"':
		text, problem := d.scanString()
		if problem != "" {
			return nil, problem
		}
		return d.scratch.Text(text), "T_STRING"
	case strings.HasPrefix(rest, "true"):
		d.next += len("true")
		return vm.LTrue, "T_BOOLEAN"
	case strings.HasPrefix(rest, "false"):
		d.next += len("false")
		return vm.LFalse, "T_BOOLEAN"
	case strings.HasPrefix(rest, "null"):
		d.next += len("null")
		return d.null, "T_NULL"
	default:
		return d.scanNumber(rest)
	}
}

var (
	cNumber      = regexp.MustCompile(`^(?i)[-+]?(0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	notJSONValid = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *decoder) scanNumber(rest string) (value vm.LValue, kind string) {
	startsWell := rest[0] == '-' || '0' <= rest[0] && rest[0] <= '9'
	if strict := d.settings.decodeInvalid == off; strict && !startsWell || !startsWell && !notJSONValid.MatchString(rest) {
		return nil, "invalid token"
	} else if strict && notJSONValid.MatchString(rest) {
		return nil, "invalid number"
	}
	// Most numbers end at a delimiter, and are spared the expression.
	end := 1
	for end < len(rest) && rest[end] > ' ' && punctuation[rest[end]] == "" {
		end++
	}
	literal := rest[:end]
	n, ok := numeral.Parse(literal)
	if !ok {
		literal = cNumber.FindString(literal)
		n, ok = numeral.Parse(literal)
	}
	if !ok {
		return nil, "invalid number"
	}
	d.next += len(literal)
	return d.scratch.Number(n), "T_NUMBER"
}

func (d *decoder) scanString() (text, problem string) {
	var unescaped []byte
	for d.next++; problem == ""; {
		rest, size := d.text[d.next:], 0
		for size < len(rest) && rest[size] != '"' && rest[size] != '\\' && rest[size] != 0 {
			size++
		}
		d.next += size
		switch c := d.peek(d.next); {
		case c == 0:
			problem = "unexpected end of string"
		case c == '\\':
			unescaped, problem = d.appendUnescaped(d.limits.AppendText(unescaped, rest[:size]))
		case unescaped == nil:
			d.next++
			d.limits.Spend(size)
			return rest[:size], ""
		default:
			d.next++
			return unsafex.String(d.limits.AppendText(unescaped, rest[:size])), ""
		}
	}
	return "", problem
}

func (d *decoder) appendUnescaped(text []byte) (extended []byte, problem string) {
	letter := d.peek(d.next + 1)
	if i := strings.IndexByte(escapeLetters, letter); i >= 0 {
		d.next += 2
		return append(text, escapedCharacters[i]), ""
	}
	if letter != 'u' {
		return nil, "invalid escape code"
	}
	const size = len(`\u0000`)
	unit := func(at int) rune {
		if at+size <= len(d.text) && d.text[at:at+2] == `\u` {
			if n, err := strconv.ParseUint(d.text[at+2:at+size], 16, 16); err == nil {
				return rune(n)
			}
		}
		return -1
	}
	code, used := unit(d.next), size
	if utf16.IsSurrogate(code) {
		code, used = utf16.DecodeRune(code, unit(d.next+size)), 2*size
		if code == utf8.RuneError {
			code = -1
		}
	}
	if code < 0 {
		return nil, "invalid unicode escape code"
	}
	d.next += used
	return utf8.AppendRune(text, code), ""
}
