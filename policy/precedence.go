package policy

import (
	"bytes"
	"slices"
)

// The first policy that covers a key takes it, but for one that would leave a later policy no key at all:
// u:<name> leaves u:ann:orders to u:<name>:orders.

// anyText gives every placeholder any text.
var anyText spellings

// noteOverlaps compares a new policy with the earlier ones.
func (s *Set) noteOverlaps(p *Policy) {
	for _, earlier := range s.policies {
		if earlier.DB == p.DB && bytes.HasPrefix(p.Pattern.Prefix(), earlier.Pattern.Prefix()) &&
			includes(earlier.Pattern.parts(&anyText), p.Pattern.parts(&anyText)) {
			earlier.narrower, p.wider = append(earlier.narrower, p), append(p.wider, earlier)
		}
	}
}

// findHidden brings Hidden up to date with the columns' types. The set is locked.
func (p *Policy) findHidden() {
	var hidden []*Policy
	for _, later := range p.narrower {
		own, other := p.Pattern.parts(p.spellings.Load()), later.Pattern.parts(later.spellings.Load())
		if includes(own, other) && (!includes(other, own) || p.Pattern.wildcard && !later.Pattern.wildcard) {
			hidden = append(hidden, later)
		}
	}
	p.hidden.Store(&hidden)
}

// Hidden returns the later policies whose keys all fit this one too. They keep their keys.
func (p *Policy) Hidden() []*Policy {
	if hidden := p.hidden.Load(); hidden != nil {
		return *hidden
	}
	return nil
}

// Narrower returns what Hidden would if every placeholder took any text. Those policies keep the keys that
// fit this one only with a separator inside a value.
func (p *Policy) Narrower() []*Policy { return p.narrower }

// yields reports whether a key that the policy covers belongs to a later one.
func (p *Policy) yields(key []byte) bool {
	if len(p.narrower) == 0 {
		return false
	}
	later := p.Hidden()
	if p.fitAtFirstSeparators(key[len(p.Pattern.Prefix()):]) != covered {
		later = p.narrower
	}
	return slices.ContainsFunc(later, func(other *Policy) bool { return other.Covers(key) })
}

// Lookalikes returns the earlier policies whose patterns differ only in the placeholders' names.
func (p *Policy) Lookalikes() []*Policy {
	return slices.DeleteFunc(slices.Clone(p.wider), func(earlier *Policy) bool {
		return earlier.Pattern.wildcard != p.Pattern.wildcard || !slices.EqualFunc(earlier.Pattern.literals, p.Pattern.literals, bytes.Equal)
	})
}

// SpelledAlike reports whether two lists of columns take the same keys, widths aside. A nil column takes any text.
func SpelledAlike(a, b []Spelling) bool {
	return slices.EqualFunc(a, b, func(a, b Spelling) bool { return placeholderOf(a).sameKind(placeholderOf(b)) })
}

// A part of a pattern is a placeholder, the trailing *, or one byte of a literal.
type part struct {
	varies  bool
	literal byte
	column  Spelling // nil for one that takes any text, however long
}

func placeholderOf(column Spelling) part {
	if column != nil {
		if o := column.Outline(); o.Shape == "" && o.Min == "" && o.Labels == nil && o.MinBytes == 0 {
			column = nil
		}
	}
	return part{varies: true, column: column}
}

func (a part) sameKind(b part) bool {
	if a.column == nil || b.column == nil {
		return a.varies == b.varies && a.column == b.column
	}
	x, y := a.column.Outline(), b.column.Outline()
	return x.Shape == y.Shape && (x.Min == "") == (y.Min == "") && x.MinBytes == y.MinBytes && slices.Equal(x.Labels, y.Labels)
}

func (p *Pattern) parts(columns *spellings) (parts []part) {
	for i, literal := range p.literals {
		if i > 0 {
			parts = append(parts, placeholderOf(columns[i-1]))
		}
		for _, b := range literal {
			parts = append(parts, part{literal: b})
		}
	}
	if p.wildcard {
		parts = append(parts, part{varies: true})
	}
	return parts
}

// includes reports whether every key of one pattern fits another.
func includes(outer, inner []part) bool {
	reached := make([]bool, len(inner)+1) // the outer parts so far stand for so many inner ones
	reached[0] = true
	for _, o := range outer {
		next := make([]bool, len(reached))
		for from := range reached {
			switch {
			case o.varies && o.column == nil:
				next[from] = reached[from] || from > 0 && next[from-1]
			case !reached[from] || from == len(inner):
			case !o.varies:
				next[from+1] = !inner[from].varies && inner[from].literal == o.literal
			case inner[from].varies:
				next[from+1] = next[from+1] || o.sameKind(inner[from])
			default:
				var text []byte
				for to := from; to < len(inner) && !inner[to].varies; to++ {
					text = append(text, inner[to].literal)
					next[to+1] = next[to+1] || o.column.Accepts(text)
				}
			}
		}
		reached = next
	}
	return reached[len(inner)]
}
