package loader

import (
	"context"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// writtenRules makes a rule of each of the policy's sources, in their order.
func (p *plan) writtenRules(context.Context) error {
	for s, src := range p.policy.Sources {
		rule := source.Rule{Table: p.tables[s].Name, Why: "the policy says so"}
		if !p.coarse[s] && len(src.Columns) > 0 {
			rule.Columns, rule.Lookup = src.Columns, src.Lookup != nil
			for i := range p.keys {
				rule.Placeholders = append(rule.Placeholders, i)
			}
		}
		if rule.Lookup {
			rule.Query = "SELECT " + p.lookups[s].text
		}
		p.Rules, p.Indirect = append(p.Rules, rule), p.Indirect || len(src.Via) > 0
	}
	p.ChainedLookups = p.policy.ChainedLookups()
	return nil
}
