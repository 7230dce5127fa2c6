package policy

import "bytes"

// A Spelling is how a column's type writes its values.
type Spelling interface {
	// Accepts reports whether text is some value.
	Accepts(text []byte) bool
	// WouldAcceptIfWider is Accepts for the widest column of the same kind.
	WouldAcceptIfWider(text []byte) bool
	// MayContain is false only for a byte that is in no value of such a column.
	MayContain(b byte) bool
	// Outline is Accepts and WouldAcceptIfWider, as far as a script can follow them.
	Outline() Outline
}

// spellings has one for each placeholder, or nil for one that takes any text.
type spellings [MaxPlaceholders]Spelling

// SetSpellings narrows the policy to the keys whose placeholders are spelled as their columns would,
// where a column is not nil. Until then any text matches.
func (p *Policy) SetSpellings(columns []Spelling) {
	var s spellings
	copy(s[:], columns)
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	p.spellings.Store(&s)
	p.findHidden()
	for _, earlier := range p.wider {
		earlier.findHidden()
	}
}

// Values returns the text of each placeholder in a key that the policy covers, in the first way to split it.
func (p *Policy) Values(key []byte) [][]byte {
	if splits := p.Pattern.Splits(key, p.spellings.Load()[:]); splits.Next() {
		return splits.Values(nil)
	}
	return nil
}

// Covers reports whether key fits the pattern, with every placeholder spelled
// as its column's type spells it.
func (p *Policy) Covers(key []byte) bool {
	rest, ok := bytes.CutPrefix(key, p.Pattern.Prefix())
	return ok && p.fit(rest) == covered
}

// A fit is how well a key suits a policy.
type fit uint8

const (
	uncovered fit = iota
	coveredIfWider
	covered
)

// fit takes what follows the pattern's prefix in a key.
func (p *Policy) fit(rest []byte) fit {
	result := p.fitAtFirstSeparators(rest)
	if result == covered || len(p.Pattern.names) == 0 || len(p.Pattern.literals[1]) == 0 {
		return result
	}
	return p.fitAtAnySeparators(rest)
}

func (p *Policy) fitAtAnySeparators(rest []byte) fit {
	splits := Splits{pattern: &p.Pattern, columns: p.spellings.Load()[:], rest: rest, ifWider: true}
	exact := splits
	exact.ifWider = false
	switch {
	case !splits.Next() && !splits.GaveUp():
		return uncovered
	case exact.Next() || exact.GaveUp():
		return covered
	}
	return coveredIfWider
}

// fitAtFirstSeparators ends each value where its literal first appears, which is right for nearly every key.
func (p *Policy) fitAtFirstSeparators(rest []byte) fit {
	result, columns := covered, p.spellings.Load()
	for i := range p.Pattern.names {
		value, after, ok := p.Pattern.cut(i, rest)
		rest = after
		switch {
		case !ok:
			return uncovered
		case columns[i] == nil || columns[i].Accepts(value):
		case columns[i].WouldAcceptIfWider(value):
			result = coveredIfWider
		default:
			return uncovered
		}
	}
	if len(rest) > 0 && !p.Pattern.wildcard {
		return uncovered
	}
	return result
}
