package engine

import (
	"bytes"
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// deferredSessionOps holds what a client did while a script was busy, to take effect at the script's end.
// None of it may wait: clients that cannot leave would use up maxclients, and nobody could kill the script.
type deferredSessionOps struct {
	arrives, leaves, unwatches bool
	watches                    [][]byte
}

func (c *session) deferred() *deferredSessionOps {
	if c.engine.deferred[c] == nil {
		c.engine.deferred[c] = new(deferredSessionOps)
	}
	return c.engine.deferred[c]
}

func (e *Engine) applyDeferred() {
	for c, ops := range e.deferred {
		if ops.leaves {
			c.forget()
			continue
		}
		if ops.arrives {
			e.sessions[c.tx.Client.ID] = c
		}
		if ops.unwatches {
			c.unwatchAll()
		}
		c.addWatches(ops.watches)
	}
	clear(e.deferred)
}

// answerIfBusy is called with the mutex while a script is busy. It answers a call and lets go.
// For a call that is blocked it waits instead, and returns holding the engine.
func (c *session) answerIfBusy(call *store.Call, out *resp.Writer) (answered bool) {
	if c.wait != nil {
		c.engine.runner.AwaitIdle()
		return false
	}
	defer c.engine.mu.Unlock()
	call.Result.Start = out.Len()
	if err := c.answerBusy(call, out); err != nil {
		out.Error(err)
	}
	call.Result.End = out.Len()
	return true
}

func (c *session) answerBusy(call *store.Call, out *resp.Writer) error {
	switch spec := call.Spec; {
	case call.Reply != nil:
		out.Raw(call.Reply)
	case spec == command.Exec || spec == command.Discard || spec == command.Unwatch:
		c.deferred().unwatches, c.deferred().watches = true, nil
		if spec == command.Exec {
			return cmp.Or[error](call.Abort, resp.ExecAbort(c.engine.runner.BusyState.Load().Refusal))
		}
		out.OK()
	case spec == command.Watch:
		for _, key := range call.Args[1:] {
			c.deferred().watches = append(c.deferred().watches, bytes.Clone(key))
		}
		out.OK()
	default:
		return c.engine.scripts.AnswerBusy(spec, out)
	}
	return nil
}

// StopScripts prepares for shutting down; see script.Runner.Stop.
func (e *Engine) StopScripts() error { return e.runner.Stop() }

func (c *session) arrive() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runner.IsBusy() {
		c.deferred().arrives = true
	} else {
		e.sessions[c.tx.Client.ID] = c
	}
}

// Close forgets the client.
func (c *session) Close() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !e.runner.IsBusy():
		c.forget()
	case c.deferred().arrives:
		delete(e.deferred, c)
	default:
		c.deferred().leaves = true
	}
}
