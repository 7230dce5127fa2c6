package lua

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

// A jsonDecoder takes what cjson takes, which is more than JSON: any bytes in strings, and any number
// that C can read.
type jsonDecoder struct {
	*jsonCodec
	text string
	next int

	// The current token.
	kind  string // cjson's name for it, or for what is wrong with it
	start int
	value vm.LValue // nil unless it is a scalar
}

const (
	objectBegin, objectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	arrayBegin, arrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	colon, comma, textEnd  = "T_COLON", "T_COMMA", "T_END"
	stringToken            = "T_STRING"
)

var punctuation = [256]string{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: textEnd}

func (c *jsonCodec) decode(thread *vm.LState) int {
	requireOneArgument(thread)
	d := jsonDecoder{jsonCodec: c, text: checkString(thread, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		panic(complaint("JSON parser does not support UTF-16 or UTF-32"))
	}
	d.scan()
	value := d.parse(0)
	d.scan()
	d.expect(textEnd, "the end")
	return push(thread, value)
}

func (d *jsonDecoder) expect(kind, description string) {
	if d.kind != kind {
		panic(complain("Expected %s but found %s at character %d", description, d.kind, d.start+1))
	}
}

// parse reads the value that starts with the current token.
func (d *jsonDecoder) parse(depth int) vm.LValue {
	if d.value != nil {
		return d.value
	}
	if d.kind != objectBegin {
		d.expect(arrayBegin, "value")
	}
	if depth++; depth > min(d.settings.decodeDepth, deepestJSON) {
		panic(complain("Found too many nested data structures (%d) at character %d", depth, d.next))
	}
	if d.kind == objectBegin {
		return d.parseObject(depth)
	}
	table := d.runtime.scratch.list(4)
	if d.settings.markArrays == on {
		table.Metatable = d.arrayMark
	}
	for i, more := 1, d.opens(arrayEnd); more; i, more = i+1, d.continues(arrayEnd, "comma or array end") {
		d.runtime.setElement(table, i, d.parse(depth))
	}
	return table
}

func (d *jsonDecoder) parseObject(depth int) vm.LValue {
	table := newTable(0, 1)
	for more := d.opens(objectEnd); more; more = d.continues(objectEnd, "comma or object end") {
		d.expect(stringToken, "object key string")
		key := string(d.value.(vm.LString))
		if !d.skips(':') {
			d.scan()
			d.expect(colon, "colon")
		}
		d.scan()
		table.RawSetString(key, d.parse(depth))
	}
	return table
}

func (d *jsonDecoder) opens(closer string) bool {
	d.scan()
	return d.kind != closer
}

func (d *jsonDecoder) continues(closer, description string) bool {
	if !d.skips(',') {
		if !d.opens(closer) {
			return false
		}
		d.expect(comma, description)
	}
	d.scan()
	return true
}

// skips passes over a separator that comes at once, which is quicker than making a token of it.
func (d *jsonDecoder) skips(separator byte) bool {
	if d.peek(d.next) != separator {
		return false
	}
	d.next++
	return true
}

func (d *jsonDecoder) peek(at int) byte {
	if at < len(d.text) {
		return d.text[at]
	}
	return 0
}

func (d *jsonDecoder) scan() {
	d.runtime.spend(elementWork)
	c := d.peek(d.next)
	for ; c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = d.peek(d.next) {
		d.next++
	}
	d.start, d.value = d.next, nil
	switch rest := d.text[d.next:]; {
	case punctuation[c] != "":
		d.accept(punctuation[c], nil, min(len(rest), 1))
	case c == '"':
		d.scanString()
	case strings.HasPrefix(rest, "true"):
		d.accept("T_BOOLEAN", vm.LTrue, len("true"))
	case strings.HasPrefix(rest, "false"):
		d.accept("T_BOOLEAN", vm.LFalse, len("false"))
	case strings.HasPrefix(rest, "null"):
		d.accept("T_NULL", d.null, len("null"))
	default:
		d.scanNumber(rest)
	}
}

func (d *jsonDecoder) accept(kind string, value vm.LValue, size int) {
	d.kind, d.value, d.next = kind, value, d.next+size
}

var (
	cNumber      = regexp.MustCompile(`^(?i)[-+]?(0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	notJSONValid = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *jsonDecoder) scanNumber(rest string) {
	startsWell := rest[0] == '-' || '0' <= rest[0] && rest[0] <= '9'
	if strict := d.settings.decodeInvalid == off; strict && !startsWell || !startsWell && !notJSONValid.MatchString(rest) {
		d.kind = "invalid token"
		return
	} else if strict && notJSONValid.MatchString(rest) {
		d.kind = "invalid number"
		return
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
	if d.kind = "invalid number"; ok {
		d.accept("T_NUMBER", d.runtime.scratch.number(n), len(literal))
	}
}

func (d *jsonDecoder) scanString() {
	var unescaped []byte
	for d.next++; ; {
		plain := d.next
		c := d.peek(d.next)
		for ; c != '"' && c != '\\' && c != 0; c = d.peek(d.next) {
			d.next++
		}
		if c == '"' && unescaped == nil {
			d.runtime.spend(d.next - plain)
			d.accept(stringToken, d.runtime.scratch.text(d.text[plain:d.next]), 1)
			return
		}
		unescaped = d.runtime.appendText(unescaped, d.text[plain:d.next])
		problem := "unexpected end of string"
		switch c {
		case '"':
			d.accept(stringToken, d.runtime.scratch.built(unescaped), 1)
			return
		case '\\':
			unescaped, problem = d.appendUnescaped(unescaped)
		}
		if problem != "" {
			d.kind, d.start = problem, d.next
			return
		}
	}
}

func (d *jsonDecoder) appendUnescaped(text []byte) (extended []byte, problem string) {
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
		if code, used = utf16.DecodeRune(code, unit(d.next+size)), 2*size; code == utf8.RuneError {
			code = -1
		}
	}
	if code < 0 {
		return nil, "invalid unicode escape code"
	}
	d.next += used
	return utf8.AppendRune(text, code), ""
}
