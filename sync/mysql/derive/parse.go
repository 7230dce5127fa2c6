package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own nodes for literals, for use outside TiDB

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// parseQuery reads the text that the server gets, which has no comments for the two to read differently.
func (b *builder) parseQuery(q Query) (ast.Node, error) {
	b.placeholderAt = map[int]int{}
	offset := 0
	for i, param := range q.Text.Params {
		offset += len(q.Text.Parts[i])
		if at := slices.IndexFunc(q.Names, func(name string) bool { return strings.EqualFold(name, param) }); at >= 0 && q.Selects == nil {
			b.placeholderAt[offset] = at
		}
		offset++
	}
	return b.parse(q.Text.SQL(func(int) string { return "?" }), q.SQLMode)
}

func (b *builder) parse(text, sqlMode string) (_ ast.Node, err error) {
	if b.text += len(text); b.text > maxText {
		return nil, UnsupportedError(fmt.Sprintf("it is longer than %d bytes", maxText))
	}
	defer func() {
		if recover() != nil { // as for a decimal of very many digits
			err = UnsupportedError("the parser cannot read it")
		}
	}()
	var mode mysql.SQLMode
	for name := range strings.SplitSeq(sqlMode, ",") {
		mode |= mysql.Str2SQLMode[name]
	}
	p := parser.New()
	p.SetSQLMode(mode)
	statement, err := p.ParseOneStmt(text, "", "")
	if err != nil {
		_, near, _ := strings.Cut(err.Error(), `near "`)
		return nil, UnsupportedError(fmt.Sprintf("the parser stops at %.30q", strings.TrimSuffix(strings.TrimSpace(near), `"`)))
	}
	switch statement.(type) {
	case *ast.SelectStmt, *ast.SetOprStmt:
	default:
		return nil, source.Misfit("the query is not a SELECT")
	}
	c := clauseSet{}
	statement.Accept(c)
	return statement, c.check(text)
}

// A clauseSet holds the keyword of each clause in a tree. Around nested parentheses the parser
// lets an outer clause replace an inner one, which must not go unnoticed.
type clauseSet map[ast.Node]string

func (c clauseSet) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case *ast.SelectStmt:
		if n.SelectIntoOpt != nil {
			c[n.SelectIntoOpt] = "INTO"
		}
	case *ast.Limit:
		c[n] = "LIMIT"
	case *ast.OrderByClause:
		c[n] = "ORDER"
	case *ast.WithClause:
		c[n] = "WITH"
	case *ast.GroupByClause:
		if n.Rollup {
			c[n] = "WITH"
		}
	}
	return node, false
}

func (clauseSet) Leave(node ast.Node) (ast.Node, bool) { return node, true }

func (c clauseSet) check(text string) error {
	found := map[string]int{}
	for _, keyword := range c {
		found[keyword]++
	}
	if found["INTO"] > 0 {
		return source.Misfit("the query has INTO; want a SELECT that returns its rows")
	}
	written := sqltext.CountWords(text)
	written["LIMIT"] += written["FETCH"]
	for _, keyword := range []string{"LIMIT", "ORDER", "WITH"} {
		if found[keyword] < written[keyword] {
			return UnsupportedError("the parser passes over one " + keyword)
		}
	}
	return nil
}
