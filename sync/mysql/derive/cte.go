package derive

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// A cte is a common table expression. Each use reads its definition anew, as a derived table.
type cte struct {
	*ast.CommonTableExpression
	clause *ast.WithClause
	sees   *scope

	// While it is being read: the names of its columns once they are known, and whether it has used itself.
	open, recursed bool
	names          []string
}

// with returns a scope inside s, with the expressions of a clause if there is one.
func (b *builder) with(clause *ast.WithClause, s *scope) *scope {
	if clause == nil || !b.spend(len(clause.CTEs)) {
		return s
	}
	for outer := s; outer != nil; outer = outer.outer {
		if outer.cte != nil && outer.cte.clause == clause { // the parser hangs it on two nodes
			return s
		}
	}
	for _, definition := range clause.CTEs {
		c := &cte{CommonTableExpression: definition, clause: clause, sees: s}
		s = s.inner()
		s.cte = c
		if clause.IsRecursive {
			c.sees = s
		}
	}
	return s
}

func (b *builder) findCTE(name *ast.TableName, s *scope) *cte {
	for ; s != nil && name.Schema.O == "" && b.spend(1); s = s.outer {
		switch c := s.cte; {
		case c == nil:
		case c.Name.O == name.Name.O:
			return c
		case strings.EqualFold(c.Name.O, name.Name.O), c.open && c.clause.IsRecursive && slices.ContainsFunc(c.following(), func(later *ast.CommonTableExpression) bool {
			return strings.EqualFold(later.Name.O, name.Name.O)
		}):
			b.unsupported("servers differ on whether %s is a table or a common table expression", name.Name.O)
		}
	}
	return nil
}

func (c *cte) following() []*ast.CommonTableExpression {
	return c.clause.CTEs[slices.Index(c.clause.CTEs, c.CommonTableExpression)+1:]
}

func (b *builder) expand(c *cte) relation {
	if c.open {
		if c.recursed = true; c.names == nil {
			b.unsupported("%s uses itself before it has columns", c.Name.O)
		}
		return relation{columns: b.renamed(make([]column, len(c.names)), c.names)}
	}
	c.open, c.recursed, c.names = true, false, originals(c.ColNameList)
	var r relation
	if union, ok := c.Query.Query.(*ast.SetOprStmt); ok && b.enter() {
		r = b.setStatement(union, c.sees, c)
		b.depth--
	} else {
		r = b.query(c.Query.Query, c.sees)
	}
	c.open, r.columns = false, b.renamed(r.columns, originals(c.ColNameList))
	if !c.recursed {
		return r
	}
	// One changed row can lead to any others, so nothing carries in or out.
	readAll(r.columns)
	return relation{columns: b.renamed(make([]column, len(c.names)), c.names)}
}
