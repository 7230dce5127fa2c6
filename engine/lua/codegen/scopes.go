package codegen

import (
	"slices"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

type local struct {
	name           string // empty for a hidden one
	captured, used bool
}

// declare names the next registers, which have been reserved.
func (f *function) declare(names ...string) {
	for _, name := range names {
		f.locals = append(f.locals, local{name: name})
	}
	if len(f.locals) > maxLocals {
		f.fail("function has more than %d local variables", maxLocals)
	}
}

func (f *function) findLocal(name string) (register int, found bool) {
	for i := len(f.locals) - 1; i >= 0; i-- {
		if f.locals[i].name == name {
			f.locals[i].used = true
			return i, true
		}
	}
	return 0, false
}

func (f *function) isGlobal(name string) bool {
	for ; f != nil; f = f.parent {
		if _, found := f.findLocal(name); found {
			return false
		}
	}
	return true
}

// upvalue numbers a variable of an enclosing function.
func (f *function) upvalue(name string) int {
	if index := slices.Index(f.upvalues, name); index >= 0 {
		return index
	}
	f.upvalues = append(f.upvalues, name)
	if len(f.upvalues) > maxUpvalues+1 { // and the interrupt counter
		f.fail("function has more than %d upvalues", maxUpvalues)
	}
	return len(f.upvalues) - 1
}

// closeFrom detaches closures from the locals in register first and above, which are about to end.
func (f *function) closeFrom(first int) {
	if slices.ContainsFunc(f.locals[first:], func(l local) bool { return l.captured }) {
		f.emit(vm.OP_CLOSE, first, 0, 0)
	}
}

func (f *function) endScope(first int) {
	f.closeFrom(first)
	f.locals, f.free = f.locals[:first], first
}

func (f *function) closure(to int, e *ast.FunctionExpr) {
	inner := newFunction(f.unit, f)
	inner.at(e)
	inner.reserve(len(e.ParList.Names))
	inner.declare(e.ParList.Names...)
	inner.proto.NumParameters = uint8(inner.free)
	if e.ParList.HasVargs {
		inner.proto.IsVarArg = vm.VarArgIsVarArg
		inner.reserve(1)
		inner.declare("arg")
	}
	inner.checkpoint()
	inner.statements(e.Stmts)
	if e.ParList.HasVargs && !inner.usesDots && inner.locals[inner.proto.NumParameters].used {
		inner.proto.IsVarArg |= vm.VarArgNeedsArg
	}
	if len(f.proto.FunctionPrototypes) == maxConstants {
		f.fail("too many functions")
	}
	f.emit(vm.OP_CLOSURE, to, len(f.proto.FunctionPrototypes), 0)
	f.proto.FunctionPrototypes = append(f.proto.FunctionPrototypes, inner.finish())
	for _, name := range inner.upvalues {
		if register, found := f.findLocal(name); found {
			f.locals[register].captured = true
			f.emit(vm.OP_MOVE, 0, register, 0)
		} else {
			f.emit(vm.OP_GETUPVAL, 0, f.upvalue(name), 0)
		}
	}
}
