// Package lua is a Lua 5.1 runtime on gopher-lua's virtual machine: threads, errors, operators, tables, and limits
// on time and memory. It has no globals of its own. The libraries lie below it, and what Redis adds in script/sandbox.
package lua

import (
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
)

// Runtime runs one script at a time. It is not safe for concurrent use.
type Runtime struct {
	Limits  Limits
	Scratch Scratch
	Tables  Tables
	Env     *Environment // of the running script
	// Unindexable is the hidden metatable of all values but tables and strings.
	Unindexable *vm.LTable

	root    *vm.LState
	threads []*vm.LState // for protected calls, by depth
	depth   int
	// outermost and guarded are the functions at the bottom of those threads.
	outermost, guarded *vm.LFunction
	work               func(*vm.LState) // what outermost does
	failure            Failure
	coroutines         coroutines
	links              codegen.Links
}

func New(host Host) *Runtime {
	r := &Runtime{Limits: Limits{host: host}, Scratch: Scratch{bytes: make([]byte, scratchBytes)}, root: vm.NewState(threadOptions(deepestFrames, 0))}
	r.Tables = Tables{limits: &r.Limits, readOnly: map[*vm.LTable]*vm.LTable{}, visibleMetatables: map[vm.LValue]vm.LValue{}}
	r.outermost, r.guarded = NewFunction(r.doWork), NewFunction(r.callGuarded)
	r.linkOperators()
	return r
}

// Run does work on the outermost thread, under fresh limits. It returns the error that work raised, if any.
func (r *Runtime) Run(env *Environment, work func(*vm.LState)) *Failure {
	r.Env, r.work, r.Limits = env, work, Limits{host: r.Limits.host, credit: quantum}
	thread := r.enterThread()
	thread.Push(r.outermost)
	failed := r.finishCall(thread)
	r.depth--
	r.coroutines.stopAll()
	if r.Limits.Polled { // it was long enough to have grown their stacks
		r.threads = nil
	}
	return failed
}

func (r *Runtime) doWork(thread *vm.LState) int {
	defer r.catch(thread)
	r.work(thread)
	return 0
}

// Depth is how many protected calls and coroutines are under way.
func (r *Runtime) Depth() int { return r.depth }

// An Environment is a set of globals that scripts cannot change, so their values are compiled in.
type Environment struct {
	Globals   *vm.LTable // the stand-in, _G
	Contents  *vm.LTable
	Variables []string // globals that Go code may replace after compiling
	tables    *Tables
}

func (r *Runtime) NewEnvironment() *Environment {
	contents := NewTable(0, 0)
	return &Environment{Globals: r.Tables.FreezeStrictly(contents), Contents: contents, tables: &r.Tables}
}

// constant is codegen.Links.Constant. It turns redis.call into one instruction instead of six lookups.
func (e *Environment) constant(global, field string) vm.LValue {
	value := e.Contents.RawGetString(global)
	if field == "" && slices.Contains(e.Variables, global) {
		return nil
	}
	if field != "" {
		table, _ := value.(*vm.LTable)
		contents := e.tables.readOnly[table]
		if contents == nil || table == e.Globals {
			return nil
		}
		value = contents.RawGetString(field)
	}
	if value == vm.LNil {
		return nil
	}
	return value
}
