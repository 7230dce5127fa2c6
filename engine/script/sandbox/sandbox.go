// Package sandbox runs scripts and functions in Lua as Redis does: with read-only globals, KEYS and ARGV, the redis
// table, and conversion between replies and Lua's values. It knows nothing of keys or clients: commands go to a Host.
package sandbox

import (
	"fmt"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/stdlib"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Host is the server, as the running script sees it.
type Host interface {
	lua.Host
	// Call runs a command and returns its reply, which is valid until the next call.
	Call(args [][]byte, resp3 bool) []byte
	// ReplyRoom returns the room that is set aside for the script's own reply, or 0 if an output of that length is past it.
	ReplyRoom(length int) (capacity int)
	// Allows reports whether the script's user may run a command.
	Allows(args [][]byte) (bool, error)
	// Log takes a level from 0, for debugging, to 3, for a warning.
	Log(level int, message string)
}

// Interpreter runs one script at a time. It is not safe for concurrent use.
type Interpreter struct {
	host           Host
	version        string
	lua            *lua.Runtime
	resetLibraries func()

	scripts, functions, load *lua.Environment
	keys, arguments          lua.ReusedList
	registered               *registry // while a library loads

	resp3      bool
	command    [][]byte
	digits     []byte
	invocation invocation
	invoke     func(*vm.LState) // callRoutine, as a method value made once
}

// Routine is a compiled script, or a function of a library.
type Routine struct {
	Name  string
	Flags Flags
	// Declared is false for a script without a shebang, whose flags say nothing.
	Declared    bool
	Description *string // of a function; nil for none
	// LastHeap is about how much memory its last run asked for. The host keeps it.
	LastHeap int64
	function *vm.LFunction
	env      *lua.Environment
	// keepsValues says that what it makes or is given may outlive the call.
	keepsValues bool
}

type invocation struct {
	routine         *Routine
	keys, arguments [][]byte
	out             *resp.Writer
	// passedOn is set if the reply holds an error that Host.Call returned.
	passedOn bool
}

// New returns an interpreter that tells scripts the given Redis version.
func New(host Host, version string) *Interpreter {
	in := &Interpreter{host: host, version: version, lua: lua.New(host), keys: lua.NewReusedList(), arguments: lua.NewReusedList()}
	shared, reset := stdlib.Open(in.lua)
	in.invoke, in.resetLibraries = in.callRoutine, reset
	in.functions = in.newEnvironment(shared, in.lua.Tables.Freeze(in.serverAPI(false)))
	in.functions.Variables = apiNames // a library sees another API while it loads
	in.scripts = in.newEnvironment(shared, in.lua.Tables.Freeze(in.serverAPI(true)))
	in.scripts.Contents.RawSetString("KEYS", in.keys.LTable)
	in.scripts.Contents.RawSetString("ARGV", in.arguments.LTable)
	in.load = in.newEnvironment(nil, in.lua.Tables.FreezeStrictly(in.loadingAPI()))
	return in
}

func (in *Interpreter) newEnvironment(shared, api *vm.LTable) *lua.Environment {
	env := in.lua.NewEnvironment()
	setAPI(env, api)
	if shared != nil {
		for name, value := shared.Next(vm.LNil); name != vm.LNil; name, value = shared.Next(name) {
			env.Contents.RawSet(name, value)
		}
		env.Contents.RawSetString("_G", env.Globals)
	}
	return env
}

var apiNames = []string{"redis", "server"}

func apiOf(env *lua.Environment) vm.LValue { return env.Contents.RawGetString(apiNames[0]) }

func setAPI(env *lua.Environment, api vm.LValue) {
	for _, name := range apiNames {
		env.Contents.RawSetString(name, api)
	}
}

// Compile prepares the body of an EVAL.
func (in *Interpreter) Compile(name, source string) (*Routine, error) {
	routine := &Routine{Name: name, env: in.scripts}
	var mistake error
	if failed := in.run(in.scripts, func(*vm.LState) {
		routine.function, mistake = in.lua.Compile(withoutShebang(source), "user_script")
	}); failed != nil {
		return nil, failureReply(failed)
	}
	if mistake != nil {
		return nil, fmt.Errorf("Error compiling script (new function): %w", mistake) //nolint:staticcheck // Redis's words
	}
	return routine, nil
}

// withoutShebang keeps the line's end, so that lines keep their numbers.
func withoutShebang(source string) string {
	if end := strings.IndexByte(source, '\n'); end >= 0 && strings.HasPrefix(source, "#!") {
		return source[end:]
	}
	return source
}

// Run appends a routine's reply to out. If it fails, it returns the error to send instead.
// It also reports whether either passes on an error that Host.Call returned.
func (in *Interpreter) Run(routine *Routine, keys, arguments [][]byte, out *resp.Writer) (passedOn bool, err error) {
	in.invocation = invocation{routine: routine, keys: keys, arguments: arguments, out: out}
	defer in.forgetInvocation()
	failed := in.run(routine.env, in.invoke)
	if failed == nil {
		return in.invocation.passedOn, nil
	}
	reply := failureReply(failed)
	if failed.Site.IsLua() {
		reply = resp.Errorf("%s script: %s, on @%s:%d.", reply, routine.Name, failed.Site.Source, failed.Site.Line)
	}
	return isPassedOn(failed.Value), reply
}

func (in *Interpreter) forgetInvocation() {
	in.invocation = invocation{}
	brief := in.lua.Limits.Brief()
	in.keys.Empty(brief)
	in.arguments.Empty(brief)
	in.lua.Scratch.Close(brief)
}

func (in *Interpreter) callRoutine(thread *vm.LState) {
	call := &in.invocation
	thread.Push(call.routine.function)
	if call.routine.keepsValues {
		lua.Push(thread, copyToTable(call.keys), copyToTable(call.arguments))
	} else {
		in.lua.Scratch.Open()
		in.fill(in.keys.LTable, call.keys)
		in.fill(in.arguments.LTable, call.arguments)
		if call.routine.env != in.scripts {
			lua.Push(thread, in.keys.LTable, in.arguments.LTable)
		}
	}
	thread.Call(thread.GetTop()-1, 1)
	in.writeReply(call.out, thread.Get(-1), 0)
}

// run does work, and afterwards undoes its settings.
func (in *Interpreter) run(env *lua.Environment, work func(*vm.LState)) *lua.Failure {
	in.resp3 = false
	failed := in.lua.Run(env, work)
	in.resetLibraries()
	if in.lua.Limits.Polled { // it was long enough to have grown them
		in.command, in.digits = nil, nil
	}
	return failed
}

// fill is for KEYS and ARGV, whose strings can point into the request since the call's end empties them.
func (in *Interpreter) fill(table *vm.LTable, elements [][]byte) {
	for i, element := range elements {
		table.RawSetInt(i+1, in.lua.Scratch.Text(unsafex.String(element)))
	}
}

func copyToTable(elements [][]byte) *vm.LTable {
	table := lua.NewTable(len(elements), 0)
	for i, element := range elements {
		table.RawSetInt(i+1, vm.LString(element))
	}
	return table
}
