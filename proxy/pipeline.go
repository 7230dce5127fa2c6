package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const (
	// batchCalls is how many calls are parsed before they run.
	batchCalls = 128
	// lookaheadCalls is how many may be outstanding behind a miss, so that their misses load with it.
	lookaheadCalls = 1024
	// Past lookaheadBytes of requests the queue has to empty, since it keeps their buffers alive.
	lookaheadBytes = 4 << 20
)

// pipeline is the requests that have been parsed and not yet answered, in order.
type pipeline struct {
	queue []store.Call
	head  int // the calls before it are answered
	args  [][]byte
	ends  [batchCalls]int // scratch for parseRepeats
	l1Lookups
	// atBarrier is set while the last call in the queue is a barrier.
	atBarrier bool
	// parsedBytes is the size of the requests that have come since the queue was last empty.
	parsedBytes int
	// submitted is the end of the calls that the store has seen.
	submitted int
	// parkedAt is when the next call began to wait for MySQL or an upstream, and waiter is that call as it is recorded.
	parkedAt time.Time
	waiter   *store.Call
	// unshown is the rest of a running transaction, for MONITOR, which has seen the first of them if scriptShown.
	unshown     []store.Call
	scriptShown bool
	// lastRefusal is of a script's latest command. It is logged only when recorded, as a script may merely ask.
	lastRefusal error

	task *task
	loading
}

// isPinned reports whether any call still points into the input.
func (c *Conn) isPinned() bool { return len(c.queue) > 0 || c.tx.open }

// work answers all that it can and sends the output. It reports whether there was any.
func (c *Conn) work() (answered bool) {
	c.awaiting = false
	for !c.killed.Load() && !c.outputQueue.isFull() {
		more := c.parseRequests(batchCalls)
		parked := c.runQueue()
		if c.out.Size() >= flushAt {
			c.flush(flushNow)
			answered = true
		}
		if c.dropAnswered(); parked || !more && len(c.queue) == 0 {
			break
		}
	}
	if len(c.queue) == 0 || !c.blocked.Load() { // pushes that a blocked command causes must follow its reply, so the store drains them
		c.client.DrainPushes(&c.out)
	}
	if c.out.Len() > 0 {
		c.flush(flushBatched)
		answered = true
	}
	if c.publish(); len(c.queue) == 0 && c.busy.Load() {
		c.setBlocked(c.paused.Load())
		c.busy.Store(false)
	}
	if unparsed := len(c.in.unparsed()); unparsed+c.tx.bytes > largestRead && c.fitsInput(unparsed) {
		c.chargeKeptBuffers()
	}
	return answered
}

// dropAnswered makes room in the queue.
func (c *Conn) dropAnswered() {
	switch {
	case c.head == len(c.queue):
		c.queue, c.head, c.atBarrier, c.loading = c.queue[:0], 0, false, loading{missing: c.missing}
		c.parsedBytes, c.submitted, c.parkedAt, c.unshown, c.scriptShown = 0, 0, time.Time{}, nil, false
	case c.head > len(c.queue)/2:
		left := copy(c.queue, c.queue[c.head:])
		clear(c.queue[left:]) // or two calls would share their Dependencies
		copy(c.lookups, c.lookups[min(c.head, len(c.lookups)):])
		c.queue, c.head, c.probed, c.submitted = c.queue[:left], 0, max(0, c.probed-c.head), max(0, c.submitted-c.head)
	default:
		return
	}
	if c.isPinned() {
		c.args = c.args[len(c.args):]
		c.tx.calls, c.tx.start = c.tx.calls[c.tx.start:], 0
	} else {
		c.args, c.tx.calls, c.tx.start = c.args[:0], c.tx.calls[:0], 0
	}
}

// runQueue runs calls until none is left, the output wants sending, or the next must wait.
func (c *Conn) runQueue() (parked bool) {
	var now int64
	for c.head < len(c.queue) && c.out.Size() < flushAt {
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
		if c.isLocal(call) {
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

func (c *Conn) isLocal(call *store.Call) bool {
	return call.Reply == nil && c.server.handlers[call.Spec.ID] != nil
}

// runInStore hands over the calls up to the next that the proxy answers.
func (c *Conn) runInStore() (parked bool) {
	end := c.head + 1
	for queue := c.queue; end < len(queue) && !c.isLocal(&queue[end]); {
		end++
	}
	if c.server.observer.HasMonitors() {
		end = c.monitorAhead(end)
	}
	calls, replies := c.queue[c.head:end], c.replies
	c.submitted = max(c.submitted, end)
	c.out.Borrows = replies == repliesOn && c.tls == nil
	done, stop := c.store.Do(calls, &c.out)
	if stop == store.Broken {
		c.head, c.quitting = len(c.queue), true
		return true
	}
	if done > 0 && !c.parkedAt.IsZero() {
		calls[0].Result.Took, c.waiter, c.parkedAt = max(calls[0].Result.Took, time.Since(c.parkedAt)), &calls[0], time.Time{}
	}
	c.recordAnswered(calls[:done])
	if c.waiter = nil; replies != repliesOn {
		c.mute(replies, calls[:done])
	} else if c.out.HasSegments() {
		c.recordSegments(calls[:done])
	}
	blocked := stop == store.Waiting && calls[done].Spec != nil && calls[done].Spec.Is(command.Blocking)
	if c.setBlocked(blocked); blocked {
		c.parkedAt = time.Time{}
		return !c.reauthorizeBlocked(&calls[done])
	} else if stop != store.Proceed && c.parkedAt.IsZero() {
		c.parkedAt = time.Now()
	}
	return stop == store.Waiting || stop == store.Missing && c.load() || stop == store.Relaying && c.relayMore()
}

func (c *Conn) setBlocked(blocked bool) {
	if c.blocked.Load() == blocked {
		return
	}
	if c.blocked.Store(blocked); blocked {
		c.server.stats.Blocked.Add(1)
	} else {
		c.server.stats.Blocked.Add(-1)
	}
}

func (c *Conn) runLocally(call *store.Call) (parked bool) {
	c.client.DrainPushes(&c.out)
	start, replies := c.out.Len(), c.replies
	var err error
	if c.task == nil {
		began := time.Now()
		err = c.runHandler(call, &c.out)
		call.Result.Took = time.Since(began)
	}
	if t := c.task; t != nil {
		if !t.done.Load() {
			return true
		}
		c.out.Raw(t.out.Buf)
		err, c.task = t.err, nil
	}
	if err != nil {
		c.out.Truncate(start)
		c.out.Error(err)
	}
	c.record(call, c.out.Buf[start:])
	if replies != repliesOn && (err != nil || call.Spec != command.ClientReply && call.Spec != command.Reset) {
		call.Result.Start, call.Result.End = start, c.out.Len()
		c.mute(replies, c.queue[c.head:c.head+1])
	}
	if call.Spec.Parent != command.Client && c.client.CachingAsked.Load() {
		c.client.CachingAsked.Store(false)
	}
	c.head++
	return false
}
