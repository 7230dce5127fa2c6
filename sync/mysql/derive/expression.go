package derive

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// bare removes parentheses.
func bare(e ast.ExprNode) ast.ExprNode {
	for {
		p, ok := e.(*ast.ParenthesesExpr)
		if !ok {
			return e
		}
		e = p.Expr
	}
}

// operands returns the items of a row, or else the expression itself.
func operands(e ast.ExprNode) []ast.ExprNode {
	if row, ok := bare(e).(*ast.RowExpr); ok {
		return row.Values
	}
	return []ast.ExprNode{e}
}

// condition reads an expression of which only truth matters, and returns what then holds.
func (b *builder) condition(e ast.ExprNode, s *scope) *formula {
	if e == nil || !b.spend(1) {
		return nil
	}
	switch n := bare(e).(type) {
	case *ast.BinaryOperationExpr:
		switch n.Op {
		case opcode.LogicAnd:
			return and(b.condition(n.L, s), b.condition(n.R, s))
		case opcode.LogicOr:
			b.branches++
			defer func() { b.branches-- }()
			return or(b.condition(n.L, s), b.condition(n.R, s))
		case opcode.EQ, opcode.NullEQ:
			return b.equality(n, s)
		default:
		}
	case *ast.PatternInExpr:
		if n.Not {
			break
		}
		if n.Sel != nil {
			return b.in(n.Expr, n.Sel, true, s)
		}
		return b.inList(n, s)
	case *ast.CompareSubqueryExpr:
		if n.Op == opcode.EQ && !n.All {
			return b.in(n.L, n.R, true, s)
		}
	case *ast.ExistsSubqueryExpr:
		if !n.Not {
			start := b.here()
			holds := b.query(n.Sel, s).holds
			return within(witness, b.since(start), holds)
		}
	}
	b.walk(e, s).mark()
	return nil
}

func (b *builder) inList(n *ast.PatternInExpr, s *scope) *formula {
	left := b.values(n.Expr, s)
	if v := left[0].variable; len(n.List) > 1 && v != nil && b.isPlaceholder(v) {
		b.branches++
		defer func() { b.branches-- }()
	}
	var choices []*formula
	for _, item := range n.List {
		b.aside(len(n.List) > 1, func() { b.noteComparison(n.Expr, item, true, s) })
		choices = append(choices, b.pairs(left, b.values(item, s)))
	}
	return or(choices...)
}

// aside calls read, for a part of the query that may be one of its asides.
func (b *builder) aside(is bool, read func()) {
	if is {
		b.asides++
		defer func() { b.asides-- }()
	}
	read()
}

func (b *builder) equality(n *ast.BinaryOperationExpr, s *scope) *formula {
	left, right := n.L, n.R
	if _, ok := bare(left).(*ast.SubqueryExpr); ok {
		left, right = right, left
	}
	b.noteComparison(left, right, true, s)
	values := b.values(left, s)
	if subquery, ok := bare(right).(*ast.SubqueryExpr); ok && n.Op == opcode.EQ {
		// Unlike under IN, any row of the subquery matters, since a second one is an error.
		start := b.here()
		r := b.query(subquery, s)
		readAll(r.columns)
		return within(witness, b.since(start), and(r.holds, b.pairs(values, valuesOf(r.columns))))
	}
	others := b.values(right, s)
	if n.Op == opcode.NullEQ && !neverBothNull(values, others) {
		return nil
	}
	return b.pairs(values, others)
}

// in reads `left IN (subquery)`. Unless only its truth matters, a NULL on either side bears on every row of the other.
func (b *builder) in(left, subquery ast.ExprNode, onlyTruth bool, s *scope) *formula {
	values, start := b.values(left, s), b.here()
	r := b.query(subquery, s)
	readAll(r.columns)
	selected := valuesOf(r.columns)
	for i := range min(len(values), len(selected)) {
		b.noteUse(values[i].variable, use{compared: selected[i].variable, equal: true})
	}
	equalities := b.pairs(values, selected)
	if onlyTruth || !slices.ContainsFunc(slices.Concat(values, selected), func(v value) bool { return !v.notNull }) {
		b.restrict(b.since(start), equalities)
	}
	return within(witness, b.since(start), and(r.holds, equalities))
}

func valuesOf(columns []column) (values []value) {
	for _, c := range columns {
		values = append(values, c.value)
	}
	return values
}

func neverBothNull(left, right []value) bool {
	for i := range min(len(left), len(right)) {
		if !left[i].notNull && !right[i].notNull {
			return false
		}
	}
	return true
}

// pairs returns the equality of two rows.
func (b *builder) pairs(left, right []value) *formula {
	if len(left) != len(right) {
		return nil
	}
	var equalities []*formula
	for i := range left {
		equalities = append(equalities, b.equal(left[i].variable, right[i].variable))
	}
	return and(equalities...)
}

// values reads one side of a comparison.
func (b *builder) values(e ast.ExprNode, s *scope) (values []value) {
	for _, operand := range operands(e) {
		v := b.value(operand, s)
		v.reading.mark()
		values = append(values, v)
	}
	return values
}

func (b *builder) value(e ast.ExprNode, s *scope) value {
	if v, ok := b.plainValue(e, s); ok {
		return v
	}
	return value{reading: b.walk(e, s), json: b.jsonFormOf(e, s)}
}

// plainValue takes only a column or a placeholder, which may be read any number of times.
func (b *builder) plainValue(e ast.ExprNode, s *scope) (_ value, ok bool) {
	switch n := bare(e).(type) {
	case *ast.ColumnNameExpr:
		return b.resolve(n.Name, s), true
	case *driver.ParamMarkerExpr:
		if i, ok := b.placeholderAt[n.Offset]; ok {
			return value{variable: b.variables[i], notNull: true}, true
		}
	case *ast.FuncCallExpr:
		if marker, _ := uuidCall(n); marker != nil {
			if i, ok := b.placeholderAt[marker.Offset]; ok && b.uuids[i] != schema.NoUUID {
				return b.plainValue(marker, s)
			}
		}
	}
	return value{}, false
}

// walk reads any expression for its columns and subqueries.
func (b *builder) walk(node ast.Node, s *scope) *reading {
	w := walker{builder: b, scope: s, reading: &reading{}}
	b.aside(true, func() { node.Accept(&w) })
	return w.reading
}

type walker struct {
	*builder
	scope   *scope
	reading *reading
}

func (w *walker) add(r *reading) { w.reading.from = append(w.reading.from, r) }

func (w *walker) Enter(node ast.Node) (_ ast.Node, skipChildren bool) {
	if _, ok := node.(*ast.AggregateFuncExpr); ok {
		w.scope.aggregates = true
		w.scope.aggregating++
	}
	return node, !w.spend(1) || w.read(node)
}

func (w *walker) Leave(node ast.Node) (ast.Node, bool) {
	if _, ok := node.(*ast.AggregateFuncExpr); ok {
		w.scope.aggregating--
	}
	return node, true
}

// read reports whether it has read the node's children too.
func (w *walker) read(node ast.Node) bool {
	s := w.scope
	switch n := node.(type) {
	case *ast.ColumnName:
		w.add(w.resolve(n, s).reading)
	case *ast.SubqueryExpr:
		readAll(w.query(n, s).columns)
		return true
	case *ast.ExistsSubqueryExpr:
		w.query(n.Sel, s)
		return true
	case *ast.PatternInExpr:
		if n.Sel != nil {
			w.in(n.Expr, n.Sel, false, s)
			return true
		}
		for _, item := range n.List {
			w.noteComparison(n.Expr, item, false, s)
		}
	case *ast.BinaryOperationExpr:
		switch n.Op {
		case opcode.EQ, opcode.NullEQ, opcode.NE:
			w.noteComparison(n.L, n.R, false, s)
		case opcode.LT, opcode.LE, opcode.GT, opcode.GE:
			w.noteOrder(n.L, n.R, s)
		default:
		}
	case *ast.BetweenExpr:
		w.noteOrder(n.Expr, n.Left, s)
		w.noteOrder(n.Expr, n.Right, s)
	case *ast.PatternLikeOrIlikeExpr:
		w.noteText([]ast.ExprNode{n.Expr, n.Pattern}, s)
	case *ast.PatternRegexpExpr:
		w.noteText([]ast.ExprNode{n.Expr, n.Pattern}, s)
	case *ast.WindowSpec:
		s.windows = append(s.windows, n)
		return true
	case *ast.MatchAgainst:
		for _, name := range n.ColumnNames {
			if v := w.resolve(name, s).variable; v != nil && v.of != nil {
				v.of.ranked = true
			} else {
				w.unsupported("it has MATCH over a view or a derived table")
			}
		}
	case *ast.FuncCallExpr:
		w.noteText(n.Args, s)
		w.noteJSONSearch(n, s)
		if n.FnName.L == "rownum" {
			w.unsupported("it numbers rows with ROWNUM()")
		}
		s.aggregates = s.aggregates || mayAggregate(n)
	}
	return false
}
