package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

const (
	// batchCalls is how many calls are parsed before they run.
	batchCalls = 128
	// lookaheadCalls is how many may be outstanding behind a miss, so that their misses load with it.
	lookaheadCalls = 1024
	// Past lookaheadBytes of requests the queue has to empty, since it keeps their buffers alive.
	lookaheadBytes = 4 << 20
)

// pipeline is the requests that have been parsed and not yet answered, in order. It is pooled with the buffers that they point into.
type pipeline struct {
	buffers wire.Buffers
	queue   []store.Call
	head    int // the calls before it are answered
	args    [][]byte
	ends    [batchCalls]int // scratch for parseRun
	batch   batch
	tx      transaction
	// decision is scratch for applyPolicies.
	decision store.Decision
	l1Lookups
	loading
	// atBarrier is set while the last call in the queue is a barrier.
	atBarrier bool
	// relaying is set while the first call waits for an upstream, which has all the others too.
	relaying bool
	// parsedBytes and parsedArgs measure the requests that have come since the queue was last empty.
	parsedBytes, parsedArgs int
	// admittedBytes is what the larger of those requests need beside their bytes.
	admittedBytes int64
	// submitted is the end of the calls that the store has seen.
	submitted int
	// parkedAt is when the next call began to wait for MySQL or an upstream.
	parkedAt time.Time
	// lastRefusal is of a script's latest command. It is logged only when recorded, as a script may merely ask.
	lastRefusal error
	task        *task
}

func (p *pipeline) enqueue(spec *command.Spec, args [][]byte) *store.Call {
	n := len(p.queue)
	if n == cap(p.queue) {
		p.queue = append(p.queue, store.Call{})
	}
	p.queue, p.parsedArgs = p.queue[:n+1], p.parsedArgs+len(args)
	call := &p.queue[n]
	startCall(call, spec, args)
	return call
}

// startCall begins a request in an earlier one's place, and keeps the room that its dependencies had.
func startCall(call *store.Call, spec *command.Spec, args [][]byte) {
	deps := call.Dependencies[:0]
	*call = store.Call{}
	call.Spec, call.Args, call.Dependencies = spec, args, deps
}

// dropAnswered makes room in the queue.
func (p *pipeline) dropAnswered() {
	switch {
	case p.head == len(p.queue):
		if p.listedKeys > lookaheadKeys {
			clear(p.queue) // long lists of dependencies are not kept
			p.missing = nil
		}
		p.queue, p.head, p.atBarrier, p.loading = p.queue[:0], 0, false, loading{missing: p.missing}
		p.parsedBytes, p.parsedArgs, p.admittedBytes, p.tx.committed, p.submitted, p.parkedAt = 0, 0, 0, 0, 0, time.Time{}
	case p.head > len(p.queue)/2:
		left := copy(p.queue, p.queue[p.head:])
		clear(p.queue[left:]) // or two calls would share their Dependencies
		copy(p.lookups, p.lookups[min(p.head, len(p.lookups)):])
		p.queue, p.head, p.probed, p.submitted = p.queue[:left], 0, max(0, p.probed-p.head), max(0, p.submitted-p.head)
	default:
		return
	}
	if len(p.queue) > 0 || len(p.tx.queued()) > 0 {
		p.args = p.args[len(p.args):]
		p.tx.calls, p.tx.start = p.tx.calls[p.tx.start:], 0
	} else {
		p.args, p.tx.calls, p.tx.start = p.args[:0], p.tx.calls[:0], 0
	}
}

// work answers all that it can and sends the output. It implements wire.Session.
func (c *Conn) work() (relaying bool) {
	w := &c.Wire
	c.relaying = false
	for w.MayWork() {
		more := c.parseRequests(c.loads.step())
		parked := c.runQueue()
		c.settleLoads()
		if w.Out.Size() >= wire.FlushAt {
			w.Flush(wire.Now)
		}
		c.dropAnswered()
		if len(c.queue) == 0 {
			if cap(c.queue) > 2*smallStep && !c.tx.open && c.loads.Quota.IsContended() {
				c.queue, c.args, c.missing, c.l1Lookups = nil, nil, nil, l1Lookups{} // their reservation has ended
			}
			if cap(c.tx.calls) > batchCalls && !c.tx.open && w.IsMemoryShort() {
				c.tx.calls, c.args = nil, nil // they keep the buffers of an earlier transaction alive
				clear(c.queue[:cap(c.queue)])
			}
			c.recorder.ForgetTransaction()
			if more {
				w.LimitTransaction(c.tx.bytes)
			}
			c.arguments.release(c.tx.bytes > 0)
		}
		if parked || !more && len(c.queue) == 0 {
			break
		}
	}
	if c.loads.IsWaiting() && !w.MayWork() {
		c.loads.Leave() // or those behind it would wait until its client reads
	}
	if len(c.queue) == 0 || !w.Blocked.Load() { // pushes that a blocked command causes must follow its reply, so the store drains them
		c.Client.DrainPushes(&w.Out)
	}
	if w.Out.Len() > 0 {
		w.Flush(wire.Batched)
	}
	c.recorder.Publish()
	if len(c.queue) == 0 && w.Busy.Load() {
		c.setBlocked(c.paused.Load())
		w.Busy.Store(false)
	}
	w.LimitInput(c.tx.bytes)
	return c.relaying
}

// runQueue runs calls until none is left, the output wants sending, or the next must wait.
func (c *Conn) runQueue() (parked bool) {
	var now int64
	for c.head < len(c.queue) && c.Wire.Out.Size() < wire.FlushAt {
		call := &c.queue[c.head]
		if call.Cached != nil {
			if now == 0 {
				now = time.Now().UnixMilli()
			}
			if c.answerFromL1(call, now) {
				continue
			}
		}
		now = 0
		if c.server.Commands.isLocal(call) {
			parked = c.runLocally(call)
		} else {
			parked = c.runInStore()
		}
		if parked {
			return true
		}
	}
	return false
}

// runInStore hands over the calls up to the next that the proxy answers.
func (c *Conn) runInStore() (parked bool) {
	end := c.head + 1
	// A call whose reply is skipped goes alone, so that the store's replies are all muted or none is.
	for queue, table := c.queue, &c.server.Commands; end < len(queue) && !table.isLocal(&queue[end]) && c.Replies != SkipNextReply; {
		end++
	}
	switch {
	case !c.server.observer.HasMonitors():
	case c.submitted > c.head:
		end = c.submitted
	default:
		end = c.head + c.recorder.ShowAhead(c.queue[c.head:end])
	}
	calls, replies := c.queue[c.head:end], c.Replies
	c.submitted = max(c.submitted, end)
	c.Wire.AllowSegments(replies == RepliesOn)
	c.Client.CopiesPushes = replies != RepliesOn
	done, stop := c.doPaced(calls)
	c.Client.CopiesPushes = false
	if stop == store.Broken {
		c.head, c.Wire.Quitting = len(c.queue), true
		return true
	}
	if first := &calls[0].Result; done > 0 && !c.parkedAt.IsZero() {
		first.Took, first.Waited, c.parkedAt = max(first.Took, time.Since(c.parkedAt)), true, time.Time{}
	}
	c.recordAnswered(calls[:done])
	if replies != RepliesOn {
		c.mute(replies, calls[:done])
	}
	blocked := stop == store.Waiting && calls[done].Spec != nil && calls[done].Spec.Is(command.Blocking)
	c.setBlocked(blocked)
	if blocked {
		c.parkedAt = time.Time{}
		return !c.reauthorizeBlocked(&calls[done])
	}
	if stop != store.Proceed && c.parkedAt.IsZero() {
		c.parkedAt = time.Now()
	}
	return stop == store.Waiting || stop == store.Missing && c.load() || stop == store.Relaying && c.relayMore()
}

// recordAnswered takes the calls that the store has answered off the queue.
func (c *Conn) recordAnswered(calls []store.Call) {
	out := &c.Wire.Out
	for i := range calls {
		call := &calls[i]
		reply := out.Buf[call.Result.Start:call.Result.End]
		if call.WantVersion {
			c.fillL1(c.head+i, reply)
		}
		c.recorder.Record(call, reply)
		forgetLoads(call)
	}
	for i := 0; i < len(calls) && out.HasSegments(); i++ { // Record saw such replies only in part
		call := &calls[i]
		if size := out.SizeOf(call.Result.Start, call.Result.End); call.Spec != nil && c.recorder.Sampler.IsBulky(size) {
			c.recorder.Sampler.Bulky(c.DB(), call.Spec, call.Args, size)
		}
	}
	c.head += len(calls)
}

// recordOwn takes a call that the proxy has answered off the queue.
func (c *Conn) recordOwn(call *store.Call, reply []byte) {
	c.recorder.Record(call, reply)
	if c.server.observer.HasMonitors() && c.head >= c.submitted {
		c.recorder.Show(call)
	}
	c.head++
}

// relayMore hands the store the requests behind those that it is relaying, and reports whether the connection must wait.
func (c *Conn) relayMore() (parked bool) {
	queued := len(c.queue)
	if c.probed <= c.head || !c.loads.Quota.IsContended() {
		c.parseBehindRelayed()
	}
	c.relaying = len(c.queue) == queued
	return c.relaying
}

func (c *Conn) runLocally(call *store.Call) (parked bool) {
	out := &c.Wire.Out
	c.Client.DrainPushes(out)
	start, replies := out.Len(), c.Replies
	var err error
	if c.task == nil {
		began := time.Now()
		err = c.runHandler(call, out)
		call.Result.Took = time.Since(began)
	}
	if t := c.task; t != nil {
		if !t.done.Load() {
			return true
		}
		out.Raw(t.out.Buf)
		err, c.task = t.err, nil
	}
	if err != nil {
		out.Truncate(start)
		out.Error(err)
	}
	c.recordOwn(call, out.Buf[start:])
	if replies != RepliesOn && (err != nil || call.Spec != command.ClientReply && call.Spec != command.Reset) {
		call.Result.Start, call.Result.End = start, out.Len()
		c.mute(replies, c.queue[c.head-1:c.head])
	}
	if call.Spec.Parent != command.Client && c.Client.CachingAsked.Load() {
		c.Client.CachingAsked.Store(false)
	}
	return false
}

func (c *Conn) runHandler(call *store.Call, out *resp.Writer) error {
	c.recorder.Publish() // INFO counts all that came before it
	c.Out = out
	return c.server.Commands.handlers[call.Spec.ID](c, call.Args)
}
