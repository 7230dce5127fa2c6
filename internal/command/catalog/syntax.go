package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// argument is a part of a command's Syntax, in the terms of COMMAND DOCS.
type argument struct {
	name    string
	kind    argumentKind
	token   string // the keyword that comes first
	flags   argumentFlags
	keySpec int // of a key, its index in command.Spec.Keys
	parts   []argument
}

type argumentKind string

const (
	kindValue argumentKind = "string"
	kindKey   argumentKind = "key"
	kindToken argumentKind = "pure-token"
	kindOneOf argumentKind = "oneof"
	kindBlock argumentKind = "block"
)

type argumentFlags uint8

const (
	optional argumentFlags = 1 << iota
	multiple
	multipleToken // the token is repeated with the value
)

func (f argumentFlags) names() (names []string) {
	for i, name := range [...]string{"optional", "multiple", "multiple_token"} {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

var (
	keyNames     = []string{"key", "key1", "key2", "newkey", "source", "sourcekey", "destination", "destkey"}
	syntaxLexeme = regexp.MustCompile(`\.\.\.|[][()|]|[^][()|. ]+`)
)

// syntaxParser reads a Spec's Syntax, which a test checks to be well formed.
type syntaxParser struct {
	rest     []string
	keys     []command.KeySpec
	keysSeen int
}

func argumentsOf(s *command.Spec) []argument {
	p := syntaxParser{rest: syntaxLexeme.FindAllString(s.Syntax, -1), keys: s.Keys}
	return p.sequence()
}

func (p *syntaxParser) take(lexeme string) bool {
	if len(p.rest) == 0 || p.rest[0] != lexeme {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *syntaxParser) sequence() []argument {
	var parts []argument
	for len(p.rest) > 0 && !strings.ContainsAny(p.rest[0], "])|") {
		a := p.part()
		// A keyword belongs to the required argument behind it.
		if last := len(parts) - 1; last >= 0 && parts[last].kind == kindToken && parts[last].flags == 0 &&
			a.token == "" && a.flags&optional == 0 {
			a.token, parts = parts[last].token, parts[:last]
		}
		parts = append(parts, a)
	}
	return parts
}

func (p *syntaxParser) part() argument {
	var a argument
	switch {
	case p.take("["):
		a = p.choice("]")
		a.flags |= optional
	case p.take("("):
		a = p.choice(")")
	default:
		a = p.word()
	}
	if p.take("...") {
		a.flags |= multiple
		if a.token != "" {
			a.flags |= multipleToken
		}
	}
	return a
}

func (p *syntaxParser) choice(closing string) argument {
	choices := []argument{join(kindBlock, "-", p.sequence())}
	for p.take("|") {
		choices = append(choices, join(kindBlock, "-", p.sequence()))
	}
	p.take(closing)
	return join(kindOneOf, "-or-", choices)
}

// join makes one argument of several, and names it after them.
func join(kind argumentKind, separator string, parts []argument) argument {
	if len(parts) == 1 {
		return parts[0]
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.name
	}
	return argument{name: strings.Join(names, separator), kind: kind, parts: parts}
}

func (p *syntaxParser) word() argument {
	word := p.rest[0]
	p.rest = p.rest[1:]
	switch {
	case word == strings.ToUpper(word):
		return argument{name: strings.ToLower(word), kind: kindToken, token: word}
	case len(p.keys) == 0 || !slices.Contains(keyNames, word):
		return argument{name: word, kind: kindValue}
	}
	// Keys are spelled in the order of their specs, but SORT's patterns have a spec and are no keys.
	i := min(p.keysSeen, len(p.keys)-1)
	if p.keys[i].Index == 0 {
		i = len(p.keys) - 1
	}
	p.keysSeen++
	return argument{name: word, kind: kindKey, keySpec: i}
}
