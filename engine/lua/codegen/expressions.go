package codegen

import (
	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

var arithmetic = map[string]int{"+": vm.OP_ADD, "-": vm.OP_SUB, "*": vm.OP_MUL, "/": vm.OP_DIV}

// known returns an expression's value if that is settled before it runs, and otherwise nil.
func (f *function) known(e ast.Expr) vm.LValue {
	switch e := e.(type) {
	case *ast.NilExpr:
		return vm.LNil
	case *ast.TrueExpr:
		return vm.LTrue
	case *ast.FalseExpr:
		return vm.LFalse
	case *ast.StringExpr:
		return vm.LString(e.Value)
	case *ast.NumberExpr:
		return f.number(e)
	case *ast.UnaryMinusOpExpr:
		if literal, ok := e.Expr.(*ast.NumberExpr); ok {
			return -f.number(literal)
		}
	case *ast.IdentExpr:
		if f.isGlobal(e.Value) {
			return f.Constant(e.Value, "")
		}
	case *ast.AttrGetExpr:
		table, isName := e.Object.(*ast.IdentExpr)
		if key, ok := e.Key.(*ast.StringExpr); ok && isName && key.Value != "" && f.isGlobal(table.Value) {
			return f.Constant(table.Value, key.Value)
		}
	}
	return nil
}

func (f *function) number(e *ast.NumberExpr) vm.LNumber {
	n, ok := numeral.Parse(e.Value)
	if !ok {
		f.fail("malformed number near '%s'", e.Value)
	}
	return vm.LNumber(n)
}

// push evaluates e into a new register.
func (f *function) push(e ast.Expr) int {
	register := f.reserve(1)
	f.into(register, e)
	return register
}

// register is push, except that a local stays where it is.
func (f *function) register(e ast.Expr) int {
	if name, ok := e.(*ast.IdentExpr); ok {
		if register, found := f.findLocal(name.Value); found {
			return register
		}
	}
	return f.push(e)
}

// operand is register, except that a constant needs none.
func (f *function) operand(e ast.Expr) int {
	if value := f.known(e); value != nil {
		return f.constantOperand(value)
	}
	return f.register(e)
}

// into evaluates e into a local or the last reserved register. A local is written only at the very
// end, since e may read it or fail.
func (f *function) into(to int, e ast.Expr) {
	f.enter(e)
	free := f.free
	if to >= len(f.locals) {
		f.free = to
	}
	if value := f.known(e); value != nil {
		f.emit(vm.OP_LOADK, to, f.constant(value), 0)
	} else {
		f.evaluate(to, e)
	}
	f.free = free
	f.leave()
}

func (f *function) evaluate(to int, e ast.Expr) {
	switch e := e.(type) {
	case *ast.IdentExpr:
		f.variable(to, e)
	case *ast.AttrGetExpr:
		table, key := f.register(e.Object), f.operand(e.Key)
		f.name(e.Object)
		f.emit(vm.OP_GETTABLE, to, table, key)
	case *ast.FuncCallExpr, *ast.Comma3Expr:
		f.move(to, f.pushOpen(e, 1))
	case *ast.FunctionExpr:
		f.closure(to, e)
	case *ast.TableExpr:
		f.move(to, f.table(e.Fields))
	case *ast.ArithmeticOpExpr:
		f.calculate(to, e)
	case *ast.StringConcatOpExpr:
		f.move(to, f.delegate(f.Concat, concatenated(e)...))
	case *ast.UnaryLenOpExpr:
		f.move(to, f.delegate(f.Length, e.Expr))
	case *ast.UnaryMinusOpExpr:
		operand := f.register(e.Expr)
		f.name(e.Expr)
		f.emit(vm.OP_UNM, to, operand, 0)
	case *ast.UnaryNotOpExpr:
		f.emit(vm.OP_NOT, to, f.register(e.Expr), 0)
	case *ast.RelationalOpExpr:
		holds := f.compare(true, e)
		f.emit(vm.OP_LOADBOOL, to, 0, 1)
		f.land(holds)
		f.emit(vm.OP_LOADBOOL, to, 1, 0)
	case *ast.LogicalOpExpr:
		result := f.push(e.Lhs)
		settled := f.test(e.Operator == "or", result)
		f.into(result, e.Rhs)
		f.land(settled)
		f.move(to, result)
	}
}

func (f *function) calculate(to int, e *ast.ArithmeticOpExpr) {
	switch e.Operator {
	case "%":
		f.move(to, f.delegate(f.Modulo, e.Lhs, e.Rhs))
		return
	case "^":
		f.move(to, f.delegate(f.Power, e.Lhs, e.Rhs))
		return
	}
	left, right := f.operand(e.Lhs), f.operand(e.Rhs)
	f.name(e.Lhs, e.Rhs)
	if !mayGiveNegativeZero(e.Operator, f.known(e.Lhs), f.known(e.Rhs)) {
		f.emit(arithmetic[e.Operator], to, left, right)
		return
	}
	// The machine drops the sign of a zero, so the operands are kept for the runtime to find it.
	result := to
	f.free = max(f.free, to+1)
	if to == left || to == right {
		result = f.reserve(1)
	}
	f.emit(arithmetic[e.Operator], result, left, right)
	f.slowPathIf(0, f.SignedZero[e.Operator], result, result, left, right)
	f.move(to, result)
}

func (f *function) variable(to int, e *ast.IdentExpr) {
	if register, found := f.findLocal(e.Value); found {
		f.move(to, register)
	} else if f.isGlobal(e.Value) {
		f.emit(vm.OP_GETTABLE, to, f.pushConstant(f.Globals), f.constantOperand(vm.LString(e.Value)))
	} else {
		f.emit(vm.OP_GETUPVAL, to, f.upvalue(e.Value), 0)
	}
}

func concatenated(e *ast.StringConcatOpExpr) (parts []ast.Expr) {
	for {
		next, more := e.Rhs.(*ast.StringConcatOpExpr)
		parts = append(parts, e.Lhs)
		if !more {
			return append(parts, e.Rhs)
		}
		e = next
	}
}

// delegate has the runtime apply an operator, and returns the result's register.
func (f *function) delegate(operator *vm.LFunction, operands ...ast.Expr) int {
	base := f.pushConstant(operator)
	for _, operand := range operands {
		f.push(operand)
	}
	f.name(operands...)
	f.emit(vm.OP_CALL, base, len(operands)+1, 2)
	return base
}

// jumpsIf appends the jumps that are taken if e's truth is as given. Otherwise the code falls through.
func (f *function) jumpsIf(truth bool, e ast.Expr, jumps []int) []int {
	f.enter(e)
	defer func(free int) { f.free = free; f.leave() }(f.free)
	if value := f.known(e); value != nil {
		if vm.LVAsBool(value) == truth {
			jumps = append(jumps, f.jump(vm.OP_JMP, 0))
		}
		return jumps
	}
	switch e := e.(type) {
	case *ast.UnaryNotOpExpr:
		return f.jumpsIf(!truth, e.Expr, jumps)
	case *ast.RelationalOpExpr:
		return append(jumps, f.compare(truth, e))
	case *ast.LogicalOpExpr:
		if (e.Operator == "or") == truth {
			return f.jumpsIf(truth, e.Rhs, f.jumpsIf(truth, e.Lhs, jumps))
		}
		settled := f.jumpsIf(!truth, e.Lhs, nil)
		jumps = f.jumpsIf(truth, e.Rhs, jumps)
		f.land(settled...)
		return jumps
	}
	return append(jumps, f.test(truth, f.register(e)))
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (f *function) test(truth bool, register int) (jump int) {
	f.emit(vm.OP_TEST, register, 0, bit(truth))
	return f.jump(vm.OP_JMP, 0)
}

func (f *function) compare(truth bool, e *ast.RelationalOpExpr) (jump int) {
	left, right := f.operand(e.Lhs), f.operand(e.Rhs)
	if e.Operator[0] == '>' {
		left, right = right, left
	}
	switch e.Operator {
	case "<", ">":
		f.emit(vm.OP_LT, bit(truth), left, right)
	case "<=", ">=":
		f.emit(vm.OP_LE, bit(truth), left, right)
	default:
		f.emit(vm.OP_EQ, bit(truth == (e.Operator == "==")), left, right)
	}
	return f.jump(vm.OP_JMP, 0)
}
