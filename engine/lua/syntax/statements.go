package syntax

import "github.com/yuin/gopher-lua/ast"

func (p *parser) endsBlock() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", kindEOF:
		return true
	}
	return false
}

func (p *parser) block() (statements []ast.Stmt) {
	p.enter()
	defer p.leave()
	for isLast := false; !isLast && !p.endsBlock(); p.accept(";") {
		first := p.token
		isLast = first.kind == "return" || first.kind == "break"
		statements = append(statements, at(first.line, p.statement()))
	}
	return statements
}

// body is a block and its end.
func (p *parser) body(opening token) []ast.Stmt {
	statements := p.block()
	p.expectClosing("end", opening)
	return statements
}

func (p *parser) loopBody(opening token) []ast.Stmt {
	p.expect("do")
	return p.body(opening)
}

func (p *parser) statement() ast.Stmt {
	switch first := p.token; {
	case p.accept("if"):
		return p.branches(first)
	case p.accept("while"):
		return &ast.WhileStmt{Condition: p.expression(), Stmts: p.loopBody(first)}
	case p.accept("do"):
		return &ast.DoBlockStmt{Stmts: p.body(first)}
	case p.accept("for"):
		return p.forLoop(first)
	case p.accept("repeat"):
		statements := p.block()
		p.expectClosing("until", first)
		return &ast.RepeatStmt{Stmts: statements, Condition: p.expression()}
	case p.accept("function"):
		return &ast.FuncDefStmt{Name: p.functionName(), Func: p.function(first.line)}
	case p.accept("local"):
		return p.local()
	case p.accept("return"):
		if p.endsBlock() || p.token.kind == ";" {
			return &ast.ReturnStmt{}
		}
		return &ast.ReturnStmt{Exprs: p.expressions()}
	case p.accept("break"):
		return &ast.BreakStmt{}
	}
	return p.callOrAssignment()
}

func (p *parser) branch() *ast.IfStmt {
	condition := p.expression()
	p.expect("then")
	return &ast.IfStmt{Condition: condition, Then: p.block()}
}

func (p *parser) branches(opening token) ast.Stmt {
	first := p.branch()
	last := first
	for p.accept("elseif") {
		line := p.lastLine
		next := at(line, p.branch())
		last.Else, last = []ast.Stmt{next}, next
	}
	if p.accept("else") {
		last.Else = p.block()
	}
	p.expectClosing("end", opening)
	return first
}

func (p *parser) names() []string {
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	return names
}

func (p *parser) forLoop(opening token) ast.Stmt {
	names := p.names()
	if len(names) == 1 && p.accept("=") {
		loop := &ast.NumberForStmt{Name: names[0], Init: p.expression()}
		p.expect(",")
		loop.Limit = p.expression()
		if p.accept(",") {
			loop.Step = p.expression()
		}
		loop.Stmts = p.loopBody(opening)
		return loop
	}
	if len(names) == 1 && p.token.kind != "in" {
		p.fail("'=' or 'in' expected")
	}
	p.expect("in")
	return &ast.GenericForStmt{Names: names, Exprs: p.expressions(), Stmts: p.loopBody(opening)}
}

func (p *parser) functionName() *ast.FuncName {
	path := p.variable()
	for p.accept(".") {
		path = p.field(path)
	}
	if p.accept(":") {
		return &ast.FuncName{Receiver: path, Method: p.name()}
	}
	return &ast.FuncName{Func: path}
}

func (p *parser) local() ast.Stmt {
	if p.accept("function") {
		s := &ast.LocalAssignStmt{Names: []string{p.name()}}
		s.Exprs = []ast.Expr{p.function(p.token.line)}
		s.SetLastLine(p.lastLine) // which is all that tells it from "local f = function"
		return s
	}
	s := &ast.LocalAssignStmt{Names: p.names()}
	if p.accept("=") {
		s.Exprs = p.expressions()
	}
	return s
}

func (p *parser) callOrAssignment() ast.Stmt {
	target, form := p.suffixed()
	if form == formCall {
		return &ast.FuncCallStmt{Expr: target}
	}
	var targets []ast.Expr
	for ; ; target, form = p.suffixed() {
		if form != formVariable {
			p.fail("syntax error")
		}
		targets = append(targets, target)
		if !p.accept(",") {
			break
		}
	}
	p.expect("=")
	return &ast.AssignStmt{Lhs: targets, Rhs: p.expressions()}
}
