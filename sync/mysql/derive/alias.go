package derive

import (
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

// Aliases maps each name that a query gives a column, in lower case, to the names that it stands for.
// An expression's is "". It is empty for a query that the parser cannot read.
type Aliases map[string][]string

// AliasesIn finds them in a query and its subqueries.
func AliasesIn(query *sqltext.Query, sqlMode string) Aliases {
	aliases := Aliases{}
	if statement, err := new(builder).parse(query.SQL(func(int) string { return "?" }), sqlMode); err == nil {
		statement.Accept(aliases)
	}
	return aliases
}

// Enter implements ast.Visitor.
func (a Aliases) Enter(node ast.Node) (ast.Node, bool) {
	if field, ok := node.(*ast.SelectField); ok && field.AsName.L != "" {
		name := ""
		if column, ok := field.Expr.(*ast.ColumnNameExpr); ok {
			name = column.Name.Name.L
		}
		a[field.AsName.L] = append(a[field.AsName.L], name)
	}
	return node, false
}

// Leave implements ast.Visitor.
func (Aliases) Leave(node ast.Node) (ast.Node, bool) { return node, true }

// Origins returns the names that a name in lower case may stand for in the end, which is itself if it is no alias.
func (a Aliases) Origins(name string) (origins []string) {
	seen := map[string]bool{}
	for pending := []string{name}; len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; seen[name] || a[name] == nil {
			origins = append(origins, name)
		} else {
			seen[name], pending = true, append(pending, a[name]...)
		}
	}
	return origins
}
