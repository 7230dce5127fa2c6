package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

// MaxPlaceholders is the most placeholders that one pattern may have, and the
// most columns in a MySQL index.
const MaxPlaceholders = 16

// Pattern is a key with placeholders, such as "type:<type_id>:shops".
type Pattern struct {
	literals [][]byte // one before each placeholder, and one after the last
	names    []string
	wildcard bool
}

// ParsePattern reads a pattern: literal text, <column> placeholders and
// perhaps a trailing *.
func ParsePattern(text string) (Pattern, error) {
	if text == "" {
		return Pattern{}, errors.New(`want a pattern such as "shop:<id>"`)
	}
	rest, wildcard := strings.CutSuffix(text, "*")
	p := Pattern{wildcard: wildcard}
	if strings.Contains(rest, "*") {
		return Pattern{}, errors.New("* may only end a pattern; name the other parts, as in <id>")
	}
	for {
		literal, after, opened := strings.Cut(rest, "<")
		if strings.Contains(literal, ">") {
			return Pattern{}, errors.New("a > has no <")
		}
		if literal == "" && len(p.names) > 0 && (opened || wildcard) {
			return Pattern{}, fmt.Errorf("<%s> needs text after it, such as a colon, to show where it ends", p.names[len(p.names)-1])
		}
		p.literals = append(p.literals, []byte(literal))
		if !opened {
			return p, nil
		}
		name, after, closed := strings.Cut(after, ">")
		switch {
		case !closed:
			return Pattern{}, errors.New("a < has no >")
		case !sqltext.IsName(name):
			return Pattern{}, fmt.Errorf("<%s> is not a column name", name)
		case p.Index(name) >= 0:
			return Pattern{}, fmt.Errorf("<%s> appears twice", name)
		case len(p.names) == MaxPlaceholders:
			return Pattern{}, fmt.Errorf("more than %d placeholders", MaxPlaceholders)
		}
		p.names = append(p.names, name)
		rest = after
	}
}

// Names returns the placeholders in order. The caller must not change them.
func (p *Pattern) Names() []string { return p.names }

// Index returns a placeholder's position, or -1. Like MySQL, it ignores case.
func (p *Pattern) Index(name string) int {
	return slices.IndexFunc(p.names, func(n string) bool { return strings.EqualFold(n, name) })
}

// Wildcard reports whether the pattern ends in *.
func (p *Pattern) Wildcard() bool { return p.wildcard }

// Prefix returns the text that every matching key starts with.
func (p *Pattern) Prefix() []byte { return p.literals[0] }

// After returns the literal that ends placeholder i, which is empty at the end of the key.
func (p *Pattern) After(i int) string { return string(p.literals[i+1]) }

// suffix returns the text that every matching key ends with, after its prefix.
func (p *Pattern) suffix() []byte {
	if p.wildcard || len(p.names) == 0 {
		return nil
	}
	return p.literals[len(p.names)]
}

// cut takes placeholder i and the literal after it from the front of rest.
func (p *Pattern) cut(i int, rest []byte) (value, after []byte, ok bool) {
	literal := p.literals[i+1]
	if len(literal) == 0 {
		return rest, nil, true
	}
	return bytes.Cut(rest, literal)
}

// Split appends the text of each placeholder in key to values, each up to the first appearance of its literal.
// The results alias key.
func (p *Pattern) Split(values [][]byte, key []byte) (_ [][]byte, ok bool) {
	rest, ok := bytes.CutPrefix(key, p.literals[0])
	for i := 0; ok && i < len(p.names); i++ {
		var value []byte
		value, rest, ok = p.cut(i, rest)
		values = append(values, value)
	}
	return values, ok && (p.wildcard || len(rest) == 0)
}

// AppendKey appends the key for the placeholders' values, without what a
// trailing * would match.
func (p *Pattern) AppendKey(dst []byte, values [][]byte) []byte {
	dst = append(dst, p.literals[0]...)
	for i, value := range values {
		dst = append(append(dst, value...), p.literals[i+1]...)
	}
	return dst
}

// HoldsSeparator reports whether a value contains the literal that ends it, or ends in the start of that.
// Its key may then split into other values.
func (p *Pattern) HoldsSeparator(values [][]byte) bool {
	for i, value := range values {
		literal := p.literals[i+1]
		for at := 0; len(literal) > 0; at++ {
			found := bytes.IndexByte(value[at:], literal[0])
			if found < 0 {
				break
			}
			at += found
			if bytes.HasPrefix(value[at:], literal) || bytes.HasPrefix(literal, value[at:]) {
				return true
			}
		}
	}
	return false
}

// Glob returns the pattern with * for each placeholder, and its literals escaped as KEYS would need them.
func (p *Pattern) Glob() string {
	return p.GlobOf(nil, 0)
}
