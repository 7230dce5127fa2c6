package sqltext

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

type kind uint8

const (
	end         kind = iota
	word             // a keyword, number or bare name
	quoted           // in backticks, or in the double quotes that ANSI_QUOTES reads alike
	placeholder      // <name>
	comment
	space
	other // a string, a fraction, an optimizer hint or one byte of punctuation
)

type token struct {
	kind kind
	text string
}

// is reports whether t is one of some keywords or symbols.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == other) && slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(t.text, text) })
}

// A tokenList has no spaces or comments.
type tokenList []token

func (ts tokenList) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{kind: end}
	}
	return ts[i]
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

// name returns a name or placeholder without its delimiters.
func (t token) name() string {
	if t.kind == word {
		return t.text
	}
	mark := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], mark+mark, mark)
}

func (t token) escapesQuote() bool {
	mark := t.text[:1]
	return (mark == "'" || mark == `"`) && strings.Contains(strings.ReplaceAll(t.text, `\\`, ""), `\`+mark)
}

// IsName reports whether s can name a column without quotes.
func IsName(s string) bool { return s != "" && wordLength(s) == len(s) }

func wordLength(s string) int {
	for i := range len(s) {
		c := s[i]
		if plain := c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'; !plain {
			return i
		}
	}
	return len(s)
}

// fraction matches the numbers that are not words, and that a keyword may follow without a space.
var fraction = regexp.MustCompile(`^((\d+\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]?\d+)`)

// next returns the token at the start of s, which is not empty and comes right after previous.
func next(previous token, s string) (token, error) {
	if number := fraction.FindString(s); number != "" && !previous.isName() && !previous.is(".") {
		return token{other, number}, nil
	}
	if n := wordLength(s); n > 0 {
		return token{word, s[:n]}, nil
	}
	switch c := s[0]; {
	case c <= ' ':
		return token{space, s[:1]}, nil
	case c == '\'' || c == '"' || c == '`':
		return nextQuoted(s)
	case c == '#' || strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
		line, _, _ := strings.Cut(s, "\n")
		return token{comment, line}, nil
	case strings.HasPrefix(s, "/*"):
		return nextComment(s)
	case c == '.' && !previous.isName():
		return token{}, errors.New("a . must come right after a name")
	case c == '<':
		if n := wordLength(s[1:]); n > 0 && strings.HasPrefix(s[1+n:], ">") {
			return token{placeholder, s[:n+2]}, nil
		}
	}
	return token{other, s[:1]}, nil
}

func nextQuoted(s string) (token, error) {
	mark, k := s[0], quoted
	if mark == '\'' {
		k = other
	}
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && mark != '`', s[i] == mark && i+1 < len(s) && s[i+1] == mark:
			i++
		case s[i] == mark:
			return token{k, s[:i+1]}, nil
		}
	}
	return token{}, errors.New("a " + s[:1] + " is never closed")
}

func nextComment(s string) (token, error) {
	body, _, closed := strings.Cut(s[2:], "*/")
	switch {
	case !closed:
		return token{}, errors.New("a /* is never closed")
	case strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!"):
		return token{}, errors.New("a /*! comment hides what the query reads; write the SQL out")
	case strings.HasPrefix(body, "+"):
		return token{other, s[:len(body)+4]}, nil
	}
	return token{comment, s[:len(body)+4]}, nil
}
