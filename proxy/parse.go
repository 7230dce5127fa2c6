package proxy

import (
	"cmp"
	"errors"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// A batch is what holds for all the requests that one call of parseRequests takes.
type batch struct {
	parsedAt         time.Time // only for read-through
	restrictions     restrictions
	needsLimitChecks bool
	last             *command.Spec // of the latest request
}

// parseRequests parses requests into the queue until it holds limit, and reports whether input may be left.
// A call leaves here ready to run, or with its reply.
func (c *Conn) parseRequests(limit int) (more bool) {
	w, p := &c.Wire, c.pipeline
	if len(w.Unparsed()) > 0 && !w.Busy.Load() {
		w.Busy.Store(true) // before pauses is read, so that CLIENT PAUSE either stops a request or waits for it
	}
	if w.IsDiscarding() && !p.atBarrier && !c.skipDiscarded() {
		return false
	}
	unparsed := len(w.Unparsed())
	p.batch = batch{restrictions: c.restrictions(), needsLimitChecks: c.paused.Load() || c.server.pauses.active.Load() || unparsed > wire.SmallestLimit}
	if c.server.readThrough != nil {
		p.batch.parsedAt = time.Now()
	}
	c.server.wire.Limits.Apply(&w.Parser)
	for more = true; more && !p.atBarrier && len(p.queue)-p.head < limit; {
		more = len(w.Unparsed()) > 0 && !w.Quitting && c.parseRun(limit-(len(p.queue)-p.head))
	}
	if len(p.pending) > 0 {
		c.lookUpL1()
	}
	p.parsedBytes += unparsed - len(w.Unparsed())
	if p.parsedBytes > lookaheadBytes && len(p.queue) > 0 {
		p.atBarrier = true
	}
	if last := p.batch.last; last != nil && c.lastCommand.Load() != last {
		c.lastCommand.Store(last)
	}
	if state := p.tx.state(); c.queuedInTx.Load() != state {
		c.queuedInTx.Store(state)
	}
	return more
}

// parseRun consumes the next request and those that repeat its opening, up to room of them.
// It reports false if that request is incomplete, malformed or held back.
//
// Repeats are the one short way: the same bytes give the same command and arity, so they skip lookUp, and nothing else.
func (c *Conn) parseRun(room int) (parsed bool) {
	p, in := c.pipeline, c.Wire.Unparsed()
	first := len(p.args)
	args, size, err := c.Wire.Parser.Parse(p.args, in)
	if err != nil && !errors.Is(err, resp.ErrIncomplete) {
		p.enqueue(nil, nil).Reply, c.Wire.Quitting = resp.EncodeError(err), true
	}
	count := len(args) - first
	if err != nil || count == 0 {
		c.Wire.Consume(size)
		return err == nil
	}
	request := args[first:len(args):len(args)]
	if p.batch.needsLimitChecks && (!c.Wire.FitsInput(size+p.tx.bytes) || c.updatePaused(request)) {
		return false
	}
	spec, err := c.server.Commands.lookUp(request, c.Login.IsAuthenticated())
	if (count > fewArguments || spec == command.Exec && p.tx.arguments > fewArguments) && err == nil && !c.admit(spec, count) {
		return p.atBarrier // then it is parsed again once the queue is empty
	}
	p.args, p.batch.last = args, spec
	if err != nil {
		c.Wire.Consume(size)
		c.refuse(p.enqueue(spec, request), err)
		return true
	}
	c.dispatch(spec, request, size)
	if count <= fewArguments && resp.SeemsRepeated(in, size) && isFoundByName(spec) && !p.atBarrier && !p.batch.needsLimitChecks {
		repeats, _ := resp.ParseRepeats(args[len(args):cap(args)], p.ends[:min(room-1, len(p.ends))], in, size)
		for i := 0; i < repeats && !p.atBarrier; i++ {
			first, end := len(p.args), p.ends[i]
			p.args = p.args[:first+count]
			c.dispatch(spec, p.args[first:first+count:first+count], end-size)
			size = end
		}
	}
	return true
}

// dispatch is the one way in for a request of a known command. It takes it off the input, checks it and decides who answers it.
func (c *Conn) dispatch(spec *command.Spec, args [][]byte, size int) {
	call := c.enqueue(spec, args)
	c.Wire.Consume(size)
	var err error
	if c.batch.restrictions != (restrictions{}) {
		err = c.batch.restrictions.check(&c.Login, spec, args)
	}
	if (len(args) > manyArguments || size > longNames && keepsNames(spec)) && err == nil {
		err = c.arguments.reserve(spec, args, size, c.server.readThrough != nil)
	}
	switch busy := c.server.backend.BusyState.Load(); {
	case err != nil:
	case busy != nil && !busy.Allows(spec):
		err = busy.Refusal
	case c.tx.open || spec.Group == command.GroupTransactions && spec != command.Watch:
		err = c.routeTransaction(call, size)
	case c.server.readThrough != nil:
		err = c.applyPolicies(c.DB(), call, c.batch.parsedAt)
	}
	if err != nil {
		c.refuse(call, err)
		return
	}
	if c.recorder.Sampler.Due(size) {
		c.recorder.Sampler.Request(c.DB(), cmp.Or(call.Spec, spec), call.Args, size) // one that is queued for EXEC has no Spec by now
	}
	if spec.Is(command.Barrier) && call.Reply == nil {
		call.Barrier = true
		c.noteSubscriptions(call, true)
	}
	if spec.Is(command.Cacheable) && call.Reply == nil {
		c.addL1Lookup(call, c.Wire.LastConsumed(size))
	}
	if keys := len(call.Dependencies); keys > 1 {
		c.listedKeys += keys
	}
	c.atBarrier = call.Barrier || c.listedKeys > lookaheadKeys
}

// refuse answers a call that will not run.
func (c *Conn) refuse(call *store.Call, err error) {
	if call.Spec != nil {
		c.server.stats.Commands[call.Spec.ID].Rejected.Add(1)
		c.lastCommand.Store(call.Spec)
		if c.tx.open {
			c.Login.LogRefusal(err, acl.InTransaction)
		} else {
			c.Login.LogRefusal(err, acl.AtTopLevel)
		}
	} else if name := call.Args[0]; resp.Is(name, "post") || resp.Is(name, "host:") {
		// A web page can make a browser send this, with commands in the body.
		c.server.log.Warn("closing a connection that sent HTTP to the RESP port", "from", c.Wire.Socket.RemoteAddress())
		c.Quit()
		c.Wire.Kill()
	}
	call.Dependencies = call.Dependencies[:0]
	if call.Spec == command.Exec {
		c.tx.end()
		call.Abort = resp.ExecAbort(err)
		return
	}
	c.tx.fail(errDirtyExec)
	call.Spec, call.Reply = nil, resp.EncodeError(err)
}

// skipDiscarded skips the rest of a request for which there was no memory, and reports whether it has ended and has its reply.
func (c *Conn) skipDiscarded() (ended bool) {
	err := c.Wire.SkipDiscarded()
	switch {
	case errors.Is(err, resp.ErrIncomplete):
		return false
	case err != nil:
		c.Quit()
	default:
		err = memory.ErrFull
	}
	c.enqueue(nil, nil).Reply = resp.EncodeError(err)
	c.tx.fail(errDirtyExec)
	return true
}
