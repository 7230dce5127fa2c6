package policy

import "bytes"

// A Spelling reports whether text is how a column's type writes some value.
type Spelling func(text []byte) bool

// spellings has one of each kind for each placeholder.
type spellings struct{ own, wider []Spelling }

// SetSpellings narrows the policy to the keys whose placeholders pass own. Until the columns' types are
// known, any text matches. Wider says what the columns could hold if they were widened.
func (p *Policy) SetSpellings(own, wider []Spelling) { p.spellings.Store(&spellings{own, wider}) }

func (p *Policy) ownSpellings() []Spelling {
	if s := p.spellings.Load(); s != nil {
		return s.own
	}
	return nil
}

// Covers reports whether key fits the pattern, with every placeholder spelled
// as its column's type spells it.
func (p *Policy) Covers(key []byte) bool { return p.Pattern.fits(key, p.ownSpellings()) }

func (p *Policy) wouldCoverIfWider(key []byte) bool {
	s := p.spellings.Load()
	return s != nil && p.Pattern.fits(key, s.wider)
}

func (p *Pattern) fits(key []byte, spellings []Spelling) bool {
	rest, ok := bytes.CutPrefix(key, p.Prefix())
	for i := 0; ok && i < len(p.names); i++ {
		var value []byte
		value, rest, ok = p.cut(i, rest)
		ok = ok && (spellings == nil || spellings[i](value))
	}
	return ok && (p.wildcard || len(rest) == 0)
}

// LeavesOpen reports whether some text between a prefix and a suffix makes a key of the policy, where
// neither holds only a part of a placeholder's value.
func (p *Policy) LeavesOpen(prefix, suffix []byte) bool {
	pattern, spellings := &p.Pattern, p.ownSpellings()
	if !pattern.wildcard && !bytes.HasSuffix(pattern.literals[len(pattern.names)], suffix) {
		return false
	}
	if bytes.HasPrefix(pattern.Prefix(), prefix) {
		return true
	}
	rest, ok := bytes.CutPrefix(prefix, pattern.Prefix())
	for i := 0; ok && len(rest) > 0 && i < len(pattern.names); i++ {
		var value []byte
		value, rest, ok = pattern.cut(i, rest)
		ok = ok && (spellings == nil || spellings[i](value))
	}
	return ok && (pattern.wildcard || len(rest) == 0)
}
