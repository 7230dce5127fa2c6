package loader

import (
	"context"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// The binlog does not show the rows that a foreign key's cascade reaches, only their parent. So a policy
// that loads one row of a table reads that row's parents too, and its copy is dropped by them.

// A parent is the columns of a cascading foreign key.
type parent []*schema.Column

// chooseParents leaves out a foreign key whose cascades give the whole key, and one whose values may equal the parent's in another form.
func (p *plan) chooseParents(table *schema.Table) (parents []parent) {
	for _, fk := range table.ForeignKeys {
		var columns parent
		for _, name := range fk.Columns {
			if c, err := table.KeyColumn(name); err == nil && c.Exact() && (c.Kind == schema.Integer || c.Kind == schema.Text || c.Kind == schema.Binary || c.Kind == schema.UUID) {
				columns = append(columns, c)
			}
		}
		// Groups cost every read something, and a parent's key is seldom updated.
		cascades := fk.OnDelete != schema.Restrict
		givesKey := !slices.ContainsFunc(p.keys, func(c *schema.Column) bool { return !slices.Contains(columns, c) })
		if cascades && !givesKey && len(columns) == len(fk.Columns) && len(parents) < cache.MaxGroups {
			parents = append(parents, columns)
		}
	}
	return parents
}

// parentExpressions selects what parentValues reads.
func (s *selection) parentExpressions() (expressions []string) {
	for _, column := range slices.Concat(s.parents...) {
		expressions = append(expressions, column.Select(schema.Quote(column.Name)))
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

// declareParents gives them to the rule of the policy's table, which is the first.
func (p *plan) declareParents(context.Context) error {
	if p.read == nil {
		return nil
	}
	for _, columns := range p.read.parents {
		var names []string
		for _, column := range columns {
			names = append(names, column.Name)
		}
		p.Rules[0].Parents = append(p.Rules[0].Parents, names)
	}
	return nil
}
