package syntax

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

// The kind of a keyword or symbol is its own text. These are the others, as error messages call them.
const (
	kindName   = "<name>"
	kindNumber = "<number>"
	kindString = "<string>"
	kindEOF    = "<eof>"
)

var keywords = map[string]bool{
	"and": true, "break": true, "do": true, "else": true, "elseif": true, "end": true, "false": true,
	"for": true, "function": true, "if": true, "in": true, "local": true, "nil": true, "not": true,
	"or": true, "repeat": true, "return": true, "then": true, "true": true, "until": true, "while": true,
}

type token struct {
	kind string
	// text is that of a name or number, or a string's value, which stands between open and close.
	text, open, close string
	line              int // on which it ends
}

// String is how an error message shows it.
func (t token) String() string {
	if c := t.kind[0]; c < ' ' || c == 0x7f {
		return fmt.Sprintf("char(%d)", c)
	}
	return cmp.Or(t.open+t.text+t.close, t.kind)
}

// A lexer is a position in the source, so a copy can look ahead.
type lexer struct {
	rest string
	line int
}

func (l *lexer) fail(problem, near string) {
	const longest = 200
	near, _, _ = strings.Cut(near[:min(len(near), longest)], "\x00")
	panic(&Error{l.line, fmt.Sprintf("%s near '%s'", problem, near)})
}

// at is 0 beyond the end.
func (l *lexer) at(i int) byte {
	if i < len(l.rest) {
		return l.rest[i]
	}
	return 0
}

func (l *lexer) take(n int) (text string) {
	text, l.rest = l.rest[:n], l.rest[n:]
	return text
}

// span returns the first index from i on whose byte is not in a class.
func (l *lexer) span(i int, class func(byte) bool) int {
	for i < len(l.rest) && class(l.rest[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isWord(c byte) bool    { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || isDigit(c) }
func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// skipLineEnd takes CR, LF, or one of each in either order.
func (l *lexer) skipLineEnd() {
	if first := l.take(1)[0]; isLineEnd(l.at(0)) && l.at(0) != first {
		l.take(1)
	}
	l.line++
}

func (l *lexer) next() token {
	l.skipSpace()
	t := l.read()
	t.line = l.line
	return t
}

func (l *lexer) skipSpace() {
	for {
		switch c := l.at(0); {
		case isLineEnd(c):
			l.skipLineEnd()
		case c == ' ' || c == '\t' || c == '\v' || c == '\f':
			l.take(1)
		case c == '-' && l.at(1) == '-':
			l.take(2)
			if n := l.bracketLen(); l.at(0) == '[' && l.at(n) == '[' {
				l.readLong(n+1, "comment")
			} else {
				l.take(l.span(0, func(c byte) bool { return !isLineEnd(c) }))
			}
		default:
			return
		}
	}
}

func (l *lexer) read() token {
	switch c := l.at(0); {
	case l.rest == "":
		return token{kind: kindEOF}
	case isDigit(c) || c == '.' && isDigit(l.at(1)):
		return l.readNumber()
	case isWord(c):
		word := l.take(l.span(0, isWord))
		if keywords[word] {
			return token{kind: word}
		}
		return token{kind: kindName, text: strings.Clone(word)}
	case c == '"' || c == '\'':
		return l.readQuoted()
	case c == '[':
		if n := l.bracketLen(); l.at(n) == '[' {
			return l.readLong(n+1, "string")
		} else if n > 1 {
			l.fail("invalid long string delimiter", l.rest[:n])
		}
	case c == '.' && l.at(1) == '.' && l.at(2) == '.':
		return token{kind: l.take(3)}
	case c == '.' && l.at(1) == '.', l.at(1) == '=' && strings.IndexByte("=~<>", c) >= 0:
		return token{kind: strings.Clone(l.take(2))}
	}
	return token{kind: strings.Clone(l.take(1))}
}

// readNumber takes any letters that follow too, so that they make it malformed.
func (l *lexer) readNumber() token {
	n := l.span(0, func(c byte) bool { return isDigit(c) || c == '.' })
	if l.at(n)|0x20 == 'e' && (l.at(n+1) == '+' || l.at(n+1) == '-') {
		n += 2
	}
	text := l.take(l.span(n, isWord))
	if _, ok := numeral.Parse(text); !ok {
		l.fail("malformed number", text)
	}
	return token{kind: kindNumber, text: text}
}

func (l *lexer) readQuoted() token {
	quote := l.take(1)
	var value strings.Builder
	for {
		value.WriteString(l.take(l.span(0, func(c byte) bool { return c != quote[0] && c != '\\' && !isLineEnd(c) })))
		switch {
		case l.rest == "" || l.rest == `\`:
			l.fail("unfinished string", kindEOF)
		case isLineEnd(l.at(0)):
			l.fail("unfinished string", quote+value.String())
		case l.take(1) == quote:
			return token{kind: kindString, text: value.String(), open: quote, close: quote}
		}
		code := l.readEscape()
		if code > 0xff {
			l.fail("escape sequence too large", quote+value.String())
		}
		value.WriteByte(byte(code))
	}
}

// readEscape takes what follows a backslash. Any other character than Lua's own stands for itself.
func (l *lexer) readEscape() (code int) {
	switch c := l.at(0); {
	case isLineEnd(c):
		l.skipLineEnd()
		return '\n'
	case isDigit(c):
		for i := 0; i < 3 && isDigit(l.at(0)); i++ {
			code = code*10 + int(l.take(1)[0]-'0')
		}
		return code
	}
	c := l.take(1)[0]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		c = "\a\b\f\n\r\t\v"[i]
	}
	return int(c)
}

// bracketLen is the length of the first character and the equals signs after it.
func (l *lexer) bracketLen() int { return l.span(1, func(c byte) bool { return c == '=' }) }

// readLong takes a string or comment whose opening bracket has n characters.
func (l *lexer) readLong(n int, what string) token {
	t := token{kind: kindString, open: l.take(n)}
	t.close = strings.ReplaceAll(t.open, "[", "]")
	if isLineEnd(l.at(0)) {
		l.skipLineEnd()
	}
	var value strings.Builder
	for {
		value.WriteString(l.take(l.span(0, func(c byte) bool { return c != ']' && !isLineEnd(c) })))
		switch {
		case l.rest == "":
			l.fail("unfinished long "+what, kindEOF)
		case isLineEnd(l.at(0)):
			l.skipLineEnd()
			value.WriteByte('\n')
		case l.at(0) == ']' && l.bracketLen() == n-1 && l.at(n-1) == ']':
			l.take(n)
			t.text = value.String()
			return t
		default:
			value.WriteString(l.take(1))
		}
	}
}
