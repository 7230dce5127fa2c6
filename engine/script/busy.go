package script

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A busyScript is a script that has outlasted busy-reply-threshold. It goes on without the mutex, so
// that clients who wait there can be told BUSY, but the keyspace is still its alone: whoever takes the mutex
// either calls AwaitIdle, or touches nothing that the script uses.
type busyScript struct {
	// killer is the command that can end it.
	killer *command.Spec
	state  atomic.Int32
	ended  chan struct{}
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
func (r *Runner) Poll() error {
	if r.tx == nil {
		return nil
	}
	if r.busy != nil {
		if r.stopping.Load() {
			r.busy.kill()
		}
		return r.busy.killError()
	}
	if r.pollsSince.IsZero() {
		r.pollsSince = time.Now()
	}
	if took := time.Since(r.pollsSince); r.stopping.Load() || r.busyAfterMillis > 0 && took.Milliseconds() >= r.busyAfterMillis {
		r.log.Warn("a script is holding up all other clients", "script", r.routine.Name, "for", took.Round(time.Millisecond).String())
		r.beginBusy()
	}
	return nil
}

func (r *Runner) beginBusy() {
	r.busy = &busyScript{killer: command.ScriptKill, ended: make(chan struct{})}
	if spec := r.outer.Spec; spec == command.FCall || spec == command.FCallRO {
		r.busy.killer = command.FunctionKill
	}
	if r.wrote {
		r.busy.state.Store(unkillable)
	}
	r.BusyState.Store(&store.BusyState{
		Refusal: resp.Errorf("BUSY Redis is busy running a script. You can only call %s or SHUTDOWN NOSAVE.", r.busy.killer),
	})
	r.mu.Unlock()
}

func (r *Runner) endBusy() {
	r.mu.Lock()
	r.afterBusy()
	close(r.busy.ended)
	r.busy = nil
	r.BusyState.Store(nil)
}

// IsBusy is called with the mutex. It reports whether a script has the keyspace all the same.
func (r *Runner) IsBusy() bool { return r.busy != nil }

// AwaitIdle is called with the mutex, and returns with it once no script is busy.
func (r *Runner) AwaitIdle() {
	for busy := r.busy; busy != nil; busy = r.busy {
		r.mu.Unlock()
		<-busy.ended
		r.mu.Lock()
	}
}

// killError is the error that ends the script, if it has been killed.
func (b *busyScript) killError() error {
	if b.state.Load() == killed {
		return resp.Errorf("ERR Script killed by user with %s...", b.killer)
	}
	return nil
}

// willWrite returns the killError, which cannot change afterwards.
func (b *busyScript) willWrite() error {
	b.state.CompareAndSwap(killable, unkillable)
	return b.killError()
}

func (b *busyScript) kill() bool {
	return b.state.CompareAndSwap(killable, killed) || b.state.Load() == killed
}

// AnswerBusy is called with the mutex while a script is busy. It refuses all but that script's KILL and STATS.
func (m *Manager) AnswerBusy(spec *command.Spec, out *resp.Writer) error {
	switch r := m.runner; {
	case spec == r.busy.killer:
		if !r.busy.kill() {
			return errUnkillable
		}
		out.OK()
	case spec == command.FunctionStats && r.busy.killer == command.FunctionKill:
		m.libraries.writeStats(out, r.describe)
	default:
		return r.BusyState.Load().Refusal
	}
	return nil
}

// describe reads only what stays as it is while a script is busy.
func (r *Runner) describe(out *resp.Writer) {
	out.Map(3)
	out.Texts("name", r.routine.Name, "command")
	out.Command(r.outer.Args...)
	out.Text("duration_ms")
	out.Int64(time.Since(r.pollsSince).Milliseconds())
}

// ErrRunning means that the engine cannot be closed, and that the process should exit without.
// The log holds nothing of the script.
var ErrRunning = errors.New("a script that has written is still running, so none of its writes are kept")

// Stop prepares for shutting down: from now on a long script is killed, unless it has written.
// It waits for such a one, and then gives up with ErrRunning. It is called with nothing locked.
func (r *Runner) Stop() error {
	const timeout = time.Second
	r.stopping.Store(true)
	r.mu.Lock()
	busy := r.busy
	r.mu.Unlock()
	if busy == nil || busy.kill() {
		return nil
	}
	select {
	case <-busy.ended:
		return nil
	case <-time.After(timeout):
		return ErrRunning
	}
}
