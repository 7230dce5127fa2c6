package policy

import "fmt"

// CheckVolatile takes what sqltext.Volatile has found in some SQL that the policy depends on. No
// change of a row renews such a result, so its author must say how long it may be kept.
func (p *Policy) CheckVolatile(found, where string) error {
	if found == "" || p.Config.TTL != nil {
		return nil
	}
	return fmt.Errorf("%s uses %s, which changes while no row does; set ttl to how long its result may be served", where, found)
}

func (p *Policy) checkVolatileQueries() error {
	if p.Query != nil {
		if err := p.CheckVolatile(p.Query.Volatile, "the query"); err != nil {
			return fmt.Errorf("query: %w", err)
		}
	}
	for _, source := range p.Sources {
		if source.Lookup == nil {
			continue
		}
		if err := p.CheckVolatile(source.Lookup.Volatile, "the keys query of "+source.Table); err != nil {
			return fmt.Errorf("invalidate_on: %w", err)
		}
	}
	return nil
}
