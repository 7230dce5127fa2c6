package syntax

import "github.com/yuin/gopher-lua/ast"

// A precedence says how tightly a binary operator binds on each side. It is zero for any other token.
type precedence struct{ left, right int }

const unaryPrecedence = 8

var precedences = map[string]precedence{
	"or": {1, 1}, "and": {2, 2},
	"<": {3, 3}, ">": {3, 3}, "<=": {3, 3}, ">=": {3, 3}, "~=": {3, 3}, "==": {3, 3},
	"..": {5, 4}, "+": {6, 6}, "-": {6, 6}, "*": {7, 7}, "/": {7, 7}, "%": {7, 7}, "^": {10, 9},
}

func (p *parser) expression() ast.Expr { return p.operation(0) }

func (p *parser) expressions() []ast.Expr {
	list := []ast.Expr{p.expression()}
	for p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

// operation takes the operators that bind more tightly than limit.
func (p *parser) operation(limit int) ast.Expr {
	p.enter()
	defer p.leave()
	e := p.operand()
	for precedences[p.token.kind].left > limit {
		operator := p.advance().kind
		e = at(e.Line(), binary(operator, e, p.operation(precedences[operator].right)))
	}
	return e
}

func binary(operator string, left, right ast.Expr) ast.Expr {
	switch operator {
	case "or", "and":
		return &ast.LogicalOpExpr{Operator: operator, Lhs: left, Rhs: right}
	case "<", ">", "<=", ">=", "~=", "==":
		return &ast.RelationalOpExpr{Operator: operator, Lhs: left, Rhs: right}
	case "..":
		return &ast.StringConcatOpExpr{Lhs: left, Rhs: right}
	}
	return &ast.ArithmeticOpExpr{Operator: operator, Lhs: left, Rhs: right}
}

func (p *parser) operand() (e ast.Expr) {
	first := p.token
	switch {
	case first.kind == kindName || first.kind == "(":
		e, _ = p.suffixed()
		return e
	case first.kind == "{":
		e = p.table()
	case p.accept(kindNumber):
		e = &ast.NumberExpr{Value: first.text}
	case p.accept(kindString):
		e = &ast.StringExpr{Value: first.text}
	case p.accept("nil"):
		e = &ast.NilExpr{}
	case p.accept("true"):
		e = &ast.TrueExpr{}
	case p.accept("false"):
		e = &ast.FalseExpr{}
	case p.accept("..."):
		e = &ast.Comma3Expr{}
	case p.accept("function"):
		e = p.function(p.token.line)
	case p.accept("not"):
		e = &ast.UnaryNotOpExpr{Expr: p.operation(unaryPrecedence)}
	case p.accept("-"):
		e = &ast.UnaryMinusOpExpr{Expr: p.operation(unaryPrecedence)}
	case p.accept("#"):
		e = &ast.UnaryLenOpExpr{Expr: p.operation(unaryPrecedence)}
	default:
		p.fail("unexpected symbol")
	}
	return at(first.line, e)
}

// A form says which statement an expression can begin. The tree alone does not, as it has no parentheses.
type form int

const (
	formValue form = iota
	formVariable
	formCall
)

// suffixed takes a name or parentheses, and the indexes and calls that follow.
func (p *parser) suffixed() (e ast.Expr, f form) {
	switch p.token.kind {
	case kindName:
		e, f = p.variable(), formVariable
	case "(":
		e, f = p.parenthesized(), formValue
	default:
		p.fail("unexpected symbol")
	}
	for {
		switch {
		case p.accept("."):
			e, f = p.field(e), formVariable
		case p.accept("["):
			e, f = at(e.Line(), &ast.AttrGetExpr{Object: e, Key: p.index()}), formVariable
		case p.accept(":"):
			e, f = p.call(&ast.FuncCallExpr{Receiver: e, Method: p.name()}), formCall
		case p.token.kind == "(" || p.token.kind == "{" || p.token.kind == kindString:
			e, f = p.call(&ast.FuncCallExpr{Func: e}), formCall
		default:
			return e, f
		}
	}
}

func (p *parser) variable() ast.Expr {
	name := p.expect(kindName)
	return at(name.line, &ast.IdentExpr{Value: name.text})
}

func (p *parser) parenthesized() ast.Expr {
	opening := p.advance()
	e := p.expression()
	p.expectClosing(")", opening)
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return e
}

// key takes a name that stands for a string.
func (p *parser) key() ast.Expr {
	name := p.expect(kindName)
	return at(name.line, &ast.StringExpr{Value: name.text})
}

func (p *parser) field(table ast.Expr) ast.Expr {
	return at(table.Line(), &ast.AttrGetExpr{Object: table, Key: p.key()})
}

// index takes what follows an opening bracket.
func (p *parser) index() ast.Expr {
	key := p.expression()
	p.expect("]")
	return key
}

// call takes a call's arguments. Its line is theirs.
func (p *parser) call(e *ast.FuncCallExpr) ast.Expr {
	first := p.token
	switch {
	case first.kind == "{":
		e.Args = []ast.Expr{p.table()}
	case p.accept(kindString):
		e.Args = []ast.Expr{at(first.line, &ast.StringExpr{Value: first.text})}
	case first.kind != "(":
		p.fail("function arguments expected")
	case first.line != p.lastLine:
		p.fail("ambiguous syntax (function call x new statement)")
	default:
		p.advance()
		if p.token.kind != ")" {
			e.Args = p.expressions()
		}
		p.expectClosing(")", first)
	}
	return at(first.line, e)
}

func (p *parser) table() ast.Expr {
	opening, table := p.advance(), &ast.TableExpr{}
	for more := true; more && p.token.kind != "}"; more = p.accept(",") || p.accept(";") {
		field := &ast.Field{}
		if p.token.kind == kindName && p.lookAhead().kind == "=" {
			field.Key = p.key()
		} else if p.accept("[") {
			field.Key = p.index()
		}
		if field.Key != nil {
			p.expect("=")
		}
		field.Value = p.expression()
		table.Fields = append(table.Fields, field)
	}
	p.expectClosing("}", opening)
	return at(opening.line, table)
}

// function takes the parameters and body of one that starts on a line.
func (p *parser) function(line int) *ast.FunctionExpr {
	parameters := &ast.ParList{}
	p.expect("(")
	for more := p.token.kind != ")"; more; more = !parameters.HasVargs && p.accept(",") {
		switch {
		case p.token.kind == kindName:
			parameters.Names = append(parameters.Names, p.name())
		case p.accept("..."):
			parameters.HasVargs = true
		default:
			p.fail("<name> or '...' expected")
		}
	}
	p.expect(")")
	return at(line, &ast.FunctionExpr{ParList: parameters, Stmts: p.body(token{kind: "function", line: line})})
}
