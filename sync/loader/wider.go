package loader

import "github.com/tiercel-cache/tiercel/policy"

// WiderSpellings is Spellings for the widest columns of the same kinds.
func (p *Plan) WiderSpellings() []policy.Spelling {
	spellings := p.Spellings()
	for i, column := range p.keys {
		if column != nil {
			spellings[i] = column.WouldAcceptIfWider
		}
	}
	return spellings
}
