package derive

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// A value is what is known of an expression.
type value struct {
	variable *variable // nil unless it is a bare column or a placeholder
	notNull  bool
	reading  *reading
	json     jsonForm
}

// A reading says whether a value can affect the result, and so those that it is made from.
type reading struct {
	marked bool
	from   []*reading
}

func (r *reading) mark() {
	if r == nil || r.marked {
		return
	}
	r.marked = true
	for _, from := range r.from {
		from.mark()
	}
}

// A column is a named value of a relation.
type column struct {
	value
	name      string
	invisible bool
}

func readAll(columns []column) {
	for _, c := range columns {
		c.reading.mark()
	}
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

// A relation is a table, a join or a subquery's result.
type relation struct {
	columns []column // in the order of *
	tables  []namedTable
	holds   *formula // for each of its rows
}

// A namedTable is what a qualified name can refer to.
type namedTable struct {
	database, alias string
	columns         []column
}

// A scope is the names that one level of a query adds to those around it.
type scope struct {
	outer    *scope
	database string
	from     relation
	cte      *cte
	// aliases are the select list's, in the clauses that can see them.
	aliases []column
	// listing says that the select list itself is being read, where only subqueries and windows see aliases.
	listing bool
	// having says that HAVING is being read, which sees only the columns that are selected or grouped by.
	having bool

	// aggregating counts the aggregate functions around what is being read, and aggregates says that one may be this level's.
	aggregating int
	aggregates  bool
	windows     []*ast.WindowSpec
}

func (s *scope) inner() *scope { return &scope{outer: s, database: s.database} }

// resolve finds a column as the server does, from the innermost level outwards.
func (b *builder) resolve(name *ast.ColumnName, from *scope) value {
	aggregated := false
	for s := from; s != nil; s = s.outer {
		if !b.spend(1 + (len(s.from.columns)+len(s.aliases))/64) {
			return value{}
		}
		if aggregated {
			s.aggregates = true // an aggregate of an outer column may belong to any level up to that column's
		}
		aggregated = aggregated || s.aggregating > 0
		found, ok := b.find(name, s)
		if alias := indexOf(s.aliases, name.Name.O); alias >= 0 && name.Table.O == "" && (!s.listing || s != from) {
			if found = either(s.aliases[alias:], name.Name.O, found, ok); ok {
				return found
			}
			return b.orOuter(found, name, s)
		}
		if ok && s.having {
			return b.orOuter(found, name, s)
		}
		if ok {
			return found
		}
	}
	b.unsupported("the column %s cannot be placed", name.Name.O)
	return value{}
}

// either stands for whichever of some aliases and a column the server prefers, which differs by clause.
func either(aliases []column, name string, found value, isColumn bool) value {
	v := value{variable: aliases[0].variable, json: aliases[0].json, reading: &reading{from: []*reading{found.reading}}}
	for _, alias := range aliases {
		if strings.EqualFold(alias.name, name) {
			v.reading.from = append(v.reading.from, alias.reading)
			if alias.variable != v.variable || isColumn && alias.variable != found.variable {
				v.variable = nil
			}
		}
	}
	return v
}

// orOuter stands for a value that the server may not see from where it is named, or else for an outer query's of that name.
func (b *builder) orOuter(v value, name *ast.ColumnName, inner *scope) value {
	for s := inner.outer; s != nil; s = s.outer {
		candidates := slices.Concat(s.from.columns, s.aliases)
		if name.Table.O != "" {
			candidates = b.columnsOf(name.Schema.O, name.Table.O, s)
		}
		b.spend(1 + len(candidates)/64)
		for _, c := range candidates {
			if strings.EqualFold(c.name, name.Name.O) {
				v = value{reading: &reading{from: []*reading{v.reading, c.reading}}}
			}
		}
	}
	return v
}

func (b *builder) find(name *ast.ColumnName, s *scope) (_ value, ok bool) {
	columns := s.from.columns
	if name.Table.O != "" {
		columns = b.columnsOf(name.Schema.O, name.Table.O, s)
	}
	i := indexOf(columns, name.Name.O)
	if i < 0 {
		return value{}, false
	}
	if indexOf(columns[i+1:], name.Name.O) >= 0 {
		// Only in ORDER BY and its like does the server take this, for a column of the select list.
		if indexOf(s.aliases, name.Name.O) < 0 {
			b.unsupported("the column %s is ambiguous", name.Name.O)
		}
		return value{}, false
	}
	return columns[i].value, true
}

// columnsOf returns those of the table that a qualifier names at one level.
func (b *builder) columnsOf(database, alias string, s *scope) (columns []column) {
	for _, t := range s.from.tables {
		if !strings.EqualFold(t.alias, alias) || database != "" && t.database != "" && !strings.EqualFold(t.database, database) {
			continue
		}
		// Whether case matters is a setting of the server's.
		if columns != nil || t.alias != alias && s.outer.hasAlias(alias) {
			b.unsupported("the name %s may stand for two tables", alias)
		}
		columns = t.columns
	}
	return columns
}

func (s *scope) hasAlias(alias string) bool {
	return s != nil && (slices.ContainsFunc(s.from.tables, func(t namedTable) bool { return t.alias == alias }) || s.outer.hasAlias(alias))
}
