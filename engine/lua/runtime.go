// Package lua runs Redis's dialect of Lua 5.1 on gopher-lua's parser and virtual machine.
//
// The standard library is this package's own, because gopher-lua's differs from Lua's, cannot be
// interrupted, and allocates without bound. Nothing in it reaches files, the system or the network.
// The package knows nothing of keys or clients: commands go to a Host.
package lua

import (
	"fmt"
	"strings"
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Host is the server, as the running script sees it.
type Host interface {
	// Call runs a command and returns its reply, which is valid until the next call.
	Call(args [][]byte, resp3 bool) []byte
	// Allows reports whether the script's user may run a command.
	Allows(args [][]byte) (bool, error)
	// Poll is called about once a millisecond while a script runs. An error ends the script.
	Poll() error
	// MemoryLimit is how many bytes a script may hold.
	MemoryLimit() int64
	// Log takes a level from 0, for debugging, to 3, for a warning.
	Log(level int, message string)
}

// Runtime runs one script at a time. It is not safe for concurrent use.
type Runtime struct {
	host    Host
	version string
	created time.Time

	root    *vm.LState
	threads []*vm.LState // for protected calls, by depth
	depth   int
	// outermost and guarded are the functions at the bottom of those threads.
	outermost, guarded *vm.LFunction
	work               func(*vm.LState) // what outermost does
	failure            failure

	links                    codegen.Links
	readOnly                 map[*vm.LTable]*vm.LTable // each stand-in's contents
	visibleMetatables        map[vm.LValue]vm.LValue   // what getmetatable shows in place of ours
	scripts, functions, load *environment
	current                  *environment
	keys, arguments          reusedList
	registered               *registry // while a library loads

	limits     limits
	scratch    scratch
	coroutines coroutines
	random     random
	json       jsonCodec
	lastBorder int
	resp3      bool
	command    [][]byte
	digits     []byte

	invocation invocation
	// Method values, made once.
	invoke        func(*vm.LState)
	pollInPattern func()
}

// Routine is a compiled script, or a function of a library.
type Routine struct {
	Name     string
	function *vm.LFunction
	env      *environment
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

// New returns a runtime that tells scripts the given Redis version.
func New(host Host, version string) *Runtime {
	r := &Runtime{
		host: host, version: version, created: time.Now(), root: vm.NewState(threadOptions(deepestFrames, 0)),
		readOnly: map[*vm.LTable]*vm.LTable{}, visibleMetatables: map[vm.LValue]vm.LValue{}, random: newRandom(), scratch: newScratch(),
	}
	r.outermost, r.guarded, r.invoke = newFunction(r.doWork), newFunction(r.callGuarded), r.callRoutine
	r.keys, r.arguments = newReusedList(), newReusedList()
	r.json, r.pollInPattern = newJSONCodec(r), r.poll
	r.linkOperators()
	r.buildEnvironments()
	return r
}

// Compile prepares the body of an EVAL.
func (r *Runtime) Compile(name, source string) (*Routine, error) {
	routine := &Routine{Name: name, env: r.scripts}
	var mistake error
	if failed := r.run(r.scripts, func(*vm.LState) {
		routine.function, mistake = r.compile(withoutShebang(source), "user_script", r.scripts.constant)
	}); failed != nil {
		return nil, failed.reply()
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
func (r *Runtime) Run(routine *Routine, keys, arguments [][]byte, out *resp.Writer) (passedOn bool, err error) {
	r.invocation = invocation{routine: routine, keys: keys, arguments: arguments, out: out}
	defer r.forgetInvocation()
	failed := r.run(routine.env, r.invoke)
	if failed == nil {
		return r.invocation.passedOn, nil
	}
	reply := failed.reply()
	if failed.site.IsLua() {
		reply = resp.Errorf("%s script: %s, on @%s:%d.", reply, routine.Name, failed.site.Source, failed.site.Line)
	}
	return isPassedOn(failed.value), reply
}

func (r *Runtime) forgetInvocation() {
	r.invocation = invocation{}
	brief := r.limits.lastPoll.IsZero()
	r.keys.empty(brief)
	r.arguments.empty(brief)
	r.scratch.close(brief)
}

func (r *Runtime) callRoutine(thread *vm.LState) {
	call := &r.invocation
	thread.Push(call.routine.function)
	if call.routine.keepsValues {
		push(thread, copyToTable(call.keys), copyToTable(call.arguments))
	} else {
		r.scratch.open()
		r.fill(r.keys.LTable, call.keys)
		r.fill(r.arguments.LTable, call.arguments)
		if call.routine.env != r.scripts {
			push(thread, r.keys.LTable, r.arguments.LTable)
		}
	}
	thread.Call(thread.GetTop()-1, 1)
	r.writeReply(call.out, thread.Get(-1), 0)
}

// run does work on the outermost thread, and afterwards undoes its settings.
func (r *Runtime) run(env *environment, work func(*vm.LState)) *failure {
	r.current, r.work, r.resp3 = env, work, false
	r.limits = limits{credit: quantum}
	thread := r.enterThread()
	thread.Push(r.outermost)
	failed := r.finishCall(thread)
	r.depth--

	r.coroutines.stopAll()
	r.random.forgetSeed()
	r.json.settings = defaultJSONSettings
	if r.limits.polled { // it was long enough to have grown their stacks
		r.threads, r.command, r.digits = nil, nil, nil
	}
	return failed
}

func (r *Runtime) doWork(thread *vm.LState) int {
	defer r.catch(thread)
	r.work(thread)
	return 0
}

// fill is for KEYS and ARGV, whose strings can point into the request since the call's end empties them.
func (r *Runtime) fill(table *vm.LTable, elements [][]byte) {
	for i, element := range elements {
		table.RawSetInt(i+1, r.scratch.text(unsafex.String(element)))
	}
}

func copyToTable(elements [][]byte) *vm.LTable {
	table := newTable(len(elements), 0)
	for i, element := range elements {
		table.RawSetInt(i+1, vm.LString(element))
	}
	return table
}
