package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

const finishPoll = 5 * time.Millisecond

// errStopping ends a blocking command. The client never sees it: its connection is closed, as when Redis stops.
const errStopping resp.Error = "ERR the server is stopping"

// Finish stops listening and lets each connection answer the requests that have reached it, as if
// its client had sent no more. It returns how many are still open at the timeout.
func (s *Server) Finish(timeout time.Duration) (unfinished int) {
	s.finishing.Store(true)
	s.clients.closeListeners()
	for deadline := time.Now().Add(timeout); ; time.Sleep(finishPoll) {
		conns := s.Conns()
		if len(conns) == 0 || time.Now().After(deadline) {
			return len(conns)
		}
		// Again and again, since Linux still delivers what a busy client sends afterwards.
		for _, c := range conns {
			c.Wire.Socket.CloseRead()
			c.Wire.Wake()
		}
	}
}

// finish follows the end of the input. All that arrived whole still runs, up to a command that blocks.
func (c *Conn) finish() {
	w := &c.Wire
	for w.ClearWake(); !w.Killed(); w.ClearWake() {
		stopping := c.server.finishing.Load()
		switch {
		case !w.Blocked.Load():
			c.work()
		case !stopping:
			return // nothing is popped for a client that has gone
		case c.head < len(c.queue):
			c.cancelWait()
		}
		waiting := w.Blocked.Load()
		if waiting && (!stopping || c.head < len(c.queue)) {
			continue
		}
		if (waiting || len(c.queue) == 0 && !c.loads.IsWaiting()) && !w.HasQueuedOutput() {
			// Closing a socket that has unread input, or gets some later, resets the connection and discards what the kernel has yet to send.
			for stopping && !w.Killed() && w.Socket.IsSending() {
				time.Sleep(finishPoll)
			}
			return
		}
		w.AwaitWake()
	}
}

// cancelWait ends the blocking command at the head of the queue, and drops the requests behind it.
// The store may already have popped a value for it, and then that is the reply.
func (c *Conn) cancelWait() {
	c.queue, c.Wire.Quitting = c.queue[:c.head+1], true
	call := &c.queue[c.head]
	abortBlocked(call, errStopping)
	c.runQueue()
	if c.head < len(c.queue) {
		return
	}
	if call.Result.Interrupted && call.Result.End == c.Wire.Out.Len() {
		c.Wire.Out.Truncate(call.Result.Start)
	}
	c.dropAnswered()
	c.Wire.Flush(wire.Now)
}

// abortBlocked replaces a blocked request with one that ends its wait.
func abortBlocked(call *store.Call, reason error) {
	call.Request = store.Request{Spec: call.Spec, Args: call.Args, Barrier: call.Barrier, Abort: reason}
}
