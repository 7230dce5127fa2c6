package derive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Window describes a query that selects a run of one table's rows.
type Window struct {
	source.Window
	// Field is the place of the Column in the result.
	Field int
	// Count is the most rows, unless CountFrom is the placeholder that gives that, and not -1.
	Count     uint64
	CountFrom int
}

// window returns nil unless each row of the result is made from one row of the table, and from nothing else.
func (b *builder) window(statement ast.Node, database string, rules []Rule) *Window {
	n, ok := statement.(*ast.SelectStmt)
	if !ok || n.Limit == nil || n.OrderBy == nil || n.With != nil || n.GroupBy != nil || n.Having != nil || n.Distinct ||
		len(rules) != 1 || len(rules[0].Ties) == 0 || len(rules[0].Hops) > 0 {
		return nil
	}
	table := rules[0].Table
	if len(b.occurrences) > 1 || b.partitioned || mayLackRows(n) || table.Versioned || b.onlyTable(n.From, database) != table {
		return nil
	}
	first := n.OrderBy.Items[0]
	field, column := sortedField(first.Expr, n.Fields.Fields, table)
	if column == nil || column.Expression != "" || !slices.Contains([]schema.Kind{schema.Integer, schema.Decimal, schema.Date, schema.DateTime}, column.Kind) {
		return nil
	}
	w := &Window{Field: field, CountFrom: -1}
	w.Window = source.Window{Column: column.Name, Descending: first.Desc, Unfiltered: testsOnly(n.Where, &rules[0])}
	switch count := n.Limit.Count.(type) {
	case *driver.ParamMarkerExpr:
		w.CountFrom, ok = b.placeholderAt[count.Offset]
	case ast.ValueExpr:
		w.Count, ok = count.GetValue().(uint64)
	default:
		ok = false
	}
	if !ok {
		return nil
	}
	return w
}

// onlyTable returns the table or view that is all of a FROM clause, or nil.
func (b *builder) onlyTable(from *ast.TableRefsClause, database string) *schema.Table {
	if from == nil || from.TableRefs.Right != nil {
		return nil
	}
	if item, ok := from.TableRefs.Left.(*ast.TableSource); ok {
		if name, ok := item.Source.(*ast.TableName); ok && len(name.PartitionNames) == 0 {
			table, _, _ := b.catalog.Table(source.TableName{Database: cmp.Or(name.Schema.O, database), Table: name.Name.O})
			return table
		}
	}
	return nil
}

// columnIn returns the column that is all of an expression, or nil.
func columnIn(e ast.ExprNode, table *schema.Table) (column *schema.Column) {
	if name, ok := e.(*ast.ColumnNameExpr); ok {
		column, _ = table.Column(name.Name.Name.O)
	}
	return column
}

// sortedField finds the column of an ORDER BY item in the select list, whose names come before the table's.
func sortedField(item ast.ExprNode, fields []*ast.SelectField, table *schema.Table) (at int, sorted *schema.Column) {
	name, ok := item.(*ast.ColumnNameExpr)
	if !ok {
		return 0, nil
	}
	var selected, named []*schema.Column
	add := func(as string, c *schema.Column) {
		if selected = append(selected, c); name.Name.Table.O == "" && strings.EqualFold(as, name.Name.Name.O) {
			named = append(named, c)
		}
	}
	for _, f := range fields {
		if f.WildCard == nil {
			add(nameOf(f), columnIn(f.Expr, table))
			continue
		}
		for _, c := range table.Columns {
			if !c.Invisible {
				add(c.Name, c)
			}
		}
	}
	sorted = append(named, columnIn(item, table))[0]
	if at = slices.Index(selected, sorted); at < 0 || len(slices.Compact(named)) > 1 {
		return 0, nil
	}
	return at, sorted
}

// testsOnly reports whether a condition only compares the columns of a rule's Ties with placeholders.
func testsOnly(condition ast.ExprNode, r *Rule) bool {
	n, ok := bare(condition).(*ast.BinaryOperationExpr)
	switch {
	case ok && n.Op == opcode.LogicAnd:
		return testsOnly(n.L, r) && testsOnly(n.R, r)
	case !ok || n.Op != opcode.EQ:
		return false
	}
	return !slices.ContainsFunc([]ast.ExprNode{n.L, n.R}, func(side ast.ExprNode) bool {
		_, isMarker := side.(*driver.ParamMarkerExpr)
		return !isMarker && !slices.ContainsFunc(r.Ties, func(t Tie) bool { return t.Column == columnIn(side, r.Table) })
	})
}
