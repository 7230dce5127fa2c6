package derive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// maxHops is the most tables in a lookup.
const maxHops = 8

// ties returns the placeholders that an occurrence's own columns give.
func (a *alternative) ties(o *occurrence) (ties []Tie) {
	for i, placeholder := range a.variables[:len(a.names)] {
		class := a.of(placeholder)
		if class == nil {
			continue
		}
		a.steps += len(o.columns)
		if at := slices.IndexFunc(o.columns, func(c column) bool { return a.of(c.variable) == class && Spells(c.variable.column, placeholder.column) }); at >= 0 {
			ties = append(ties, Tie{o.table.Columns[at], i})
		}
	}
	return ties
}

// hop returns how the rows of one occurrence are found from a row of another. Sharing only placeholders is no join.
func (a *alternative) hop(from, to *occurrence) (h Hop, joined bool) {
	h.Table = to.table
	a.steps += len(from.columns) + len(to.columns)
	known := map[*variable]*schema.Column{}
	for _, c := range slices.Backward(from.columns) {
		known[a.of(c.variable)] = c.variable.column
	}
	for _, c := range to.columns {
		if class := a.of(c.variable); class != nil && known[class] != nil {
			narrows := !slices.ContainsFunc(a.variables[:len(a.names)], func(placeholder *variable) bool { return a.of(placeholder) == class })
			h.On, joined = append(h.On, Link{known[class], c.variable.column, narrows}), joined || narrows
		}
	}
	return h, joined
}

// paths returns a shortest path of joins from the changed occurrence to each that it is joined to, and first to itself.
func (a *alternative) paths() [][]*occurrence {
	paths, seen := [][]*occurrence{{a.changed}}, map[*occurrence]bool{a.changed: true}
	for i := 0; i < len(paths) && len(paths[i]) <= maxHops && a.steps <= maxSolvingSteps; i++ {
		for _, o := range a.occurrences {
			if seen[o] {
				continue
			}
			if _, joined := a.hop(paths[i][len(paths[i])-1], o); joined {
				paths, seen[o] = append(paths, append(slices.Clone(paths[i]), o)), true
			}
		}
	}
	return paths
}

// best picks the path whose end gives the most placeholders. Where two ends give different ones, both lead
// to the same end, which is one that the key finds by its primary key, or else the first in the query.
func (a *alternative) best(paths [][]*occurrence) []*occurrence {
	best, have := paths[0], a.ties(a.changed)
	for _, path := range paths[1:] {
		end, bestEnd := path[len(path)-1], best[len(best)-1]
		ties := a.ties(end)
		if len(without(ties, have)) == 0 {
			continue
		}
		better := cmp.Or(cmp.Compare(len(ties), len(have)), cmp.Compare(uniqueness(end, ties), uniqueness(bestEnd, have)),
			cmp.Compare(bestEnd.columns[0].variable.id, end.columns[0].variable.id))
		if better > 0 {
			best, have = path, ties
		}
	}
	return best
}

func uniqueness(o *occurrence, ties []Tie) int {
	if o.isUniqueBy(func(c column) bool {
		return slices.ContainsFunc(ties, func(t Tie) bool { return t.Column == c.variable.column })
	}) {
		return 1
	}
	return 0
}

// without returns the ties of the placeholders that others lack.
func without(ties, others []Tie) []Tie {
	return slices.DeleteFunc(slices.Clone(ties), func(t Tie) bool {
		return slices.ContainsFunc(others, func(other Tie) bool { return other.Placeholder == t.Placeholder })
	})
}

// appendRules appends the rule for a path, and one for each table that its lookup reads. The lookup runs after
// the change, and misses a key if a row on the path has changed since. Of such rows the last one's rule finds it.
func (a *alternative) appendRules(rules []Rule, path []*occurrence) []Rule {
	rules = append(rules, a.rule(path))
	for i := 1; i < len(path); i++ {
		rule := a.rule(path[i:])
		arrival, _ := a.hop(path[i-1], path[i])
		names := rule.Columns()
		for _, link := range arrival.On {
			names = append(names, link.To.Name)
		}
		rule.Reads = Reads(rule.Table, names)
		rules = append(rules, rule)
	}
	return rules
}

func (a *alternative) rule(path []*occurrence) Rule {
	o := path[0]
	r := Rule{Table: o.table, Reads: o.reads(), Ties: a.ties(o)}
	var joined []string
	for i := 1; i < len(path); i++ {
		hop, _ := a.hop(path[i-1], path[i])
		r.Hops, joined = append(r.Hops, hop), append(joined, hop.Table.Name.Table)
	}
	var reasons []string
	if len(path) > 1 {
		r.Found = a.ties(path[len(path)-1])
		r.Ties = without(r.Ties, r.Found)
		reasons = append(reasons, "it is joined to "+strings.Join(joined, ", and that to ")+", whose "+a.describe(r.Found))
	}
	if len(r.Ties) > 0 {
		reasons = append(reasons, "its "+a.describe(r.Ties))
	}
	switch {
	case len(reasons) > 0:
	case len(a.names) == 0:
		reasons = []string{"the key has no placeholder"}
	default:
		reasons = []string{cmp.Or(o.mismatch, "no equality that always holds leads from it to a placeholder")}
	}
	r.Why = o.introduce(strings.Join(reasons, ", and "))
	return r
}

func (a *alternative) describe(ties []Tie) string {
	var parts []string
	for _, t := range ties {
		parts = append(parts, t.Column.Name+" = <"+a.names[t.Placeholder]+">")
	}
	return strings.Join(parts, " and ")
}

func (o *occurrence) introduce(reason string) string {
	if o.alias == o.table.Name.Table {
		return reason
	}
	return "as " + o.alias + ", " + reason
}

func (o *occurrence) reads() []string {
	if o.readsAll {
		return nil
	}
	var names []string
	for _, c := range o.columns {
		if c.reading.marked {
			names = append(names, c.name)
		}
	}
	return Reads(o.table, names)
}
