package derive

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// query reads a SELECT or a set operation.
func (b *builder) query(node ast.Node, s *scope) relation {
	if !b.enter() {
		return relation{}
	}
	defer func() { b.depth-- }()
	switch n := node.(type) {
	case *ast.SelectStmt:
		if n.Kind == ast.SelectStmtKindSelect {
			return b.selectStatement(n, b.with(n.With, s))
		}
	case *ast.SetOprStmt:
		return b.setStatement(n, s, nil)
	case *ast.SetOprSelectList:
		return b.setOperation(n, s, nil)
	case *ast.SubqueryExpr:
		return b.query(n.Query, s)
	}
	b.unsupported("it has a TABLE or VALUES statement")
	return relation{}
}

func (b *builder) enter() bool {
	if b.depth++; b.depth > maxDepth {
		b.unsupported("it nests more than %d queries", maxDepth)
	}
	return b.spend(1)
}

func (b *builder) selectStatement(n *ast.SelectStmt, outer *scope) relation {
	start, s := b.here(), outer.inner()
	if n.From != nil {
		s.from = b.from(n.From.TableRefs, outer, outer)
	}
	fromSpan := b.since(start)
	where := b.condition(n.Where, s)
	rows, whereSpan := and(s.from.holds, where), b.since(fromSpan.to)
	b.restrict(fromSpan, where)
	b.restrict(whereSpan, rows)

	found := rows
	s.aggregates = false // none is allowed so far
	if mayLackRows(n) {
		s.from = nullable(s.from)
	}
	columns := b.fields(n.Fields.Fields, s)
	var keys []*variable
	if n.GroupBy != nil {
		keys = b.items(n.GroupBy.Items, columns, s)
	}
	var having *formula
	if n.Having != nil {
		s.having = true
		having = b.condition(n.Having.Expr, s)
		s.having = false
	}
	if n.OrderBy != nil {
		b.items(n.OrderBy.Items, columns, s)
	}
	partitions := b.partitions(n, columns, s)
	if n.Distinct {
		readAll(columns)
	}

	// kept tells the variables that each row of the result shares with all the rows that it is made from.
	kept, holds := func(*variable) bool { return true }, rows
	switch {
	case n.GroupBy != nil && !n.GroupBy.Rollup:
		kept = func(v *variable) bool { return b.isPlaceholder(v) || isDetermined(v, keys) }
	case n.GroupBy != nil || s.aggregates: // there is a row even if there are none to aggregate
		kept, holds, rows = func(*variable) bool { return false }, nil, within(ifPresent, fromSpan, rows)
	}
	having = having.over(kept)
	b.restrict(b.since(whereSpan.to), rows)
	b.restrict(b.since(start), having)
	r := b.project(relation{columns: columns, holds: and(holds, having)}, start, kept, func(v *variable) bool {
		return n.Limit == nil && !slices.ContainsFunc(partitions, func(by []*variable) bool { return !slices.Contains(by, v) })
	})
	if at, of := b.extreme(n, s, fromSpan); of != nil {
		if n.GroupBy != nil {
			found = nil // r holds it already
		}
		last, v := b.here(), b.newVariable(of.column)
		r.columns[at].variable = v
		r.holds = and(r.holds, within(witness, b.since(start), within(ifPresent, b.since(last), and(found, &formula{kind: same, a: v, b: of}))))
	}
	return r
}

// extreme finds a field that is the MIN or MAX of a column, and so is NULL or some row's value.
// It takes only the first, since that of another may be a different row's.
func (b *builder) extreme(n *ast.SelectStmt, s *scope, from span) (at int, of *variable) {
	if n.GroupBy != nil && n.GroupBy.Rollup || b.err != nil {
		return 0, nil
	}
	for i, f := range n.Fields.Fields {
		if f.WildCard != nil {
			break
		}
		call, ok := bare(f.Expr).(*ast.AggregateFuncExpr)
		if !ok || len(call.Args) != 1 || !strings.EqualFold(call.F, "min") && !strings.EqualFold(call.F, "max") {
			continue
		}
		if name, ok := bare(call.Args[0]).(*ast.ColumnNameExpr); ok {
			if v, _ := b.find(name.Name, s); survivesUnion(v.variable, v.variable) && from.has(v.variable) {
				return i, v.variable
			}
		}
	}
	return 0, nil
}

// project gives a result variables of its own. Those that are kept are copies of the input's. A changed row has
// a copy's value too if it is shared, which it is not where one row can push out or renumber others.
func (b *builder) project(r relation, start int, kept, shared func(*variable) bool) relation {
	inputs, columns := b.since(start), slices.Clone(r.columns)
	holds, needs := []*formula{r.holds}, []*formula(nil)
	b.spend(len(columns))
	for i, c := range columns {
		columns[i].variable, columns[i].invisible = nil, false
		if v := c.variable; v != nil && !b.isPlaceholder(v) && kept(v) {
			columns[i].variable = b.newVariable(v.column)
			copied := &formula{kind: same, a: columns[i].variable, b: v}
			if holds = append(holds, copied); shared(v) {
				needs = append(needs, copied)
			}
		}
	}
	b.restrict(inputs, needs...)
	return relation{columns: columns, holds: and(holds...)}
}

// isDetermined reports whether a variable is one of a group's keys, or of a row whose primary key is among them.
func isDetermined(v *variable, keys []*variable) bool {
	return slices.Contains(keys, v) || v.of != nil && v.of.isUniqueBy(func(c column) bool { return c.notNull && slices.Contains(keys, c.variable) })
}

// isUniqueBy reports whether all the columns of the primary key pass a test. Other unique indexes do not count:
// adding one makes no new plans, and the sidecars of a fleet must come to the same rules whenever they plan.
func (o *occurrence) isUniqueBy(test func(column) bool) bool {
	return len(o.table.Unique) > 0 && !slices.ContainsFunc(o.table.Unique[0], func(name string) bool {
		i := indexOf(o.columns, name)
		return i < 0 || !test(o.columns[i])
	})
}

// fields reads a select list, and makes its names visible to the clauses that follow.
func (b *builder) fields(fields []*ast.SelectField, s *scope) (columns []column) {
	s.listing = true
	for _, f := range fields {
		if f.WildCard == nil {
			columns = append(columns, column{value: b.value(f.Expr, s), name: nameOf(f)})
			s.aliases = columns
			continue
		}
		all := s.from.columns
		if f.WildCard.Table.O != "" {
			all = b.columnsOf(f.WildCard.Schema.O, f.WildCard.Table.O, s)
		}
		if len(all) == 0 {
			b.unsupported("a * cannot be placed")
		}
		if b.spend(len(all)) {
			columns = append(columns, slices.DeleteFunc(slices.Clone(all), func(c column) bool { return c.invisible })...)
		}
	}
	s.aliases, s.listing = columns, false
	return columns
}

// nameOf returns the name that the server gives a field.
func nameOf(f *ast.SelectField) string {
	if f.AsName.O != "" {
		return f.AsName.O
	}
	for e := bare(f.Expr); ; {
		switch n := e.(type) {
		case *ast.ColumnNameExpr:
			return n.Name.Name.O
		case ast.ValueExpr:
			if text, ok := n.GetValue().(string); ok {
				return text
			}
		case *ast.UnaryOperationExpr:
			if n.Op == opcode.Plus {
				e = bare(n.V)
				continue
			}
		}
		return strings.TrimSpace(f.Text())
	}
}

// items reads those of GROUP BY, ORDER BY or PARTITION BY, and returns the variables among them.
func (b *builder) items(items []*ast.ByItem, selected []column, s *scope) (variables []*variable) {
	for _, item := range items {
		var v value
		if position, ok := item.Expr.(*ast.PositionExpr); !ok {
			v = b.value(item.Expr, s)
		} else if position.P == nil && position.N >= 1 && position.N <= len(selected) {
			v = selected[position.N-1].value
		} else {
			readAll(selected)
		}
		if _, constant := bare(item.Expr).(ast.ValueExpr); constant { // the server may take (1) or a placeholder as a position
			readAll(selected)
		}
		if v.reading.mark(); v.variable != nil {
			variables = append(variables, v.variable)
		}
	}
	return variables
}

// partitions reads a SELECT's windows, and returns the variables that each is partitioned by.
func (b *builder) partitions(n *ast.SelectStmt, selected []column, s *scope) (partitions [][]*variable) {
	for i := range n.WindowSpecs {
		s.windows = append(s.windows, &n.WindowSpecs[i])
	}
	for i := 0; i < len(s.windows) && b.spend(1); i++ {
		w := s.windows[i]
		b.partitioned = true
		var by []*variable
		if w.PartitionBy != nil {
			by = b.items(w.PartitionBy.Items, nil, s)
		}
		if w.OrderBy != nil {
			b.items(w.OrderBy.Items, nil, s)
		}
		if w.Frame != nil {
			b.walk(w.Frame, s).mark()
		}
		if w.PartitionBy != nil && slices.ContainsFunc(w.PartitionBy.Items, isPosition) || w.OrderBy != nil && slices.ContainsFunc(w.OrderBy.Items, isPosition) {
			readAll(selected)
		}
		if w.Ref.O == "" && !w.OnlyAlias { // otherwise it has the partitions of a named window
			partitions = append(partitions, by)
		}
	}
	return partitions
}

func isPosition(item *ast.ByItem) bool {
	_, ok := item.Expr.(*ast.PositionExpr)
	return ok
}

// setStatement reads a set operation with its closing clauses. It may be the definition of a common table expression.
func (b *builder) setStatement(n *ast.SetOprStmt, s *scope, defines *cte) relation {
	start := b.here()
	s = b.with(n.With, s)
	return b.sorted(b.setOperation(n.SelectList, s, defines), start, n.OrderBy, n.Limit, s)
}

// setOperation takes INTERSECT and EXCEPT as it takes UNION: each row that comes or goes is equal to one of some branch.
func (b *builder) setOperation(n *ast.SetOprSelectList, s *scope, defines *cte) relation {
	start, compares := b.here(), false
	s = b.with(n.With, s)
	var branches []relation
	var spans []span
	b.branches += min(1, len(n.Selects)-1)
	for _, node := range n.Selects {
		from := b.here()
		branch := b.query(node, s)
		branches, spans = append(branches, branch), append(spans, b.since(from))
		if len(branch.columns) != len(branches[0].columns) {
			b.unsupported("the branches of a set operation differ in their columns")
		}
		if defines != nil && defines.names == nil {
			for _, c := range branch.columns {
				defines.names = append(defines.names, c.name)
			}
		}
		compares = compares || comparesRows(node)
	}
	b.branches -= min(1, len(n.Selects)-1)
	if b.err != nil || len(branches) == 0 {
		return relation{}
	}

	columns, copies := slices.Clone(branches[0].columns), make([][]*formula, len(branches))
	for i := range columns {
		c, first := &columns[i], columns[i].variable
		c.variable, c.reading = nil, &reading{}
		if !slices.ContainsFunc(branches, func(r relation) bool { return !survivesUnion(first, r.columns[i].variable) }) {
			c.variable = b.newVariable(first.column)
		}
		for j, branch := range branches {
			c.notNull, c.reading.from = c.notNull && branch.columns[i].notNull, append(c.reading.from, branch.columns[i].reading)
			if c.variable != nil {
				copies[j] = append(copies[j], &formula{kind: same, a: c.variable, b: branch.columns[i].variable})
			}
		}
	}
	if compares {
		readAll(columns)
	}
	var holds []*formula
	for j, branch := range branches {
		b.restrict(spans[j], copies[j]...)
		holds = append(holds, and(branch.holds, and(copies[j]...)))
	}
	return b.sorted(relation{columns: columns, holds: or(holds...)}, start, n.OrderBy, n.Limit, s)
}

// comparesRows reports whether a branch follows any operator but UNION ALL.
func comparesRows(branch ast.Node) bool {
	var operator *ast.SetOprType
	switch n := branch.(type) {
	case *ast.SelectStmt:
		operator = n.AfterSetOperator
	case *ast.SetOprSelectList:
		operator = n.AfterSetOperator
	default:
		return true
	}
	return operator != nil && *operator != ast.UnionAll
}

// survivesUnion reports whether two branches' columns make one that compares as they do.
func survivesUnion(a, b *variable) bool {
	return a != nil && b != nil && comparesAlike(a.column, b.column) &&
		slices.Contains([]schema.Kind{schema.Integer, schema.Decimal, schema.Date, schema.DateTime, schema.Text, schema.Binary, schema.UUID}, a.column.Kind)
}

// sorted applies the ORDER BY and LIMIT that close a set operation.
func (b *builder) sorted(r relation, start int, order *ast.OrderByClause, limit *ast.Limit, outer *scope) relation {
	if order != nil {
		s := outer.inner()
		s.from.columns = r.columns
		b.items(order.Items, r.columns, s)
	}
	if limit == nil {
		return r
	}
	return b.project(r, start, func(*variable) bool { return true }, func(*variable) bool { return false })
}
