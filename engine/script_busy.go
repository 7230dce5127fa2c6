package engine

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A busyScript is a script that has outlasted busy-reply-threshold. It goes on without the mutex, so
// that clients who wait there can be told BUSY, but the engine is still its alone: Engine.lock waits
// for its end, and the few things done meanwhile touch nothing that it uses.
type busyScript struct {
	run   *scriptRun // only what stays as it is while a script runs may be read
	began time.Time
	// killer is the command that can end it.
	killer *command.Spec
	busy   resp.Error
	state  atomic.Int32
	ended  chan struct{}
	// deferred is what clients have done meanwhile. The mutex guards it.
	deferred map[*session]*deferredSessionOps
}

// The states of a busyScript. It leaves the first only once.
const (
	killable int32 = iota
	unkillable
	killed
)

const errUnkillable resp.Error = "UNKILLABLE Sorry the script already executed write commands against the dataset. " +
	"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command."

// Poll implements sandbox.Host.
func (run *scriptRun) Poll() error {
	if run.session == nil {
		return nil
	}
	e := run.engine
	s := &e.scripting
	if s.busyScript != nil {
		if s.stopping.Load() {
			s.busyScript.kill()
		}
		return s.busyScript.killError()
	}
	if run.pollsSince.IsZero() {
		run.pollsSince = time.Now()
	}
	if took := time.Since(run.pollsSince); s.stopping.Load() || s.busyAfterMillis > 0 && took.Milliseconds() >= s.busyAfterMillis {
		s.log.Warn("a script is holding up all other clients", "script", run.program.Name, "for", took.Round(time.Millisecond).String())
		e.beginBusyScript()
	}
	return nil
}

func (e *Engine) beginBusyScript() {
	s := &e.scripting
	o := &busyScript{run: &s.run, began: s.run.pollsSince, killer: command.ScriptKill, ended: make(chan struct{}), deferred: map[*session]*deferredSessionOps{}}
	if spec := s.run.outer.Spec; spec == command.FCall || spec == command.FCallRO {
		o.killer = command.FunctionKill
	}
	o.busy = resp.Errorf("BUSY Redis is busy running a script. You can only call %s or SHUTDOWN NOSAVE.", o.killer)
	if s.run.wrote {
		o.state.Store(unkillable)
	}
	s.busyScript = o
	s.busyState.Store(&store.BusyState{Refusal: o.busy})
	e.mu.Unlock()
}

func (e *Engine) endBusyScript() {
	e.mu.Lock()
	s := &e.scripting
	for c, p := range s.busyScript.deferred {
		p.apply(c)
	}
	close(s.busyScript.ended)
	s.busyScript = nil
	s.busyState.Store(nil)
}

// awaitScript is called with the mutex, and returns with it once no script is busy.
func (e *Engine) awaitScript() {
	for o := e.scripting.busyScript; o != nil; o = e.scripting.busyScript {
		e.mu.Unlock()
		<-o.ended
		e.mu.Lock()
	}
}

// killError is the error that ends the script, if it has been killed.
func (o *busyScript) killError() error {
	if o.state.Load() == killed {
		return resp.Errorf("ERR Script killed by user with %s...", o.killer)
	}
	return nil
}

// willWrite returns the killError, which cannot change afterwards.
func (o *busyScript) willWrite() error {
	o.state.CompareAndSwap(killable, unkillable)
	return o.killError()
}

func (o *busyScript) kill() bool {
	return o.state.CompareAndSwap(killable, killed) || o.state.Load() == killed
}

// answerIfBusy is called with the mutex. It answers a call and lets go if a script is busy.
// Otherwise, and for a call that is blocked, it returns holding the engine.
func (c *session) answerIfBusy(call *store.Call, out *resp.Writer) (answered bool) {
	e := c.engine
	if c.wait != nil {
		e.awaitScript()
		return false
	}
	defer e.mu.Unlock()
	call.Result.Start = out.Len()
	if err := e.scripting.busyScript.answer(c, call, out); err != nil {
		out.Error(err)
	}
	call.Result.End = out.Len()
	return true
}

func (o *busyScript) answer(c *session, call *store.Call, out *resp.Writer) error {
	switch spec := call.Spec; {
	case call.Reply != nil:
		out.Raw(call.Reply)
	case spec == o.killer:
		if !o.kill() {
			return errUnkillable
		}
		out.OK()
	case spec == command.FunctionStats && o.killer == command.FunctionKill:
		c.engine.scripting.libraries.writeStats(out, o.describe)
	case spec == command.Exec:
		if o.deferredFor(c).unwatch(); call.Abort != nil {
			return call.Abort
		}
		return resp.Errorf("EXECABORT Transaction discarded because of: %s", o.busy)
	case spec == command.Discard || spec == command.Unwatch:
		o.deferredFor(c).unwatch()
		out.OK()
	case spec == command.Watch:
		o.deferredFor(c).watch(call.Args[1:])
		out.OK()
	default:
		return o.busy
	}
	return nil
}

func (o *busyScript) describe(out *resp.Writer) {
	out.Map(3)
	writeTexts(out, "name", o.run.program.Name, "command")
	out.Command(o.run.outer.Args...)
	out.Text("duration_ms")
	out.Int64(time.Since(o.began).Milliseconds())
}

// ErrScriptRunning means that the engine cannot be closed, and that the process should exit without.
// The log holds nothing of the script.
var ErrScriptRunning = errors.New("a script that has written is still running, so none of its writes are kept")

// StopScripts prepares for shutting down: from now on a long script is killed, unless it has written.
// It waits for such a one, and then gives up with ErrScriptRunning.
func (e *Engine) StopScripts() error {
	const timeout = time.Second
	e.scripting.stopping.Store(true)
	e.mu.Lock()
	o := e.scripting.busyScript
	if e.mu.Unlock(); o == nil || o.kill() {
		return nil
	}
	select {
	case <-o.ended:
		return nil
	case <-time.After(timeout):
		return ErrScriptRunning
	}
}
