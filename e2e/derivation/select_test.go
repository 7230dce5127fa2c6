package derivation

import (
	"fmt"
	"slices"
	"strings"
)

// A grammar writes random SELECTs whose result is defined by the data alone. Some are invalid, and the server weeds them out.
type grammar struct {
	dice
	relations    []relation // a later one hides an earlier of its name
	placeholders bool
	lateral      bool // the server has LATERAL
	textual      bool // it joins and filters mostly by text
	budget       int  // how many more tables the query should read
	names        int
}

// A demand is what the context asks of a SELECT.
type demand struct {
	outer   []column // visible from enclosing queries
	width   int      // 0 for any
	kinds   []*kind  // nil for any
	printed bool     // the columns are a key's value, so each is an integer or ASCII text
	notNull bool
	ordered bool
	limit   string // implies ordered
	simple  bool   // no ORDER BY or LIMIT may be added
}

// A selection is a SELECT and its columns.
type selection struct {
	sql     string
	columns []column
}

// name returns an identifier that the query has not used.
func (g *grammar) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// query returns a SELECT or a union, perhaps with a CTE, an order and a limit.
func (g *grammar) query(d demand) selection {
	defer func(n int) { g.relations = g.relations[:n] }(len(g.relations))
	with := ""
	if g.budget > 1 && g.chance(14) {
		with = g.cte()
	}
	s := g.block(d)
	if g.budget > 0 && g.chance(14) {
		s = g.union(s, d)
	}
	if d.limit == "" && !d.simple && g.chance(22) {
		d.limit = pick(g.dice, "1", "2", "3", "2 OFFSET 1")
		if g.placeholders && g.chance(40) {
			d.limit = pick(g.dice, "2 OFFSET <o>", "<o>, 2")
		}
	}
	if d.ordered || d.limit != "" {
		s.sql += " ORDER BY " + g.totalOrder(s.columns, d.printed)
	}
	if d.limit != "" {
		s.sql += " LIMIT " + d.limit
	}
	s.sql = with + s.sql
	return s
}

// totalOrder sorts so that only rows that cannot be told apart are tied.
func (g *grammar) totalOrder(columns []column, printed bool) string {
	terms := make([]string, len(columns))
	for i, c := range columns {
		if terms[i] = c.sql; c.kind.family == "text" && !c.ambiguous && !printed {
			terms[i] = "HEX(" + c.sql + ")"
		}
		terms[i] += pick(g.dice, "", "", " DESC")
	}
	return strings.Join(terms, ", ")
}

func (g *grammar) union(first selection, d demand) selection {
	d.kinds = nil
	for _, c := range first.columns {
		d.kinds = append(d.kinds, c.kind)
	}
	second := g.block(d)
	operator := pick(g.dice, "UNION", "UNION", "UNION ALL", "UNION ALL", "EXCEPT", "INTERSECT")
	for i := range first.columns {
		c := &first.columns[i]
		c.ambiguous = c.ambiguous || second.columns[i].ambiguous || operator != "UNION ALL" && c.kind.family == "text"
	}
	first.sql += " " + operator + " " + second.sql
	return first
}

// cte returns a WITH clause, and adds its relation.
func (g *grammar) cte() string {
	name := g.name("w")
	if g.chance(25) {
		g.budget -= 2
		id, next, from, step := g.name("c"), g.name("c"), fmt.Sprint("t", g.IntN(4)), fmt.Sprint("t", g.IntN(4))
		g.relations = append(g.relations, relation{name, []column{{sql: id, kind: integer}, {sql: next, kind: integer}}})
		return fmt.Sprintf("WITH RECURSIVE %s (%s, %s) AS (SELECT id, b FROM %s WHERE %s = %s UNION SELECT r.id, r.b FROM %s r JOIN %[1]s ON r.id = %[1]s.%[3]s) ",
			name, id, next, from, pick(g.dice, "id", "a"), g.operand(column{kind: integer}), step)
	}
	if g.chance(20) {
		name = fmt.Sprint("t", g.IntN(4))
	}
	body := g.query(demand{})
	g.relations = append(g.relations, relation{name, body.columns})
	return "WITH " + name + " AS (" + body.sql + ") "
}

// block returns one SELECT without an order.
func (g *grammar) block(d demand) selection {
	from, scope := g.source(d.outer)
	if d.kinds != nil {
		d.width = len(d.kinds)
	} else if d.width == 0 {
		d.width = 2 + g.IntN(3)
	}
	var candidates []column
	distinct, tail := "", ""
	if g.chance(22) {
		candidates, tail = g.grouping(scope)
	} else {
		candidates = slices.Concat(scope, g.computed(scope))
		if g.chance(12) {
			distinct = "DISTINCT "
		}
	}
	var s selection
	var list []string
	for i := range d.width {
		c := g.output(candidates, d, i)
		if rest := slices.DeleteFunc(slices.Clone(candidates), func(other column) bool { return other.sql == c.sql }); len(rest) > 0 {
			candidates = rest
		}
		text, name := c.sql, g.name("c")
		if d.printed {
			text = printed(c, d.notNull)
		}
		list = append(list, text+" AS "+name)
		s.columns = append(s.columns, column{name, c.kind, c.ambiguous || distinct != "" && c.kind.family == "text"})
	}
	s.sql = "SELECT " + distinct + strings.Join(list, ", ") + from + tail
	return s
}

// output picks a block's column, or NULL if none will do.
func (g *grammar) output(candidates []column, d demand, i int) column {
	wanted := integer
	if d.kinds != nil {
		wanted = d.kinds[i]
	}
	exact := d.kinds != nil || i == 0 && !d.printed // so that there is a column to join on
	c, ok := g.column(candidates, func(c column) bool { return (!exact || c.kind == wanted) && (!d.printed || !c.ambiguous) })
	if !ok {
		return column{sql: "NULL", kind: wanted}
	}
	return c
}

// printed makes an expression read the same through any encoding.
func printed(c column, notNull bool) string {
	text := c.sql
	if c.kind.family == "text" {
		text = "HEX(" + text + ")"
	} else if c.kind != integer {
		text = "CAST(" + text + " AS CHAR)"
	}
	if notNull {
		return "COALESCE(" + text + ", 0)"
	}
	return text
}

// grouping returns what an aggregate query may select, and its GROUP BY and HAVING.
func (g *grammar) grouping(scope []column) (candidates []column, clauses string) {
	var keys []string
	for range g.IntN(3) {
		c := g.anyColumn(scope)
		c.ambiguous = c.kind.family == "text"
		keys, candidates = append(keys, c.sql), append(candidates, c, c)
	}
	if keys != nil {
		clauses = " GROUP BY " + strings.Join(keys, ", ")
		if g.chance(20) {
			clauses += " WITH ROLLUP"
		}
	}
	candidates = append(candidates, g.aggregate(scope), g.aggregate(scope), column{sql: "COUNT(*)", kind: integer})
	if g.chance(25) {
		c := g.aggregate(scope)
		clauses += " HAVING " + c.sql + pick(g.dice, " = ", " >= ", " < ") + g.operand(c)
	}
	return candidates, clauses
}

func (g *grammar) aggregate(scope []column) column {
	if g.chance(20) {
		return column{sql: "SUM(" + g.integer(scope) + ")", kind: decimal}
	}
	if g.chance(25) {
		return column{sql: "COUNT(" + pick(g.dice, "", "DISTINCT ") + g.anyColumn(scope).sql + ")", kind: integer}
	}
	return column{sql: pick(g.dice, "MIN(", "MAX(") + g.integer(scope) + ")", kind: integer}
}

// computed returns expressions to select beside the columns. Each is listed often enough to be picked.
func (g *grammar) computed(scope []column) []column {
	var sql string
	switch n := g.IntN(100); {
	case n < 15:
		sql = fmt.Sprintf("%s OVER (PARTITION BY %s ORDER BY %s)",
			pick(g.dice, "RANK()", "COUNT(*)", "MAX("+g.integer(scope)+")"), g.anyColumn(scope).sql, g.integer(scope))
	case n < 20:
		sql = "COUNT(*) OVER ()"
	case n < 40 && g.budget > 0:
		sql = g.scalar(scope)
	case n < 50:
		sql = fmt.Sprintf("CASE WHEN %s THEN %s ELSE 0 END", g.condition(scope, nil), g.integer(scope))
	case n < 60:
		sql = pick(g.dice, "COALESCE(%s, 1)", "(%s + 1)")
		sql = fmt.Sprintf(sql, g.integer(scope))
	default:
		return nil
	}
	return slices.Repeat([]column{{sql: sql, kind: integer}}, len(scope))
}

// scalar returns a subquery of one integer.
func (g *grammar) scalar(outer []column) string {
	if g.chance(30) {
		return "(" + g.query(demand{outer: outer, kinds: []*kind{integer}, limit: "1"}).sql + ")"
	}
	from, scope := g.source(outer)
	return "(SELECT " + pick(g.dice, "COUNT(*)", "MAX("+g.integer(scope)+")") + from + ")"
}

// column picks one of those that fit.
func (g *grammar) column(scope []column, fits func(column) bool) (column, bool) {
	fitting := slices.DeleteFunc(slices.Clone(scope), func(c column) bool { return !fits(c) })
	if len(fitting) == 0 {
		return column{}, false
	}
	return pick(g.dice, fitting...), true
}

// anyColumn favours integers, as schemas do, and in some queries text.
func (g *grammar) anyColumn(scope []column) column {
	if c, ok := g.column(scope, func(c column) bool { return c.kind.family == "text" }); ok && g.textual && g.chance(70) {
		return c
	}
	if c := pick(g.dice, scope...); c.kind == integer {
		return c
	}
	return pick(g.dice, scope...)
}

func (g *grammar) integer(scope []column) string {
	if c, ok := g.column(scope, func(c column) bool { return c.kind == integer }); ok {
		return c.sql
	}
	return "1"
}
