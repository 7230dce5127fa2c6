package loader

import (
	"slices"

	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// hides reports whether a column that the policy does not name is left out. Whoever asks for a key knows its columns already.
func (p *plan) hides(table *schema.Table, column *schema.Column) bool {
	return table.LooksSecret(column) && (!slices.Contains(p.keys, column) || len(p.policy.Sources) == 0 && p.findsWithout(table, column))
}

// findsWithout reports whether the query may find a row whose column is not what the key holds, as under an OR.
func (p *plan) findsWithout(table *schema.Table, column *schema.Column) bool {
	return slices.ContainsFunc(p.derived, func(r derive.Rule) bool {
		return r.Table == table && !slices.ContainsFunc(r.Ties, func(t derive.Tie) bool { return t.Column == column })
	})
}

// hideUnnamed marks the fields that look secret, and that only a * in the policy's query has selected.
func (p *plan) hideUnnamed(fields []field) {
	query := p.policy.Query
	if query == nil || !query.Star || len(fields) == 1 {
		return
	}
	for i := range fields {
		name := string(fields[i].name)
		fields[i].hidden = !query.Selects(name) && slices.ContainsFunc(p.tables, func(t *schema.Table) bool {
			column, err := t.Column(name)
			return err == nil && p.hides(t, column)
		})
	}
}
