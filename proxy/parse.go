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
	if c.server.readThrough != nil {
		p.parsedAt = time.Now()
	}
	c.server.wire.Limits.Apply(&w.Parser)
	in, restricted := w.Unparsed(), c.restrictions()
	needsLimitChecks := c.paused.Load() || c.server.pauses.active.Load() || len(in) > wire.SmallestLimit
	var last *command.Spec
	for more = true; !p.atBarrier && len(p.queue)-p.head < limit; {
		if len(in) == 0 || w.Quitting {
			more = false
			break
		}
		first := len(p.args)
		args, size, err := w.Parser.Parse(p.args, in)
		if err != nil && !errors.Is(err, resp.ErrIncomplete) {
			p.enqueue(nil).Reply, w.Quitting = encodeError(err), true
		}
		count := len(args) - first
		if err != nil || needsLimitChecks && count > 0 && (!w.FitsInput(size+p.tx.bytes) || c.updatePaused(args[first:])) {
			more = false
			break
		}
		if count > 0 {
			last, err = c.server.commands.lookUp(args[first:], restricted&unauthenticated == 0)
			p.args, p.ends[0] = args[:first], size
			taken := 1
			if resp.SeemsRepeated(in, size) && err == nil && isFoundByName(last) && !needsLimitChecks && !last.Is(command.Barrier) {
				// The one short way: requests that open with the same bytes have the same command and arity.
				room := min(limit-(len(p.queue)-p.head), len(p.ends))
				repeats, _ := resp.ParseRepeats(args[len(args):cap(args)], p.ends[1:room], in, size)
				taken += repeats
			}
			size = c.dispatch(last, err, restricted, count, in, p.ends[:taken])
		}
		in = in[size:]
	}
	c.endBatch(len(w.Unparsed())-len(in), last)
	return more
}

// endBatch follows the parsing of so many bytes, of which the last request asked for a command.
func (c *Conn) endBatch(bytes int, last *command.Spec) {
	c.Wire.Consume(bytes)
	if len(c.pending) > 0 {
		c.lookUpL1()
	}
	c.parsedBytes += bytes
	if c.parsedBytes > lookaheadBytes && len(c.queue) > 0 {
		c.atBarrier = true
	}
	if last != nil && c.lastCommand.Load() != last {
		c.lastCommand.Store(last)
	}
	if state := c.tx.state(); c.queuedInTx.Load() != state {
		c.queuedInTx.Store(state)
	}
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
	c.enqueue(nil).Reply, c.tx.dirtyExec = encodeError(err), c.tx.open
	return true
}

// dispatch is every request's way into the queue: it checks each and decides who answers it. It takes one or more
// for which lookUp gave spec and notFound. Each has count arguments, which lie past the end of the pipeline's,
// and ends in the input where ends says. It stops behind a barrier, and returns where that is.
func (c *Conn) dispatch(spec *command.Spec, notFound error, restricted restrictions, count int, in []byte, ends []int) (end int) {
	p := c.pipeline
	for i := 0; i < len(ends) && !p.atBarrier; i++ {
		start, first := end, len(p.args)
		end, p.args = ends[i], p.args[:first+count]
		call, err := p.enqueue(p.args[first:first+count:first+count]), notFound
		call.Spec = spec
		if restricted != 0 && err == nil {
			err = restricted.check(&c.Login, spec, call.Args)
		}
		switch busy := c.server.backend.BusyState.Load(); {
		case err != nil:
		case busy != nil && !busy.Allows(spec):
			err = busy.Refusal
		case p.tx.open || spec.Group == command.GroupTransactions && spec != command.Watch:
			err = c.routeTransaction(call, end-start)
		case c.server.readThrough != nil:
			err = c.applyPolicies(c.DB(), call, p.parsedAt)
		}
		if err != nil {
			c.refuse(call, err)
		} else {
			if c.recorder.IsSampleDue(end - start) {
				c.recorder.Sample(cmp.Or(call.Spec, spec), call.Args, end-start) // one that is queued for EXEC has no Spec by now
			}
			if spec.Is(command.Barrier) && call.Reply == nil {
				call.Barrier = true
				c.noteSubscriptions(call, true)
			}
			if spec.Is(command.Cacheable) && call.Reply == nil {
				c.addL1Lookup(call, in[start:end])
			}
		}
		p.atBarrier = call.Barrier
	}
	return end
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
	c.tx.dirtyExec = c.tx.open
	call.Spec, call.Reply = nil, encodeError(err)
}

func encodeError(err error) []byte {
	var w resp.Writer
	w.Error(err)
	return w.Buf
}
