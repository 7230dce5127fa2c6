package stdlib

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A directive is one conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if not given
	verb      byte
}

func (l *stringLib) format(thread *vm.LState) int {
	template := lua.CheckString(thread, 1)
	result := l.limits.Grow(l.scratch.Buffer(), len(template)+16)
	for argument := 1; ; {
		literal, rest, more := strings.Cut(template, "%")
		result = l.limits.AppendText(result, literal)
		if !more {
			return lua.Push(thread, l.scratch.Built(result))
		}
		if strings.HasPrefix(rest, "%") {
			result, template = append(result, '%'), rest[1:]
			continue
		}
		argument++
		if argument > thread.GetTop() {
			panic(lua.ArgError(argument, "no value"))
		}
		var d directive
		d, template = parseDirective(rest)
		result = l.appendFormatted(result, d, thread, argument)
	}
}

func parseDirective(text string) (d directive, rest string) {
	if text != "" && text[0] >= 'A' {
		return directive{precision: -1, verb: text[0]}, text[1:]
	}
	rest = strings.TrimLeft(text, "-+ #0")
	d.flags, d.precision = text[:len(text)-len(rest)], -1
	if len(d.flags) > 5 {
		panic(lua.Error("invalid format (repeated flags)"))
	}
	d.width, rest = cutCount(rest)
	if strings.HasPrefix(rest, ".") {
		d.precision, rest = cutCount(rest[1:])
	}
	if rest == "" {
		panic(lua.Error("invalid option '%' to 'format'"))
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func cutCount(text string) (count int, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	if len(text)-len(rest) > 2 {
		panic(lua.Error("invalid format (width or precision too long)"))
	}
	for _, digit := range text[:len(text)-len(rest)] {
		count = count*10 + int(digit-'0')
	}
	return count, rest
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (l *stringLib) appendFormatted(result []byte, d directive, thread *vm.LState, argument int) []byte {
	switch d.verb {
	case 'd', 'i':
		n := numeral.Truncate(lua.CheckNumber(thread, argument))
		return d.appendInteger(result, d.sign(n < 0), uint64(max(n, -n)), 10)
	case 'u', 'o', 'x', 'X':
		return d.appendUnsigned(result, numeral.TruncateUnsigned(lua.CheckNumber(thread, argument)))
	case 'e', 'E', 'f', 'g', 'G':
		return d.appendFloat(result, lua.CheckNumber(thread, argument))
	case 'c':
		padded := d.appendPadded(nil, "", []byte{byte(lua.CheckInt(thread, argument))}, false)
		padded, _, _ = bytes.Cut(padded, []byte{0})
		return append(result, padded...)
	case 'q':
		return l.limits.AppendQuoted(result, lua.CheckString(thread, argument), &luaEscapes)
	case 's':
		// Lua hands all but long strings to C, for which a zero byte is the end.
		text := lua.CheckString(thread, argument)
		if d.precision >= 0 || len(text) < 100 {
			text, _, _ = strings.Cut(text, "\x00")
		}
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		return d.appendPadded(l.limits.Grow(result, len(text)), "", unsafex.Bytes(text), false)
	}
	panic(lua.Error("invalid option '%" + string([]byte{d.verb}) + "' to 'format'"))
}

var luaEscapes = [256]string{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (d directive) appendUnsigned(result []byte, n uint64) []byte {
	switch {
	case d.verb == 'u':
		return d.appendInteger(result, "", n, 10)
	case d.verb == 'o':
		return d.appendInteger(result, "", n, 8)
	case d.has('#') && n != 0:
		return d.appendInteger(result, string([]byte{'0', d.verb}), n, 16)
	}
	return d.appendInteger(result, "", n, 16)
}

func (d directive) appendInteger(result []byte, prefix string, n uint64, base int) []byte {
	var scratch [24]byte
	digits := scratch[:0]
	if n != 0 || d.precision != 0 {
		digits = strconv.AppendUint(digits, n, base)
	}
	zeros := d.precision - len(digits)
	if d.verb == 'o' && d.has('#') && !bytes.HasPrefix(digits, []byte("0")) {
		zeros = max(zeros, 1)
	}
	if zeros > 0 {
		prefix += strings.Repeat("0", zeros)
	}
	if d.verb == 'X' {
		digits = bytes.ToUpper(digits)
	}
	return d.appendPadded(result, prefix, digits, d.has('0') && d.precision < 0)
}

func (d directive) appendFloat(result []byte, n float64) []byte {
	precision, size := d.precision, math.Abs(n)
	if precision < 0 {
		precision = 6
	}
	var digits []byte
	switch {
	case !numeral.IsFinite(n):
		digits = numeral.Append(nil, size, precision)
		if d.verb < 'a' {
			digits = bytes.ToUpper(digits)
		}
	case d.has('#'):
		digits = fmt.Appendf(nil, "%#.*"+string(d.verb), precision, size)
	default:
		digits = strconv.AppendFloat(nil, size, d.verb, precision, 64)
	}
	return d.appendPadded(result, d.sign(math.Signbit(n)), digits, d.has('0') && numeral.IsFinite(n))
}

func (d directive) appendPadded(result []byte, prefix string, body []byte, withZeros bool) []byte {
	gap := max(d.width-len(prefix)-len(body), 0)
	switch {
	case d.has('-'):
		return append(append(append(result, prefix...), body...), strings.Repeat(" ", gap)...)
	case withZeros:
		result = append(append(result, prefix...), strings.Repeat("0", gap)...)
	default:
		result = append(append(result, strings.Repeat(" ", gap)...), prefix...)
	}
	return append(result, body...)
}
