package sqltext

import (
	"slices"
	"strings"
)

// Shape is what decides whether a query means the same within a larger statement, or in another time zone.
type Shape struct {
	// Ordered and Limited tell whether the outermost query has ORDER BY and LIMIT.
	Ordered, Limited bool
	// Compound tells whether the outermost query is a UNION, INTERSECT or EXCEPT, or starts in parentheses.
	Compound bool
	// InnerOrder tells whether a subquery has ORDER BY without LIMIT, which a server may keep or ignore.
	InnerOrder bool
	// SelectsParam tells whether a placeholder is part of a selected expression, whose type may follow its value.
	SelectsParam bool
	// Star tells whether it selects columns without naming them.
	Star bool
	// Mentions has every name but those of functions.
	Mentions []Mention
}

// Mention is one occurrence of a name that may be a column's.
type Mention struct {
	Name string
	// Computed is false where the value is only returned, sorted by, tested for NULL, or compared with the present or Param.
	Computed bool
	// Param is the placeholder that it is compared with, if any.
	Param string
	// Selected says that it ends an item of a select list that can reach the result, and so is that item's name.
	Selected bool
}

// Names reports whether the query mentions a column by name.
func (s *Shape) Names(column string) bool {
	return slices.ContainsFunc(s.Mentions, func(m Mention) bool { return strings.EqualFold(m.Name, column) })
}

// Selects reports whether a column of the result may have got a name from the query, and not from a *.
func (s *Shape) Selects(column string) bool {
	return slices.ContainsFunc(s.Mentions, func(m Mention) bool { return m.Selected && strings.EqualFold(m.Name, column) })
}

// A level is the state within one pair of parentheses.
type level struct {
	clause           string // the keyword that began it
	inherited        bool   // no SELECT has begun here, so the FROM of EXTRACT(YEAR FROM d) starts no clause
	call             bool   // an ORDER BY here sorts a window or an aggregate
	ordered, limited bool
}

// shape takes tokens whose parentheses are balanced.
func (ts tokenList) shape() (s Shape) {
	var outer []level
	var l level
	s.Compound = ts.at(0).is("(")
	aliases := map[int]string{} // by mention
	for i, t := range ts {
		before := ts.at(i - 1)
		switch {
		case t.is("("):
			outer, l = append(outer, l), level{clause: l.clause, inherited: true, call: before.is("OVER", "GROUP_CONCAT", "JSON_ARRAYAGG")}
			if before.is("JSON_TABLE") {
				l.clause = "SELECT"
			}
		case t.is(")"):
			s.InnerOrder = s.InnerOrder || l.ordered && !l.limited && !l.call
			outer, l = outer[:len(outer)-1], outer[len(outer)-1]
		case t.kind == placeholder:
			s.SelectsParam = s.SelectsParam || l.clause == "SELECT" || l.clause == "VALUES"
		case t.is("*"):
			s.Star = s.Star || ts.at(i+1).is(",", "FROM")
		case before.is(".", "FOR") || ts.at(i+1).is(".") || !l.keyword(t):
			if t.isName() && !ts.at(i+1).is("(", ".") {
				m, alias := ts.mention(i, len(outer) == 0 && (l.clause == "SELECT" || l.clause == "ORDER"))
				m.Selected = l.clause == "SELECT" && !l.inherited && ts.at(i+1).is(",", "FROM") &&
					!slices.ContainsFunc(outer, func(o level) bool { return o.clause != "" && o.clause != "FROM" })
				aliases[len(s.Mentions)], s.Mentions = alias, append(s.Mentions, m)
			}
		case t.is("TABLE"):
			s.Star = true
		case t.is("UNION", "INTERSECT", "EXCEPT"):
			s.Compound = s.Compound || len(outer) == 0
		}
	}
	for i, alias := range aliases {
		if alias != "" && slices.ContainsFunc(s.Mentions, func(m Mention) bool { return m.Computed && strings.EqualFold(m.Name, alias) }) {
			s.Mentions[i].Computed = true
		}
	}
	s.Ordered, s.Limited = l.ordered, l.limited
	return s
}

// keyword follows a reserved word that starts a clause, or reports that t is none.
func (l *level) keyword(t token) bool {
	switch {
	case t.is("ORDER"):
		l.ordered = true
	case t.is("LIMIT", "FETCH"):
		l.limited = true
	case t.is("SELECT", "VALUES"):
		l.inherited = false
	case !t.is("FROM", "WHERE", "GROUP", "HAVING", "TABLE", "UNION", "INTERSECT", "EXCEPT"):
		return false
	}
	if !l.inherited {
		l.clause = strings.ToUpper(t.text)
	}
	return true
}

// mention describes the name at i, and returns the alias that it is given. listed says that it
// lies in the outermost query's select list or ORDER BY.
func (ts tokenList) mention(i int, listed bool) (m Mention, alias string) {
	m.Name = ts[i].name()
	start := i
	for ts.at(start - 1).is(".") {
		start -= 2
	}
	before, after := ts.at(start-1), ts.at(i+1)
	switch {
	case before.is("AS"), after.is("IS") && (ts.at(i+2).is("NULL") || ts.at(i+3).is("NULL")):
		return m, ""
	case listed && before.is("SELECT", "DISTINCT", "BY", ",") && after.is("AS") && ts.at(i+2).isName():
		return m, ts[i+2].name()
	case listed && before.is("SELECT", "DISTINCT", "BY", ","):
		m.Computed = after.kind != end && !after.is(",", "FROM", "ASC", "DESC", "LIMIT")
		return m, ""
	}
	j := i + 1
	for ts.at(j).is("<", ">", "=", "!") {
		j++
	}
	operand, rest := ts.at(j), j+1
	if operand.is("NOW", "CURRENT_TIMESTAMP") && ts.at(j+1).is("(") && ts.at(j+2).is(")") {
		rest += 2
	}
	alone := j > i+1 && before.is("WHERE", "ON", "AND", "OR", "(") && !ts.at(rest).is("+", "-", "(")
	m.Computed = !alone || operand.kind != placeholder && !operand.is("NOW", "CURRENT_TIMESTAMP")
	if alone && operand.kind == placeholder {
		m.Param = operand.name()
	}
	return m, ""
}
