package derivation

import (
	"fmt"
	"slices"
)

// placeholderValues are those that keys are made of.
var placeholderValues = map[string][]string{
	"<p>": {"1", "2", "3", "4", "5"},
	"<q>": {"1", "2", "3"},
	"<s>": {"a", "A", "á", "b", "ss"},
	"<d>": {"2024-02-28", "2024-02-29"},
	"<o>": {"0", "1", "2"},
}

// placeholdersFor returns those whose values are spelled as the kind's are.
func placeholdersFor(k *kind) []string {
	switch k {
	case integer, unsigned:
		return []string{"<p>", "<p>", "<p>", "<q>"}
	case general, binary, unicode, latin, long:
		return []string{"<s>"}
	case date:
		return []string{"<d>"}
	}
	return nil
}

// operand returns a placeholder or a literal to compare a column with.
func (g *grammar) operand(c column) string {
	if choices := placeholdersFor(c.kind); g.placeholders && choices != nil && g.chance(60) {
		return pick(g.dice, choices...)
	}
	return pick(g.dice, c.kind.values...)
}

// tie compares a column with a placeholder.
func (g *grammar) tie(scope []column) string {
	c := g.anyColumn(scope)
	choices := placeholdersFor(c.kind)
	if !g.placeholders || choices == nil {
		return c.sql + " = " + g.operand(c)
	}
	return fmt.Sprintf(pick(g.dice, "%s = %s", "%s = %s", "%s = %s", "%[2]s = %[1]s", "%s <=> %s"), c.sql, pick(g.dice, choices...))
}

func canCompare(a, b column) bool {
	return a.kind == b.kind || a.kind.family == b.kind.family && !a.ambiguous && !b.ambiguous
}

// equality compares a column of each side.
func (g *grammar) equality(left, right []column) string {
	for range 5 {
		a := g.anyColumn(left)
		alike := g.chance(65)
		if b, ok := g.column(right, func(b column) bool { return canCompare(a, b) && (!alike || a.kind == b.kind) }); ok {
			return fmt.Sprintf(pick(g.dice, "%s = %s", "%s = %s", "%[2]s = %[1]s", "%[2]s = %[1]s", "%s <=> %s"), a.sql, b.sql)
		}
	}
	return g.integer(left) + " = " + g.integer(right)
}

// condition returns any kind of predicate.
func (g *grammar) condition(scope, outer []column) string {
	c := g.anyColumn(scope)
	switch n := g.IntN(100); {
	case n < 35 && g.budget > 0:
		return g.subquery(c, slices.Concat(scope, outer))
	case n < 45:
		return g.tie(scope)
	case n < 52:
		return g.equality(scope, slices.Concat(scope, outer))
	case n < 62:
		return "(" + g.tie(scope) + " OR " + g.condition(scope, outer) + ")"
	case n < 66:
		return fmt.Sprintf(pick(g.dice, "NOT (%s)", "(%s) IS NOT TRUE", "(%s) IS TRUE"), g.condition(scope, outer))
	case n < 73:
		return fmt.Sprintf("%s %s (%s, %s)", c.sql, pick(g.dice, "IN", "IN", "NOT IN"), g.operand(c), g.operand(c))
	case n < 81:
		return c.sql + pick(g.dice, " > ", " <= ", " <> ") + g.operand(c)
	case n < 84:
		return fmt.Sprintf("%s BETWEEN %s AND %s", c.sql, g.operand(c), g.operand(c))
	case n < 90:
		return c.sql + pick(g.dice, " IS NULL", " IS NOT NULL")
	case n < 93:
		return fmt.Sprintf("(%s, %s) = (%s, %s)", c.sql, g.integer(scope), g.operand(c), g.operand(column{kind: integer}))
	}
	return g.throughFunction(c, scope)
}

func (g *grammar) throughFunction(c column, scope []column) string {
	switch {
	case c.kind.family == "text" && !c.ambiguous:
		return "LOWER(" + c.sql + ") = " + g.operand(c)
	case c.kind.family == "time":
		return "DATE(" + c.sql + ") = " + g.operand(column{kind: date})
	}
	return fmt.Sprintf(pick(g.dice, "%s + 1 = %s", "COALESCE(%s, 1) = %s"), g.integer(scope), g.operand(column{kind: integer}))
}

func (g *grammar) subquery(c column, visible []column) string {
	switch g.IntN(5) {
	case 0, 1:
		from, _ := g.source(visible)
		return pick(g.dice, "EXISTS", "NOT EXISTS") + " (SELECT " + pick(g.dice, "1", "*") + from + ")"
	case 2:
		return g.integer(visible) + pick(g.dice, " = ", " >= ") + g.scalar(visible)
	}
	d := demand{kinds: []*kind{c.kind}, simple: true}
	if g.chance(35) {
		d.outer = visible
	}
	return c.sql + pick(g.dice, " IN (", " IN (", " IN (", " NOT IN (", " NOT IN (", " = ANY (", " >= ALL (") + g.query(d).sql + ")"
}
