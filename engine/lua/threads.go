package lua

import (
	"iter"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
)

// On any error the machine detaches all of a thread's closures from their variables, also those of
// the functions that go on after a pcall. So every protected call gets a thread of its own.

const (
	maxNesting = 200 // of protected calls and coroutines
	MaxResults = 8000

	// The outer few threads may recurse as deeply as Lua does. Were all to, Go's own stack could overflow.
	deepThreads   = 4
	deepestFrames = 20_000
	deepFrames    = 1000
)

func threadOptions(frames, growth int) vm.Options {
	return vm.Options{
		CallStackSize: frames, MinimizeStackMemory: true, SkipOpenLibs: true,
		RegistrySize: 128, RegistryGrowStep: growth, RegistryMaxSize: 1 << 20,
	}
}

func (r *Runtime) newThread(frames, growth int) *vm.LState {
	r.root.Options = threadOptions(frames, growth)
	thread, _ := r.root.NewThread()
	return thread
}

func (r *Runtime) descend() {
	if r.depth == maxNesting {
		panic(Thrown{vm.LString("C stack overflow")})
	}
	r.depth++
}

// enterThread returns an idle thread. The caller gives it back by lowering r.depth.
func (r *Runtime) enterThread() *vm.LState {
	r.descend()
	for len(r.threads) < r.depth {
		if len(r.threads) < deepThreads {
			r.threads = append(r.threads, r.newThread(deepestFrames, 8192))
		} else {
			r.threads = append(r.threads, r.newThread(deepFrames, 1024))
		}
	}
	return r.threads[r.depth-1]
}

// finishCall calls the function at the bottom of an idle thread, and leaves the results there.
func (r *Runtime) finishCall(thread *vm.LState) *Failure {
	if thread.PCall(thread.GetTop()-1, vm.MultRet, nil) == nil {
		return nil
	}
	failed := r.failure
	r.failure = Failure{}
	return &failed
}

func (r *Runtime) callGuarded(thread *vm.LState) int {
	defer r.catch(thread)
	if callee := thread.Get(1); callee.Type() != vm.LTFunction && Metamethod(callee, "__call").Type() != vm.LTFunction {
		panic(badOperand{"call", 0, callee})
	}
	thread.Call(thread.GetTop()-1, vm.MultRet)
	return thread.GetTop()
}

// Protect calls the function and arguments that make up a frame. It leaves true and the results
// there, or else returns the error.
func (r *Runtime) Protect(thread *vm.LState) (problem vm.LValue) {
	inner := r.enterThread()
	defer r.leaveThread(inner)
	inner.Push(r.guarded)
	thread.XMoveTo(inner, thread.GetTop())
	failed := r.finishCall(inner)
	r.Limits.rethrowAbort()
	if failed != nil {
		return failed.Value
	}
	thread.Push(vm.LTrue)
	inner.XMoveTo(thread, inner.GetTop())
	return nil
}

func (r *Runtime) leaveThread(thread *vm.LState) {
	thread.SetTop(0)
	r.depth--
}

// Coroutines are Go's, each with a thread: the machine's own lose values and can yield from anywhere.
type coroutines struct {
	running *coroutine
	started map[*coroutine]struct{}
}

// A coroutine is a Lua value of type thread. Values pass in and out on top of its thread's stack.
type coroutine struct {
	thread  *vm.LState
	status  string
	failed  *Failure
	advance func() (struct{}, bool)
	pause   func(struct{}) bool
	stop    func()
}

const (
	suspended, running, waiting, dead = "suspended", "running", "normal", "dead"

	coroutineBytes = 16 << 10
)

func (*coroutine) Type() vm.LValueType { return vm.LTThread }
func (c *coroutine) String() string    { return address(c) }

// stopAll ends the coroutines that a script leaves suspended.
func (cs *coroutines) stopAll() {
	if cs.started == nil {
		return
	}
	for c := range cs.started {
		c.stop()
		c.status = dead
	}
	cs.started = nil
}

// CoroutineLibrary is here and not with the others, as coroutines share the threads' bookkeeping.
func (r *Runtime) CoroutineLibrary() Functions {
	return Functions{
		"create": func(thread *vm.LState) int { return Push(thread, r.newCoroutine(thread)) },
		"status": func(thread *vm.LState) int { return Push(thread, vm.LString(checkCoroutine(thread).status)) },
		"resume": r.resume, "yield": r.yield, "wrap": r.wrap,
		"running": func(thread *vm.LState) int {
			if r.coroutines.running == nil {
				return Push(thread, vm.LNil)
			}
			return Push(thread, r.coroutines.running)
		},
	}
}

func checkCoroutine(thread *vm.LState) *coroutine {
	c, ok := thread.Get(1).(*coroutine)
	if !ok {
		panic(ArgError(1, "coroutine expected"))
	}
	return c
}

func (r *Runtime) newCoroutine(thread *vm.LState) *coroutine {
	body, ok := thread.Get(1).(*vm.LFunction)
	if !ok || body.IsG {
		panic(ArgError(1, "Lua function expected"))
	}
	r.Limits.Allocate(coroutineBytes)
	c := &coroutine{thread: r.newThread(deepFrames, 1024), status: suspended}
	Push(c.thread, r.guarded, body)
	return c
}

func (r *Runtime) start(c *coroutine) {
	cs := &r.coroutines
	c.advance, c.stop = iter.Pull(func(pause func(struct{}) bool) {
		c.pause = pause
		c.failed = r.finishCall(c.thread)
		delete(cs.started, c)
	})
	if cs.started == nil {
		cs.started = map[*coroutine]struct{}{}
	}
	cs.started[c] = struct{}{}
}

// transfer runs a coroutine with a frame's values. It leaves what comes back there, or else returns the error.
func (r *Runtime) transfer(thread *vm.LState, c *coroutine) (problem vm.LValue) {
	if c.status != suspended {
		return vm.LString("cannot resume " + c.status + " coroutine")
	}
	r.descend()
	defer func() { r.depth-- }()
	if c.advance == nil {
		r.start(c)
	}
	thread.XMoveTo(c.thread, thread.GetTop())
	resumer := r.coroutines.running
	if resumer != nil {
		resumer.status = waiting
	}
	r.coroutines.running, c.status = c, running
	if _, paused := c.advance(); paused {
		c.status = suspended
	} else {
		c.status = dead
	}
	r.coroutines.running = resumer
	if resumer != nil {
		resumer.status = running
	}
	r.Limits.rethrowAbort()
	if c.failed != nil {
		return c.failed.Value
	}
	c.thread.XMoveTo(thread, c.thread.GetTop())
	return nil
}

func (r *Runtime) resume(thread *vm.LState) int {
	c := checkCoroutine(thread)
	thread.Remove(1)
	if problem := r.transfer(thread, c); problem != nil {
		return Push(thread, vm.LFalse, problem)
	}
	thread.Insert(vm.LTrue, 1)
	return thread.GetTop()
}

func (r *Runtime) wrap(thread *vm.LState) int {
	c := r.newCoroutine(thread)
	return Push(thread, NewFunction(func(thread *vm.LState) int {
		problem := r.transfer(thread, c)
		if problem == nil {
			return thread.GetTop()
		}
		if text, ok := ToString(problem); ok {
			problem = vm.LString(codegen.SiteAt(thread, 1).Prefix() + text)
		}
		panic(Thrown{problem})
	}))
}

func (r *Runtime) yield(thread *vm.LState) int {
	c := r.coroutines.running
	if c == nil || c.thread != thread {
		panic(Thrown{vm.LString("attempt to yield across metamethod/C-call boundary")})
	}
	if !c.pause(struct{}{}) {
		panic(Thrown{vm.LNil}) // the script is over, and no pcall lies on this thread
	}
	return thread.GetTop()
}
