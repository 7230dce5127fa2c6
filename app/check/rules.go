package check

import (
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// checkRules says what a change to each table drops and why, and warns where that costs more than it need.
func (r *Report) checkRules(p *policy.Policy, plan *source.Plan) {
	effects := invalidate.Effects(plan, &p.Pattern)
	if len(effects) == 0 {
		return
	}
	listing := finding{severity: passed, text: fmt.Sprintf("policy %q: a change to", p.Name())}
	for _, e := range effects {
		listing.details = append(listing.details, e.Table.String()+describeReads(e.Reads)+" drops "+e.Drops+": "+e.Why)
		if e.Query != "" {
			listing.details = append(listing.details, "  lookup: "+e.Query)
		}
	}
	r.findings = append(r.findings, listing)

	warned := map[string]bool{}
	warnOnce := func(how remedy, text string) {
		if !warned[text] {
			warned[text] = true
			r.add(warning, how, "policy %q: %s", p.Name(), text)
		}
	}
	for i, e := range effects {
		asked := i < len(p.Sources) && len(p.Sources[i].Columns) == 0
		if len(e.Placeholders) == 0 && len(p.Pattern.Names()) > 0 && !asked {
			warnOnce(remedy{}, "a change to "+e.Table.String()+" drops all its keys: "+e.Why)
		}
		if e.Index != "" {
			warnOnce(statements(e.Index+";"), "no index serves the lookup for a change to "+e.Table.String()+", so each one scans a table")
		}
	}
	if plan.Derived && len(p.Config.InvalidateOn) > 0 {
		warnOnce(remedy{fix: []string{"remove invalidate_on"}}, "the query shows what each change drops, so invalidate_on can only drop more")
	}
}

func describeReads(columns []string) string {
	switch {
	case columns == nil:
		return ""
	case len(columns) == 0:
		return " (inserts and deletes)"
	}
	return " (" + strings.Join(columns, ", ") + ")"
}
