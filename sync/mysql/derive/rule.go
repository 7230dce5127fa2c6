package derive

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// A Rule leads from a changed row of a table to keys. A placeholder that it does not give stands for all its values.
// A row with NULL in one of its Columns reaches no key.
type Rule struct {
	Table *schema.Table
	// Reads are the columns that can affect the result, or nil for all.
	Reads []string
	// Ties are the placeholders that the row itself gives.
	Ties []Tie
	// Hops, if there are any, are the joins of a lookup, and Found the placeholders that the last one's table gives.
	Hops  []Hop
	Found []Tie
	Why   string
}

// A Tie says that a column equals a placeholder.
type Tie struct {
	Column      *schema.Column
	Placeholder int
}

// A Hop joins a table to the one before it, or to the changed row.
type Hop struct {
	Table *schema.Table
	On    []Link
}

// A Link is an equality of a Hop.
type Link struct {
	From, To *schema.Column
	// Narrows is false where both equal a placeholder, such as a tenant's, which many rows may share.
	Narrows bool
}

// Columns names those whose values the rule needs: first for the lookup, then for the Ties.
func (r *Rule) Columns() (names []string) {
	if len(r.Hops) > 0 {
		for _, link := range r.Hops[0].On {
			names = append(names, link.From.Name)
		}
	}
	for _, t := range r.Ties {
		names = append(names, t.Column.Name)
	}
	return names
}

// Lookup returns the parts of the lookup's SELECT: what is Found, its FROM clause,
// and the condition for one changed row, whose arguments are the first Columns.
func (r *Rule) Lookup() (found []string, from, condition string) {
	alias := func(hop int) string { return "t" + strconv.Itoa(hop+1) }
	for i, hop := range r.Hops {
		var equalities []string
		for _, link := range hop.On {
			other := link.From.Placeholder()
			if i > 0 {
				other = alias(i-1) + "." + sqltext.Quote(link.From.Name)
			}
			equalities = append(equalities, alias(i)+"."+sqltext.Quote(link.To.Name)+" = "+other)
		}
		if table, on := schema.QuoteTable(hop.Table.Name)+" "+alias(i), strings.Join(equalities, " AND "); i == 0 {
			from, condition = table, on
		} else {
			from += " JOIN " + table + " ON " + on
		}
	}
	for _, t := range r.Found {
		found = append(found, t.Column.Select(alias(len(r.Hops)-1)+"."+sqltext.Quote(t.Column.Name)))
	}
	return found, from, condition
}

// Reads returns some of a table's columns, once each and in its order. The result is not nil.
func Reads(table *schema.Table, names []string) []string {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	reads := []string{}
	for _, c := range table.Columns {
		if wanted[strings.ToLower(c.Name)] {
			reads = append(reads, c.Name)
		}
	}
	return reads
}

// Simplify merges the rules that reach the same keys, and leaves out those that add nothing to another.
func Simplify(rules []Rule) (simple []Rule) {
	for _, r := range rules {
		i := slices.IndexFunc(simple, func(other Rule) bool { return other.reachesAsFarAs(&r) && r.reachesAsFarAs(&other) })
		switch {
		case i < 0:
			simple = append(simple, r)
		case r.Reads == nil || simple[i].Reads == nil:
			simple[i].Reads = nil
		default:
			if len(r.Reads) > len(simple[i].Reads) {
				simple[i].Why = r.Why
			}
			simple[i].Reads = Reads(r.Table, slices.Concat(simple[i].Reads, r.Reads))
		}
	}
	all := slices.Clone(simple)
	return slices.DeleteFunc(simple, func(r Rule) bool {
		return slices.ContainsFunc(all, func(wider Rule) bool {
			return wider.reachesAsFarAs(&r) && !r.reachesAsFarAs(&wider) &&
				(wider.Reads == nil || r.Reads != nil && isSubset(slices.Concat(r.Reads, r.Columns()), wider.Reads))
		})
	})
}

// reachesAsFarAs reports whether a changed row leads to every key by r that it does by other.
func (r *Rule) reachesAsFarAs(other *Rule) bool {
	return r.Table == other.Table && isSubset(r.Ties, other.Ties) && (len(r.Hops) == 0 || slices.Equal(r.Found, other.Found) &&
		slices.EqualFunc(r.Hops, other.Hops, func(a, b Hop) bool { return a.Table == b.Table && slices.Equal(a.On, b.On) }))
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
