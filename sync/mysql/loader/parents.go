package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// The binlog does not show the rows that a foreign key's cascade reaches, only their parent. So a policy
// whose key names one row of a table reads that row's parents too, and its copy is dropped by them.

// A parent is the columns of a cascading foreign key.
type parent []*schema.Column

// chooseParents leaves out a foreign key whose cascades give the whole key, and one whose values may equal the parent's in another form.
func (s *selection) chooseParents(table *schema.Table, key []*schema.Column) {
	s.child, s.childKey = table, key
	for _, fk := range table.ForeignKeys {
		var columns parent
		for _, name := range fk.Columns {
			if c, err := table.KeyColumn(name); err == nil && c.Exact() && (c.Kind == schema.Integer || c.Kind == schema.Text || c.Kind == schema.Binary || c.Kind == schema.UUID) {
				columns = append(columns, c)
			}
		}
		// Groups cost every read something, and a parent's key is seldom updated.
		cascades := fk.OnDelete != schema.Restrict
		givesKey := !slices.ContainsFunc(key, func(c *schema.Column) bool { return !slices.Contains(columns, c) })
		if cascades && !givesKey && len(columns) == len(fk.Columns) && len(s.parents) < cache.MaxGroups {
			s.parents = append(s.parents, columns)
		}
	}
}

// chooseQueryParents takes the first table that has any, among those of which a key gives a unique index.
func (p *plan) chooseQueryParents() {
	for _, r := range p.derived {
		var key []*schema.Column
		for i, tie := range r.Ties {
			if tie.Placeholder == i && p.keys[i] != nil && tie.Column.Kind == p.keys[i].Kind && tie.Column.Kind != schema.Timestamp {
				key = append(key, tie.Column)
			}
		}
		covered := func(index []string) bool {
			return !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(namesOf(key), name) })
		}
		if len(p.read.parents) == 0 && len(r.Hops) == 0 && len(key) == len(p.keys) && slices.ContainsFunc(r.Table.Unique, covered) {
			p.read.chooseParents(r.Table, key)
		}
	}
}

// parentSubqueries is parentExpressions for a statement that does not read the table itself. Each takes every placeholder.
func (p *plan) parentSubqueries() (subqueries []string) {
	var conditions []string
	for i, column := range p.read.childKey {
		conditions = append(conditions, sqltext.Quote(column.Name)+" = "+p.keys[i].Placeholder())
	}
	for _, expression := range p.read.parentExpressions() {
		subqueries = append(subqueries, "(SELECT "+expression+" FROM "+schema.QuoteTable(p.read.child.Name)+" WHERE "+strings.Join(conditions, " AND ")+")")
	}
	return subqueries
}

// parentExpressions selects what parentValues reads.
func (s *selection) parentExpressions() (expressions []string) {
	for _, column := range slices.Concat(s.parents...) {
		expressions = append(expressions, column.Select(sqltext.Quote(column.Name)))
	}
	return expressions
}

// parentValues returns a source.Result's Parents.
func (s *selection) parentValues(row [][]byte) (parents [][][]byte) {
	for _, columns := range s.parents {
		values := make([][]byte, len(columns))
		for i, column := range columns {
			if row[i] != nil {
				values[i] = column.AppendResult([]byte{}, row[i])
			}
		}
		parents, row = append(parents, values), row[len(columns):]
	}
	return parents
}

// declareParents gives them to the rule that leads from their child to its key.
func (p *plan) declareParents(context.Context) error {
	s := p.read
	if s == nil || len(s.parents) == 0 {
		return nil
	}
	i := slices.IndexFunc(p.Rules, func(r source.Rule) bool {
		return r.Table == s.child.Name && !r.Lookup && slices.EqualFunc(r.Columns, namesOf(s.childKey), strings.EqualFold)
	})
	for n := 0; i >= 0 && n < len(s.parents); n++ {
		p.Rules[i].Parents = append(p.Rules[i].Parents, namesOf(s.parents[n]))
	}
	return nil
}

func namesOf(columns []*schema.Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}
