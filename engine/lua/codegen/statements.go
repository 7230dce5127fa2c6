package codegen

import (
	"slices"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

type loop struct {
	first  int // its first local
	breaks []int
}

func (f *function) block(statements []ast.Stmt) {
	first := len(f.locals)
	f.statements(statements)
	f.endScope(first)
}

func (f *function) statements(statements []ast.Stmt) {
	for _, s := range statements {
		f.enter(s)
		f.uncheckedSteps++
		if f.uncheckedSteps == statementsPerCheckpoint {
			f.checkpoint()
		}
		f.statement(s)
		f.free = len(f.locals)
		f.leave()
	}
}

func (f *function) statement(s ast.Stmt) {
	switch s := s.(type) {
	case *ast.LocalAssignStmt:
		f.localAssignment(s)
	case *ast.AssignStmt:
		f.assignment(s.Lhs, s.Rhs)
	case *ast.FuncDefStmt:
		f.definition(s)
	case *ast.FuncCallStmt:
		call, ok := s.Expr.(*ast.FuncCallExpr)
		if !ok || call.AdjustRet {
			f.fail("syntax error near ')'")
		}
		f.call(call, vm.OP_CALL, 0)
	case *ast.ReturnStmt:
		f.returning(s.Exprs)
	case *ast.DoBlockStmt:
		f.block(s.Stmts)
	case *ast.IfStmt:
		f.branch(s)
	case *ast.BreakStmt:
		if f.loop == nil {
			f.fail("no loop to break")
		}
		f.closeFrom(f.loop.first)
		f.loop.breaks = append(f.loop.breaks, f.jump(vm.OP_JMP, 0))
	case *ast.WhileStmt:
		f.looping(func() { f.while(s) })
	case *ast.RepeatStmt:
		f.looping(func() { f.repeat(s) })
	case *ast.NumberForStmt:
		f.looping(func() { f.numericFor(s) })
	case *ast.GenericForStmt:
		f.looping(func() { f.genericFor(s) })
	default:
		f.fail("Lua 5.1 has no goto or labels")
	}
}

func (f *function) localAssignment(s *ast.LocalAssignStmt) {
	// Only "local function f" has a last line. Unlike "local f = function", its body sees f.
	if s.LastLine() > 0 {
		register := f.reserve(1)
		f.declare(s.Names...)
		f.into(register, s.Exprs[0])
		return
	}
	f.pushExactly(len(s.Names), s.Exprs)
	f.declare(s.Names...)
}

func (f *function) definition(s *ast.FuncDefStmt) {
	target := s.Name.Func
	if target == nil {
		target = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
		s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
	}
	f.assignment([]ast.Expr{target}, []ast.Expr{s.Func})
}

// A place is the left side of an assignment, with any table and key already evaluated.
type place struct {
	op           int // MOVE, SETUPVAL or SETTABLE
	index, key   int
	tableOperand ast.Expr
}

// place copies the locals that it uses if isolated is set, since the same statement may assign them.
func (f *function) place(target ast.Expr, isolated bool) place {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		if isolated {
			return place{vm.OP_SETTABLE, f.push(field.Object), f.push(field.Key), field.Object}
		}
		return place{vm.OP_SETTABLE, f.register(field.Object), f.operand(field.Key), field.Object}
	}
	name := target.(*ast.IdentExpr).Value
	if register, found := f.findLocal(name); found {
		return place{op: vm.OP_MOVE, index: register}
	}
	if f.isGlobal(name) {
		return place{op: vm.OP_SETTABLE, index: f.pushConstant(f.Globals), key: f.constantOperand(vm.LString(name))}
	}
	return place{op: vm.OP_SETUPVAL, index: f.upvalue(name)}
}

func (f *function) store(p place, value int) {
	switch p.op {
	case vm.OP_MOVE:
		f.move(p.index, value)
	case vm.OP_SETUPVAL:
		f.emit(p.op, value, p.index, 0)
		for outer := f; outer != nil && !outer.notes.assignsUpvalue; outer = outer.parent {
			outer.notes.assignsUpvalue = true
		}
	default:
		if p.key&constantBit == 0 {
			f.slowPathIf(ArrayLimit, f.Lengthen, noResult, p.key, p.index)
		}
		f.name(p.tableOperand)
		f.emit(p.op, p.index, p.key, value)
	}
}

func (f *function) assignment(targets, values []ast.Expr) {
	if len(targets) == 1 && len(values) == 1 {
		switch p := f.place(targets[0], false); p.op {
		case vm.OP_MOVE:
			f.into(p.index, values[0])
		case vm.OP_SETUPVAL:
			f.store(p, f.register(values[0]))
		default:
			f.store(p, f.operand(values[0]))
		}
		return
	}
	places := make([]place, len(targets))
	for i, target := range targets {
		places[i] = f.place(target, true)
	}
	first := f.free
	f.pushExactly(len(places), values)
	for i, p := range slices.Backward(places) {
		f.store(p, first+i)
	}
}

func (f *function) returning(values []ast.Expr) {
	first := f.free
	if len(values) == 1 {
		// A library function cannot recurse, and is spared the dearer instruction.
		if call, ok := values[0].(*ast.FuncCallExpr); ok && !call.AdjustRet && f.known(call.Func) == nil {
			f.call(call, vm.OP_TAILCALL, vm.MultRet)
			return
		}
		if !isOpen(values[0]) {
			f.emit(vm.OP_RETURN, f.register(values[0]), 2, 0)
			return
		}
	}
	f.emit(vm.OP_RETURN, first, f.pushAll(values, 0), 0)
}

func (f *function) branch(s *ast.IfStmt) {
	otherwise := f.jumpsIf(false, s.Condition, nil)
	f.block(s.Then)
	if len(s.Else) == 0 {
		f.land(otherwise...)
		return
	}
	end := f.jump(vm.OP_JMP, 0)
	f.land(otherwise...)
	f.block(s.Else)
	f.land(end)
}

func (f *function) looping(generate func()) {
	outer, first := f.loop, len(f.locals)
	f.loop = &loop{first: first}
	generate()
	f.land(f.loop.breaks...)
	f.loop, f.locals = outer, f.locals[:first]
}

// beginRound returns the round's address.
func (f *function) beginRound() int {
	start := f.pc()
	f.checkpoint()
	return start
}

func (f *function) while(s *ast.WhileStmt) {
	start := f.beginRound()
	exits := f.jumpsIf(false, s.Condition, nil)
	f.block(s.Stmts)
	f.aim(start, f.jump(vm.OP_JMP, 0))
	f.land(exits...)
}

func (f *function) repeat(s *ast.RepeatStmt) {
	start := f.beginRound()
	f.statements(s.Stmts)
	exits := f.jumpsIf(true, s.Condition, nil)
	f.closeFrom(f.loop.first)
	f.aim(start, f.jump(vm.OP_JMP, 0))
	f.land(exits...)
	f.endScope(f.loop.first)
}

func (f *function) numericFor(s *ast.NumberForStmt) {
	base, bounds := f.free, []ast.Expr{s.Init, s.Limit, s.Step}
	if s.Step == nil {
		bounds[2] = &ast.NumberExpr{Value: "1"}
	}
	for _, bound := range bounds {
		f.push(bound)
	}
	for i, role := range []string{"initial value", "limit", "step"} {
		_, isLength := bounds[i].(*ast.UnaryLenOpExpr)
		if _, isNumber := f.known(bounds[i]).(vm.LNumber); !isNumber && !isLength {
			converter := f.pushConstant(f.LoopBound)
			f.move(f.reserve(1), base+i)
			f.pushConstant(vm.LString(role))
			f.emit(vm.OP_CALL, converter, 3, 2)
			f.move(base+i, converter)
			f.free = converter
		}
	}
	f.declare("", "", "")
	entry := f.jump(vm.OP_FORPREP, base)
	start := f.forBody([]string{s.Name}, s.Stmts)
	f.land(entry)
	f.aim(start, f.jump(vm.OP_FORLOOP, base))
}

func (f *function) genericFor(s *ast.GenericForStmt) {
	base := f.free
	f.pushExactly(3, s.Exprs)
	f.declare("", "", "")
	entry := f.jump(vm.OP_JMP, 0)
	start := f.forBody(s.Names, s.Stmts)
	f.land(entry)
	f.at(s)
	f.emit(vm.OP_TFORLOOP, base, 0, len(s.Names))
	f.aim(start, f.jump(vm.OP_JMP, 0))
}

func (f *function) forBody(names []string, body []ast.Stmt) (start int) {
	first := f.reserve(len(names))
	f.declare(names...)
	start = f.beginRound()
	f.statements(body)
	f.endScope(first)
	return start
}
