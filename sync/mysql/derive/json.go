package derive

import (
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// A jsonForm says whether a value comes from a JSON document, where it may be a number or a string.
type jsonForm uint8

const (
	notJSON  jsonForm = iota
	unquoted          // as text: a number equals its digits, but 9 sorts after 10
	asJSON            // a number equals no string
)

func (b *builder) jsonFormOf(e ast.ExprNode, s *scope) jsonForm {
	if call, ok := bare(e).(*ast.FuncCallExpr); ok {
		switch call.FnName.L {
		case "json_extract":
			return asJSON
		case "json_unquote", "json_value":
			return unquoted
		}
	}
	v, _ := b.plainValue(e, s)
	if v.variable != nil && v.variable.column != nil && v.variable.column.Kind == schema.JSON {
		return asJSON
	}
	return v.json
}

// noteJSON notes a placeholder on one side of a comparison whose other side has a form.
func (b *builder) noteJSON(left, right ast.ExprNode, form jsonForm, s *scope) {
	if b.jsonFormOf(left, s) == form {
		b.noteInJSON(right, s)
	}
	if b.jsonFormOf(right, s) == form {
		b.noteInJSON(left, s)
	}
}

func (b *builder) noteInJSON(e ast.ExprNode, s *scope) {
	v, _ := b.plainValue(e, s)
	b.noteUse(v.variable, use{withJSON: true})
}

// noteJSONSearch notes the placeholders that a call looks for in a document.
func (b *builder) noteJSONSearch(call *ast.FuncCallExpr, s *scope) {
	for i, argument := range call.Args {
		switch call.FnName.L {
		case ast.JSONMemberOf:
			if i == 0 {
				b.noteInJSON(argument, s)
			}
		case "json_contains", "json_overlaps":
			built, ok := bare(argument).(*ast.FuncCallExpr)
			for j := 0; ok && j < len(built.Args); j++ {
				if built.FnName.L == "json_array" || built.FnName.L == "json_object" && j%2 == 1 {
					b.noteInJSON(built.Args[j], s)
				}
			}
		}
	}
}
