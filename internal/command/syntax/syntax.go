// Package syntax parses the Syntax of a command into a tree of arguments.
package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// Argument is a part of a command's Syntax, in the terms of COMMAND DOCS.
type Argument struct {
	Name    string
	Kind    Kind
	Token   string // the keyword that comes first
	Flags   Flags
	KeySpec int // of a key, its index in command.Spec.Keys
	Parts   []Argument
}

type Kind string

// The kinds, as COMMAND DOCS spells them.
const (
	Value Kind = "string"
	Key   Kind = "key"
	Token Kind = "pure-token"
	OneOf Kind = "oneof"
	Block Kind = "block"
)

type Flags uint8

// The flags.
const (
	Optional Flags = 1 << iota
	Multiple
	MultipleToken // the token is repeated with the value
)

func (f Flags) Names() (names []string) {
	for i, name := range [...]string{"optional", "multiple", "multiple_token"} {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

var (
	keyNames = []string{"key", "key1", "key2", "newkey", "source", "sourcekey", "destination", "destkey"}
	lexemes  = regexp.MustCompile(`\.\.\.|[][()|]|[^][()|. ]+`)
)

// parser reads a Spec's Syntax, which a test checks to be well formed.
type parser struct {
	rest     []string
	keys     []command.KeySpec
	keysSeen int
}

// Of returns the arguments that follow the name of a command.
func Of(s *command.Spec) []Argument {
	p := parser{rest: lexemes.FindAllString(s.Syntax, -1), keys: s.Keys}
	return p.sequence()
}

func (p *parser) take(lexeme string) bool {
	if len(p.rest) == 0 || p.rest[0] != lexeme {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) sequence() []Argument {
	var parts []Argument
	for len(p.rest) > 0 && !strings.ContainsAny(p.rest[0], "])|") {
		a := p.part()
		// A keyword belongs to the required argument behind it.
		if last := len(parts) - 1; last >= 0 && parts[last].Kind == Token && parts[last].Flags == 0 &&
			a.Token == "" && a.Flags&Optional == 0 {
			a.Token, parts = parts[last].Token, parts[:last]
		}
		parts = append(parts, a)
	}
	return parts
}

func (p *parser) part() Argument {
	var a Argument
	switch {
	case p.take("["):
		a = p.choice("]")
		a.Flags |= Optional
	case p.take("("):
		a = p.choice(")")
	default:
		a = p.word()
	}
	if p.take("...") {
		a.Flags |= Multiple
		if a.Token != "" {
			a.Flags |= MultipleToken
		}
	}
	return a
}

func (p *parser) choice(closing string) Argument {
	choices := []Argument{join(Block, "-", p.sequence())}
	for p.take("|") {
		choices = append(choices, join(Block, "-", p.sequence()))
	}
	p.take(closing)
	return join(OneOf, "-or-", choices)
}

// join makes one argument of several, and names it after them.
func join(kind Kind, separator string, parts []Argument) Argument {
	if len(parts) == 1 {
		return parts[0]
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Name
	}
	return Argument{Name: strings.Join(names, separator), Kind: kind, Parts: parts}
}

func (p *parser) word() Argument {
	word := p.rest[0]
	p.rest = p.rest[1:]
	switch {
	case word == strings.ToUpper(word):
		return Argument{Name: strings.ToLower(word), Kind: Token, Token: word}
	case len(p.keys) == 0 || !slices.Contains(keyNames, word):
		return Argument{Name: word, Kind: Value}
	}
	// Keys are spelled in the order of their specs, but SORT's patterns have a spec and are no keys.
	i := min(p.keysSeen, len(p.keys)-1)
	if p.keys[i].Index == 0 {
		i = len(p.keys) - 1
	}
	p.keysSeen++
	return Argument{Name: word, Kind: Key, KeySpec: i}
}
