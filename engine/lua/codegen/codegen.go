// Package codegen turns gopher-lua's syntax tree into instructions for its virtual machine.
//
// It takes the place of that library's own generator, which gives wrong results for multiple
// assignment, for assigning a call or an and/or to a variable that it reads, for mixed table
// constructors and for closures left by break. It also routes the operators that the machine gets
// wrong through the runtime, makes every loop and function pass a checkpoint, and remembers enough
// to word errors as Lua 5.1 does.
package codegen

import (
	"fmt"
	"math"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/tiercel-cache/tiercel/engine/lua/syntax"
)

// The machine's limits, and Lua's where they are lower.
const (
	maxRegisters = 250
	maxLocals    = 200
	maxUpvalues  = 60
	maxDepth     = 5000 // of the tree, in which a chain of operators or of elseif nests

	maxOperand   = 1<<9 - 1
	constantBit  = 1 << 8
	maxConstants = 1 << 18
	maxJump      = 1<<17 - 1

	statementsPerCheckpoint = 16
)

// ArrayLimit is the first index that the machine keeps in a table's hash part. It allocates every slot
// below an index that is written, so its own limit lets t[60000000] = true take a gigabyte.
const ArrayLimit = 1 << 15

// Links is what generated code uses of the runtime.
type Links struct {
	// Globals is indexed for every global that Constant does not know.
	Globals *vm.LTable
	// Constant returns the value of a global, or of a field of one, if it can never change.
	// Otherwise it returns nil.
	Constant func(global, field string) vm.LValue
	// ForEffect holds cheaper variants of constant functions, for calls whose results go unused.
	ForEffect map[vm.LValue]vm.LValue

	Concat, Length, Modulo, Power *vm.LFunction
	// List takes how many elements a constructor without keys has, and returns an empty table.
	List *vm.LFunction
	// SignedZero, by operator, takes a result of 0 and its operands, and returns it with its sign.
	SignedZero map[string]*vm.LFunction
	// Lengthen takes ArrayLimit and a value, which is about to be assigned to at that index.
	Lengthen *vm.LFunction
	// LoopBound converts a numeric for's start, limit or step; its second argument says which.
	LoopBound *vm.LFunction
	// InterruptCounter holds a link of a list that is chained through index 1. Each call and each round of a loop
	// moves it on, which is much cheaper than a call to Go and lets an __index at the end act as one.
	InterruptCounter *vm.Upvalue
}

// Compile generates a chunk's main function. Errors name the chunk as source.
func Compile(chunk []ast.Stmt, source string, links *Links) (main *vm.LFunction, err error) {
	defer syntax.Catch(&err)
	f := newFunction(&unit{Links: links, source: source}, nil)
	f.proto.IsVarArg = vm.VarArgIsVarArg
	f.statements(chunk)
	return &vm.LFunction{Proto: f.finish(), Upvalues: []*vm.Upvalue{links.InterruptCounter}}, nil
}

type unit struct {
	*Links
	source string
	depth  int
}

// A function is one being generated. Local i lives in register i, and temporaries above the locals.
type function struct {
	*unit
	parent    *function
	proto     *vm.FunctionProto
	notes     *notes
	constants map[constantKey]int
	locals    []local
	upvalues  []string
	free      int // the first unused register
	line      int
	loop      *loop
	slowPaths []slowPath

	usesDots       bool
	uncheckedSteps int
}

// constantKey keeps 0 and -0 apart.
type constantKey struct {
	value vm.LValue
	bits  uint64
}

func newFunction(u *unit, parent *function) *function {
	return &function{
		unit: u, parent: parent, proto: &vm.FunctionProto{NumUsedRegisters: 2},
		notes: &notes{source: u.source}, constants: map[constantKey]int{}, line: 1,
	}
}

func (f *function) finish() *vm.FunctionProto {
	f.emit(vm.OP_RETURN, 0, 1, 0)
	f.emitSlowPaths()
	f.proto.NumUpvalues = uint8(len(f.upvalues))
	f.notes.attach(f.proto)
	return f.proto
}

func (f *function) fail(format string, args ...any) {
	panic(&syntax.Error{Line: f.line, Message: fmt.Sprintf(format, args...)})
}

// enter guards the recursion over the tree; leave undoes it.
func (f *function) enter(node ast.PositionHolder) {
	f.at(node)
	f.depth++
	if f.depth > maxDepth {
		f.fail("chunk has too many syntax levels")
	}
}

func (f *function) leave() { f.depth-- }

func (f *function) at(node ast.PositionHolder) {
	if line := node.Line(); line > 0 {
		f.line = line
	}
}

func (f *function) pc() int { return len(f.proto.Code) }

func (f *function) emitWord(word uint32) {
	f.proto.Code = append(f.proto.Code, word)
	f.notes.lines = append(f.notes.lines, int32(f.line))
}

// emit also serves for the instructions with one wide operand, which is then b.
func (f *function) emit(op, a, b, c int) { f.emitWord(uint32(op<<26 | a<<18 | c<<9 | b)) }

// jump emits an instruction whose target is set later, and returns its address.
func (f *function) jump(op, a int) int {
	f.emit(op, a, 0, 0)
	return f.pc() - 1
}

func (f *function) aim(target int, jumps ...int) {
	for _, jump := range jumps {
		distance := target - jump - 1
		if max(distance, -distance) > maxJump {
			f.fail("control structure too long")
		}
		f.proto.Code[jump] |= uint32(distance + maxJump)
	}
}

func (f *function) land(jumps ...int) { f.aim(f.pc(), jumps...) }

// reserve takes n registers and returns the first.
func (f *function) reserve(n int) int {
	f.free += n
	if f.free > maxRegisters {
		f.fail("function or expression too complex")
	}
	// The machine drops a function's last register in a tail call, so one is kept spare.
	f.proto.NumUsedRegisters = max(f.proto.NumUsedRegisters, uint8(f.free+1))
	return f.free - n
}

func (f *function) constant(value vm.LValue) int {
	key := constantKey{value: value}
	if n, ok := value.(vm.LNumber); ok {
		key = constantKey{bits: math.Float64bits(float64(n))}
	}
	index, known := f.constants[key]
	if !known {
		index = len(f.proto.Constants)
		if index == maxConstants {
			f.fail("constant table overflow")
		}
		f.constants[key], f.proto.Constants = index, append(f.proto.Constants, value)
	}
	return index
}

// pushConstant loads a value into a new register.
func (f *function) pushConstant(value vm.LValue) int {
	register := f.reserve(1)
	f.emit(vm.OP_LOADK, register, f.constant(value), 0)
	return register
}

// constantOperand encodes a value for an operand that takes a register or a constant.
func (f *function) constantOperand(value vm.LValue) int {
	if index := f.constant(value); index < constantBit {
		return index | constantBit
	}
	return f.pushConstant(value)
}

func (f *function) move(to, from int) {
	if to != from {
		f.emit(vm.OP_MOVE, to, from, 0)
	}
}

// interruptCounter names Links.InterruptCounter, which is the main function's one upvalue.
const interruptCounter = "(interrupt counter)"

func (f *function) checkpoint() {
	f.keepSlowPathsInReach()
	link := f.reserve(1)
	f.emit(vm.OP_GETUPVAL, link, f.upvalue(interruptCounter), 0)
	f.emit(vm.OP_GETTABLE, link, link, f.constantOperand(vm.LNumber(1)))
	f.emit(vm.OP_SETUPVAL, link, f.upvalue(interruptCounter), 0)
	f.free, f.uncheckedSteps = link, 0
}
