package codegen

import (
	"cmp"
	"fmt"
	"slices"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Origin says where a value came from, as in: local 'n'. Its Kind is empty if that is not known.
type Origin struct{ Kind, Name string }

// Method is the Kind of a function that is called with a colon.
const Method = "method"

// notes are what the runtime needs to know of a function's instructions, mostly for error messages.
type notes struct {
	source  string
	lines   []int32
	origins []operandNote // in the order of their instructions

	assignsUpvalue bool
}

type operandNote struct {
	pc, operand int32
	Origin
}

// attach stores the notes as the last constant. The machine reveals no instruction's address, only
// its line, so it is told that the one is the other.
func (n *notes) attach(proto *vm.FunctionProto) {
	proto.Constants = append(proto.Constants, &vm.LUserData{Value: n})
	proto.DbgSourcePositions = make([]int, len(proto.Code))
	for pc := range proto.Code {
		proto.DbgSourcePositions[pc] = pc
	}
}

func notesOf(proto *vm.FunctionProto) *notes {
	return proto.Constants[len(proto.Constants)-1].(*vm.LUserData).Value.(*notes)
}

// AssignsUpvalue reports whether a function, or one within it, assigns to a variable of an outer one.
func AssignsUpvalue(proto *vm.FunctionProto) bool { return notesOf(proto).assignsUpvalue }

func (f *function) note(operand int, origin Origin) {
	f.notes.origins = append(f.notes.origins, operandNote{int32(f.pc()), int32(operand), origin})
}

// name records where the next instruction's operands come from.
func (f *function) name(operands ...ast.Expr) {
	for i, operand := range operands {
		switch e := operand.(type) {
		case *ast.IdentExpr:
			kind := "upvalue"
			if _, found := f.findLocal(e.Value); found {
				kind = "local"
			} else if f.isGlobal(e.Value) {
				kind = "global"
			}
			f.note(i, Origin{kind, e.Value})
		case *ast.AttrGetExpr:
			origin := Origin{"field", "?"}
			if key, ok := e.Key.(*ast.StringExpr); ok {
				origin.Name = key.Value
			}
			f.note(i, origin)
		}
	}
}

// Site is an instruction that is being run. The zero Site stands for a function written in Go.
type Site struct {
	Source string
	Line   int

	proto   *vm.FunctionProto
	pc      int
	origins []operandNote
}

// SiteAt returns what the function so many levels up a thread's stack is running.
func SiteAt(thread *vm.LState, level int) Site {
	frame, found := thread.GetStack(level)
	if !found {
		return Site{}
	}
	value, _ := thread.GetInfo("fl", frame, vm.LNil) // fails only for other letters
	proto := value.(*vm.LFunction).Proto
	if proto == nil {
		return Site{}
	}
	n, pc := notesOf(proto), frame.CurrentLine
	first, _ := slices.BinarySearchFunc(n.origins, pc, func(note operandNote, pc int) int { return cmp.Compare(int(note.pc), pc) })
	return Site{n.source, int(n.lines[pc]), proto, pc, n.origins[first:]}
}

// IsLua reports whether the site is in Lua code.
func (s Site) IsLua() bool { return s.proto != nil }

// Prefix is what an error raised here starts with.
func (s Site) Prefix() string {
	if !s.IsLua() {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", s.Source, s.Line)
}

// Origin describes an operand, counted from 0. That of a call is the function.
func (s Site) Origin(operand int) Origin {
	for _, note := range s.origins {
		if int(note.pc) != s.pc {
			break
		}
		if int(note.operand) == operand {
			return note.Origin
		}
	}
	return Origin{}
}

// Operands returns the values that the innermost instruction of a thread was working on when it
// failed, numbered as for Origin.
func (s Site) Operands(thread *vm.LState) (first, second vm.LValue) {
	word := int(s.proto.Code[s.pc])
	value := func(operand int) vm.LValue {
		if operand&constantBit != 0 {
			return s.proto.Constants[operand&^constantBit]
		}
		return thread.Get(operand + 1)
	}
	switch word >> 26 {
	case vm.OP_SETTABLE, vm.OP_CALL, vm.OP_TAILCALL, vm.OP_TFORLOOP:
		return value(word >> 18 & 0xff), vm.LNil
	}
	return value(word & maxOperand), value(word >> 9 & maxOperand)
}
