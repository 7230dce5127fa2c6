// Package derive works out, from a policy's SELECT, which keys a change to each table reaches.
package derive

import (
	"errors"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own nodes for literals, for use outside TiDB

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

// Check refuses a statement that starts as a SELECT does, but is none. It passes what it cannot parse.
func Check(query *sqltext.Query, sqlMode string) error {
	p := parser.New()
	var mode mysql.SQLMode
	for name := range strings.SplitSeq(sqlMode, ",") {
		mode |= mysql.Str2SQLMode[name]
	}
	p.SetSQLMode(mode)
	statement, _ := p.ParseOneStmt(query.SQL(func(int) string { return "?" }), "", "")
	switch statement.(type) {
	case nil, *ast.SelectStmt, *ast.SetOprStmt:
		return nil
	}
	return errors.New("the query is not a SELECT")
}
