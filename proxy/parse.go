package proxy

import (
	"errors"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const errNoAuth resp.Error = "NOAUTH Authentication required."

// parseRequests parses requests into the queue until it holds limit, and reports whether input may be left.
// A call leaves here ready to run, or with its reply.
func (c *Conn) parseRequests(limit int) (more bool) {
	var exhausted bool
	var now time.Time
	if c.server.readThrough != nil {
		now = time.Now()
	}
	if len(c.in.unparsed()) > 0 && !c.busy.Load() {
		c.busy.Store(true) // before pauses is read, so that CLIENT PAUSE either stops a request or waits for it
	}
	if c.discarding && !c.atBarrier && !c.skipDiscarded() {
		return false
	}
	in, began := c.in.unparsed(), c.in.parsed
	needsLimitChecks := c.paused.Load() || c.server.pauses.active.Load() || len(in) > smallestLimit
	c.parser.MaxBulk, c.parser.MaxArgs = c.server.limits.bulk.Load(), c.server.limits.input.Load()/argumentBytes
	var last *command.Spec
	for w := c.connBuffers; !w.atBarrier && len(w.queue)-w.head < limit; {
		if len(in) == 0 || c.quitting {
			exhausted = true
			break
		}
		first := len(w.args)
		args, size, err := c.parser.Parse(w.args, in)
		if err != nil && !errors.Is(err, resp.ErrIncomplete) {
			w.enqueue(nil).Reply, c.quitting = encodeError(err), true
		}
		if err != nil || needsLimitChecks && len(args) > first && (!c.fitsInput(size) || c.updatePaused(args[first:])) {
			exhausted = true
			break
		}
		if w.args = args; len(args) > first {
			call := w.enqueue(args[first:len(args):len(args)])
			last = c.route(call, in[:size], now)
			if w.atBarrier = call.Barrier; resp.SeemsRepeated(in, size) && !needsLimitChecks && c.mayRepeat(call, last) {
				size = c.parseRepeats(last, in, size, limit-(len(w.queue)-w.head), now)
			}
		}
		in, w.in.parsed = in[size:], w.in.parsed+size
	}
	if len(c.pending) > 0 {
		c.lookUpL1()
	}
	if c.parsedBytes += c.in.parsed - began; c.parsedBytes > lookaheadBytes && len(c.queue) > 0 {
		c.atBarrier = true
	}
	if last != nil && c.lastCommand.Load() != last {
		c.lastCommand.Store(last)
	}
	c.publishTransaction()
	return !exhausted
}

func (p *pipeline) enqueue(args [][]byte) *store.Call {
	n := len(p.queue)
	if n == cap(p.queue) {
		p.queue = append(p.queue, store.Call{})
	}
	p.queue = p.queue[:n+1]
	call := &p.queue[n]
	startCall(call, args)
	return call
}

// startCall begins a request in an earlier one's place, and keeps the room that its dependencies had.
func startCall(call *store.Call, args [][]byte) {
	deps := call.Dependencies[:0]
	*call = store.Call{}
	call.Args, call.Dependencies = args, deps
}

// route decides who answers a call, and returns its command if that is known.
func (c *Conn) route(call *store.Call, request []byte, now time.Time) *command.Spec {
	spec, err := c.check(call.Args)
	if call.Spec = spec; err != nil {
		c.refuse(call, err)
	} else {
		c.dispatch(call, request, now)
	}
	return spec
}

// dispatch is route for a call that has passed check.
func (c *Conn) dispatch(call *store.Call, request []byte, now time.Time) {
	var err error
	spec := call.Spec
	switch busy := c.server.busyState.Load(); {
	case busy != nil && !busy.Allows(spec):
		err = busy.Refusal
	case c.tx.open || spec.Group == command.GroupTransactions && spec != command.Watch:
		err = c.routeTransaction(call, len(request), now)
	case c.server.readThrough != nil:
		err = c.applyPolicies(c.DB(), call, now)
	}
	if err != nil {
		c.refuse(call, err)
		return
	}
	if c.sampler.Due(len(request)) {
		c.sample(call, spec, len(request))
	}
	if call.Reply == nil {
		if spec.Is(command.Barrier) {
			if call.Barrier = true; changesSubscriptions(spec) {
				c.noteSubscriptions(call, true)
			}
		}
		if spec.Is(command.Cacheable) {
			c.addL1Lookup(call, request)
		}
	}
}

// check finds a request's command and makes sure that this client may run it now.
// The command is returned with the error too, if it is known.
func (c *Conn) check(args [][]byte) (*command.Spec, error) {
	spec := command.Lookup(args[0])
	if spec == nil || !c.server.known[spec.ID] || len(spec.Subcommands) > 0 {
		var err error
		if spec, err = c.server.find(args); err != nil {
			if spec, err = c.findForeign(args, err); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case !spec.Accepts(len(args)):
		return spec, resp.WrongArity(spec.Name)
	case !c.authenticated && !spec.Is(command.NoAuth):
		return spec, errNoAuth
	}
	if !c.user.Load().Rules().Unrestricted() {
		if err := c.authorize(spec, args); err != nil {
			return spec, err
		}
	}
	switch {
	case c.client.Subscribed.Load() && !c.out.RESP3 && !spec.Is(command.WhileSubscribed):
		return spec, resp.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", spec.Name)
	case c.monitoring.Load() && spec.Is(command.ReadOnly|command.Write|command.MayReplicate):
		return spec, errMonitorKeyspace
	}
	return spec, nil
}

// find returns the command or subcommand that a request names.
func (s *Server) find(args [][]byte) (*command.Spec, error) {
	spec := command.Lookup(args[0])
	if spec == nil || !s.known[spec.ID] {
		return nil, unknownCommand(args)
	}
	if len(spec.Subcommands) == 0 || len(args) == 1 {
		return spec, nil
	}
	sub := spec.Subcommand(args[1])
	if sub == nil || !s.known[sub.ID] {
		return nil, resp.Errorf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1], quotedBytes), spec)
	}
	return sub, nil
}

// refuse answers a call that will not run.
func (c *Conn) refuse(call *store.Call, err error) {
	if call.Spec != nil {
		c.server.stats.Commands[call.Spec.ID].Rejected.Add(1)
		if c.lastCommand.Store(call.Spec); c.tx.open {
			c.logRefusal(err, inTransaction)
		} else {
			c.logRefusal(err, atTopLevel)
		}
	} else if name := call.Args[0]; resp.Is(name, "post") || resp.Is(name, "host:") {
		// A web page can make a browser send this, with commands in the body.
		c.server.log.Warn("closing a connection that sent HTTP to the RESP port", "from", c.socket.RemoteAddr().String())
		c.quitting = true
		c.Kill()
	}
	if call.Dependencies = call.Dependencies[:0]; call.Spec == command.Exec {
		c.tx.end()
		call.Abort = resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(err))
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

// quotedBytes is how much of a request an error repeats.
const quotedBytes = 128

func clip(text []byte, n int) []byte { return resp.BeforeNUL(text[:min(len(text), n)]) }

func unknownCommand(args [][]byte) error {
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= quotedBytes {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", clip(arg, quotedBytes-len(quoted)))
	}
	if len(args) == 1 {
		return resp.Errorf("ERR unknown command '%s'", clip(args[0], quotedBytes))
	}
	return resp.Errorf("ERR unknown command '%s', with args beginning with: %s", clip(args[0], quotedBytes), quoted)
}
