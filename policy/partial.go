package policy

import "slices"

// SetPartialSpellings is SetSpellings for a policy whose tables could not all be read. A placeholder without
// a type takes any text, so `item:<id>` would take every key of a later `item:<id>:reviews`. It leaves those.
func (p *Policy) SetPartialSpellings(columns []Spelling) {
	var narrower []*Policy
	for _, later := range p.set.policies[p.Index+1:] {
		if _, hidden := p.Pattern.Split(nil, []byte(later.Name())); hidden && later.DB == p.DB && slices.Contains(columns, nil) {
			narrower = append(narrower, later)
		}
	}
	p.yieldsTo.Store(&narrower)
	p.storeSpellings(columns)
}

func (p *Policy) yields(key []byte) bool {
	narrower := p.yieldsTo.Load()
	return narrower != nil && slices.ContainsFunc(*narrower, func(later *Policy) bool { return later.Covers(key) })
}
