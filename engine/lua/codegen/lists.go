package codegen

import (
	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// isOpen reports whether e gives any number of values when it ends a list.
func isOpen(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// pushOpen evaluates a call or "..." to count values, or to all for MultRet, and returns the first's register.
func (f *function) pushOpen(e ast.Expr, count int) int {
	first := f.free
	if call, ok := e.(*ast.FuncCallExpr); ok {
		f.call(call, vm.OP_CALL, count)
	} else {
		f.usesDots = true
		if f.proto.IsVarArg == 0 {
			f.fail("cannot use '...' outside a vararg function near '...'")
		}
		f.emit(vm.OP_VARARG, first, count+1, 0)
	}
	f.free = first
	return f.reserve(max(count, 0))
}

// pushAll evaluates a list that follows some earlier values. It returns their total as instructions
// take it: one more, or 0 for all up to the top of the stack.
func (f *function) pushAll(list []ast.Expr, earlier int) int {
	for i, e := range list {
		if i == len(list)-1 && isOpen(e) {
			f.pushOpen(e, vm.MultRet)
			return 0
		}
		f.push(e)
	}
	return earlier + len(list) + 1
}

// pushExactly evaluates a whole list and keeps count values of it.
func (f *function) pushExactly(count int, list []ast.Expr) {
	end := f.free + count
	for i, e := range list {
		if i == len(list)-1 && isOpen(e) {
			f.pushOpen(e, max(end-f.free, 0))
		} else {
			f.push(e)
		}
	}
	if missing := end - f.free; missing > 0 {
		f.emit(vm.OP_LOADNIL, f.reserve(missing), end-1, 0)
	}
	f.free = end
}

// call leaves its results from the first free register on.
func (f *function) call(e *ast.FuncCallExpr, op, results int) {
	f.enter(e)
	defer f.leave()
	base, implicit := f.free, 0
	if e.Func == nil {
		self := f.pushReceiver(e.Receiver)
		key := f.constantOperand(vm.LString(e.Method))
		f.name(e.Receiver)
		f.emit(vm.OP_GETTABLE, base, self, key)
		f.free, implicit = self+1, 1
	} else if variant := f.ForEffect[f.known(e.Func)]; variant != nil && results == 0 {
		f.pushConstant(variant)
	} else {
		f.push(e.Func)
	}
	arguments := f.pushAll(e.Args, implicit)
	f.at(e)
	if e.Func == nil {
		f.note(0, Origin{Method, e.Method})
	} else {
		f.name(e.Func)
	}
	f.emit(op, base, arguments, results+1)
}

// pushReceiver takes a register for a method and one for its receiver, which it returns.
func (f *function) pushReceiver(e ast.Expr) int {
	if _, isCall := e.(*ast.FuncCallExpr); isCall { // or a chain of methods would take a register for each
		result := f.push(e)
		f.move(f.reserve(1), result)
		return result + 1
	}
	f.reserve(1)
	return f.push(e)
}

// table builds a constructor's table in a new register.
func (f *function) table(fields []*ast.Field) int {
	table, keyed := f.free, 0
	for _, field := range fields {
		keyed += bit(field.Key != nil)
	}
	switch {
	case len(fields) == 0: // left without a size, either part of a table starts with room for 32
		f.emit(vm.OP_NEWTABLE, f.reserve(1), 4, 1)
	case keyed > 0:
		f.emit(vm.OP_NEWTABLE, f.reserve(1), min(len(fields)-keyed, maxOperand), min(keyed, maxOperand))
	default:
		f.pushConstant(f.List)
		f.pushConstant(vm.LNumber(len(fields)))
		f.emit(vm.OP_CALL, table, 2, 2)
		f.free = table + 1
	}

	batch := 0
	flush := func(count int) {
		batch++
		if batch <= maxOperand {
			f.emit(vm.OP_SETLIST, table, count, batch)
		} else {
			f.emit(vm.OP_SETLIST, table, count, 0)
			f.emitWord(uint32(batch))
		}
		f.free = table + 1
	}
	for i, field := range fields {
		switch free := f.free; {
		case field.Key != nil:
			f.emit(vm.OP_SETTABLE, table, f.operand(field.Key), f.operand(field.Value))
			f.free = free
		case i == len(fields)-1 && isOpen(field.Value):
			f.pushOpen(field.Value, vm.MultRet)
			flush(0)
		case f.push(field.Value)-table == vm.FieldsPerFlush:
			flush(vm.FieldsPerFlush)
		}
		if (i+1)%statementsPerCheckpoint == 0 && i+1 < len(fields) {
			f.checkpoint()
		}
	}
	if pending := f.free - table - 1; pending > 0 {
		flush(pending)
	}
	return table
}
