package derivation

import (
	"fmt"
	"slices"
	"strings"
)

// source returns a FROM and a WHERE clause, and the columns that they offer.
func (g *grammar) source(outer []column) (string, []column) {
	from, scope := g.joins(outer)
	var conditions []string
	if outer != nil && g.chance(85) {
		conditions = append(conditions, g.equality(scope, outer))
	}
	if g.placeholders && (outer == nil && g.chance(80) || g.chance(20)) {
		tie := g.tie(scope)
		if g.chance(12) {
			tie = "(" + tie + " OR " + g.tie(scope) + ")"
		}
		conditions = append(conditions, tie)
	}
	for len(conditions) < 3 && g.chance(33) {
		conditions = append(conditions, g.condition(scope, outer))
	}
	if conditions == nil {
		return " FROM " + from, scope
	}
	g.Shuffle(len(conditions), func(i, j int) { conditions[i], conditions[j] = conditions[j], conditions[i] })
	return " FROM " + from + " WHERE " + strings.Join(conditions, " AND "), scope
}

func (g *grammar) joins(outer []column) (string, []column) {
	sql, scope := g.item(nil)
	for g.budget > 0 && g.chance(55) {
		var right string
		var columns []column
		if g.budget > 1 && g.chance(10) {
			right, columns = g.joins(outer)
			if strings.Contains(right, " JOIN ") {
				right = "(" + right + ")"
			}
		} else {
			right, columns = g.item(scope)
		}
		both := slices.Concat(scope, columns)
		on := " ON " + g.equality(columns, scope)
		switch n := g.IntN(100); {
		case n < 8:
			on = " USING (" + pick(g.dice, "id", "a", "a, b") + ")"
		case n < 14:
			on = " ON " + g.condition(both, nil)
		case n < 28:
			on += " AND " + g.tie(both)
		case n < 38:
			on += pick(g.dice, " AND ", " AND ", " OR ") + g.condition(both, outer)
		}
		sql += pick(g.dice, " JOIN ", " JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ") + right + on
		scope = both
	}
	return sql, scope
}

// item returns one thing to select from. It may refer to those on its left.
func (g *grammar) item(left []column) (string, []column) {
	alias := g.name("x")
	switch n := g.IntN(100); {
	case n < 18 && g.budget > 0:
		s := g.query(demand{})
		return "(" + s.sql + ") " + alias, g.qualify(alias, s.columns)
	case n < 24 && g.budget > 0 && left != nil && g.lateral:
		s := g.query(demand{outer: left})
		return "LATERAL (" + s.sql + ") " + alias, g.qualify(alias, s.columns)
	case n == 24:
		return "JSON_TABLE('[1, 2]', '$[*]' COLUMNS (v INT PATH '$')) " + alias, []column{{sql: alias + ".v", kind: integer}}
	}
	g.budget--
	r := pick(g.dice, g.relations...)
	if last := g.relations[len(g.relations)-1]; last.name[0] != 'v' && g.chance(40) {
		r = last // a CTE, which should be used
	}
	for _, later := range g.relations {
		if later.name == r.name {
			r = later
		}
	}
	if g.chance(4) {
		return fmt.Sprintf("(SELECT * FROM %s) %s", r.name, alias), g.qualify(alias, r.columns)
	}
	return r.name + " " + alias, g.qualify(alias, r.columns)
}

func (g *grammar) qualify(alias string, columns []column) []column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		// Only one table has such a name, so whichever occurrence it resolves to has the same type.
		if !strings.HasPrefix(c.sql, "own") || g.chance(50) {
			columns[i].sql = alias + "." + c.sql
		}
		if g.chance(3) {
			columns[i].sql = strings.Replace(columns[i].sql, c.sql, strings.ToUpper(c.sql), 1)
		}
	}
	return columns
}
