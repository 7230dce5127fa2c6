package derive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// from reads a part of a FROM clause. lateral is s with the tables that come before it.
func (b *builder) from(node ast.ResultSetNode, s, lateral *scope) relation {
	switch n := node.(type) {
	case *ast.Join:
		if n.Right == nil {
			return b.from(n.Left, s, lateral)
		}
		return b.join(n, s, lateral)
	case *ast.TableSource:
		var r relation
		t := namedTable{alias: n.AsName.O}
		if name, ok := n.Source.(*ast.TableName); ok {
			t.alias, t.database = cmp.Or(t.alias, name.Name.O), cmp.Or(name.Schema.O, s.database)
			r = b.named(name, t.alias, s)
		} else if n.Lateral {
			r = b.query(n.Source, lateral)
		} else {
			r = b.query(n.Source, s)
		}
		t.columns = b.renamed(r.columns, originals(n.ColumnNames))
		return relation{columns: t.columns, tables: []namedTable{t}, holds: r.holds}
	}
	b.unsupported("its FROM clause has an unknown form")
	return relation{}
}

func originals(names []ast.CIStr) (list []string) {
	for _, name := range names {
		list = append(list, name.O)
	}
	return list
}

func (b *builder) renamed(columns []column, names []string) []column {
	if len(names) == 0 {
		return columns
	}
	if len(names) != len(columns) {
		b.unsupported("a list of %d names stands for %d columns", len(names), len(columns))
		return nil
	}
	columns = slices.Clone(columns)
	for i, name := range names {
		columns[i].name = name
	}
	return columns
}

// named reads a common table expression, a view or a table.
func (b *builder) named(name *ast.TableName, alias string, s *scope) relation {
	if c := b.findCTE(name, s); c != nil {
		return b.expand(c)
	}
	if b.err != nil {
		return relation{}
	}
	table, definition, err := b.catalog.Table(source.TableName{Database: cmp.Or(name.Schema.O, s.database), Table: name.Name.O})
	switch {
	case err != nil:
		b.fail(err)
	case table == nil || len(table.Columns) == 0:
		b.unsupported("%s is not a table that can be followed", name.Name.O)
	case table.View:
		return b.view(table, definition)
	case len(b.occurrences) == maxOccurrences:
		b.unsupported("it reads more than %d tables", maxOccurrences)
	case b.spend(len(table.Columns)):
		// Which partition holds a row, and which version of it is current, goes by columns that the query need not name.
		o := &occurrence{table: table, alias: alias, readsAll: len(name.PartitionNames) > 0 || table.Versioned}
		for _, c := range table.Columns {
			v := b.newVariable(c)
			v.of = o
			o.columns = append(o.columns, column{value{variable: v, notNull: !c.Nullable, reading: &reading{}}, c.Name, c.Invisible})
		}
		b.occurrences = append(b.occurrences, o)
		return relation{columns: o.columns}
	}
	return relation{}
}

func (b *builder) view(view *schema.Table, definition string) relation {
	var names []string
	for _, c := range view.Columns {
		names = append(names, c.Name)
	}
	if definition == "" { // its tables are the policy's to declare
		return relation{columns: b.renamed(make([]column, len(names)), names)}
	}
	statement, err := b.parse(definition, "") // the server prints it alike in every mode
	if err != nil {
		b.unsupported("in the view %s, %v", view.Name, err)
		return relation{}
	}
	r := b.query(statement, &scope{database: view.Name.Database})
	r.columns = b.renamed(r.columns, names)
	return r
}

func (b *builder) join(n *ast.Join, s, lateral *scope) relation {
	if mayBeRegrouped(n) {
		b.unsupported("the parser and the server may group its joins differently")
	}
	start := b.here()
	var left, right relation
	b.aside(n.Tp == ast.RightJoin, func() { left = b.from(n.Left, s, lateral) })
	beside := s.inner()
	beside.from = left
	if lateral != s {
		beside.from = sideBySide(lateral.from, left)
	}
	leftSpan := b.since(start)
	b.aside(n.Tp == ast.LeftJoin, func() { right = b.from(n.Right, s, beside) })
	rightSpan := b.since(leftSpan.to)
	if !b.spend(len(left.columns) + len(right.columns)) {
		return relation{}
	}

	var on *formula
	outer := n.Tp == ast.LeftJoin || n.Tp == ast.RightJoin
	if n.On != nil {
		both := s.inner()
		both.from = sideBySide(left, right)
		b.aside(outer, func() { on = b.condition(n.On.Expr, both) })
	}
	onSpan := b.since(rightSpan.to)
	switch n.Tp {
	case ast.LeftJoin:
		right = nullable(right)
	case ast.RightJoin:
		left = nullable(left)
	default:
	}
	r := sideBySide(left, right)
	if n.Tp == ast.RightJoin {
		left, right, leftSpan, rightSpan = right, left, rightSpan, leftSpan
	}
	if n.NaturalJoin || n.Using != nil {
		r.columns, on = b.using(n, left.columns, right.columns)
	}

	matched := and(right.holds, on)
	if outer {
		matched = within(ifPresent, rightSpan, matched)
	}
	b.restrict(leftSpan, matched)
	// A row that an outer join fills with NULL comes and goes only with rows that meet its condition.
	b.restrict(rightSpan, left.holds, on)
	b.restrict(onSpan, left.holds, right.holds, on)
	r.holds = and(left.holds, matched)
	return r
}

// mayBeRegrouped finds what the parser makes of `a JOIN (b NATURAL JOIN c) JOIN d ON ...`. It moves a into the
// parentheses, where the condition would see its columns.
func mayBeRegrouped(n *ast.Join) bool {
	if !n.ExplicitParens {
		return false
	}
	for conditional := false; ; {
		isCross := n.On == nil && n.Using == nil && !n.NaturalJoin
		left, ok := n.Left.(*ast.Join)
		if !ok || left.Right == nil {
			return conditional && isCross && !n.ExplicitParens
		}
		n, conditional = left, conditional || !isCross
	}
}

func sideBySide(left, right relation) relation {
	return relation{columns: slices.Concat(left.columns, right.columns), tables: slices.Concat(left.tables, right.tables)}
}

func nullable(r relation) relation {
	withNulls := func(columns []column) []column {
		columns = slices.Clone(columns)
		for i := range columns {
			columns[i].notNull = false
		}
		return columns
	}
	r.columns, r.tables = withNulls(r.columns), slices.Clone(r.tables)
	for i := range r.tables {
		r.tables[i].columns = withNulls(r.tables[i].columns)
	}
	return r
}

// using returns the columns and the condition of a join by names. The common columns come first, and are those of first.
func (b *builder) using(n *ast.Join, first, second []column) ([]column, *formula) {
	var common, rest []column
	var equalities []*formula
	second = slices.Clone(second)
	for _, c := range first {
		i := indexOf(second, c.name)
		if !b.spend(len(second)/64) || i < 0 ||
			!n.NaturalJoin && !slices.ContainsFunc(n.Using, func(name *ast.ColumnName) bool { return strings.EqualFold(name.Name.O, c.name) }) {
			rest = append(rest, c)
			continue
		}
		if c.invisible || second[i].invisible || c.name == "" {
			b.unsupported("it joins by the name of an invisible or unnamed column")
		}
		c.reading.mark()
		second[i].reading.mark()
		common, equalities = append(common, c), append(equalities, b.equal(c.variable, second[i].variable))
		second = slices.Delete(second, i, i+1)
	}
	if !n.NaturalJoin && len(common) != len(n.Using) {
		b.unsupported("a column of USING cannot be placed")
	}
	return slices.Concat(common, rest, second), and(equalities...)
}
