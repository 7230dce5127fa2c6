package proxy

import (
	"bytes"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/socket"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const finishPoll = 5 * time.Millisecond

// errStopping ends a blocking command. The client never sees it: its connection is closed, as when Redis stops.
const errStopping resp.Error = "ERR the server is stopping"

// Finish stops listening and lets each connection answer the requests that have reached it, as if
// its client had sent no more. It returns how many are still open at the timeout.
func (s *Server) Finish(timeout time.Duration) (unfinished int) {
	s.finishing.Store(true)
	s.mu.Lock()
	for _, listener := range s.listeners {
		_ = listener.Close() // nothing is lost if it fails
	}
	s.mu.Unlock()
	for deadline := time.Now().Add(timeout); ; time.Sleep(finishPoll) {
		conns := s.Conns()
		if len(conns) == 0 || time.Now().After(deadline) {
			return len(conns)
		}
		// Again and again, since Linux still delivers what a busy client sends afterwards.
		for _, c := range conns {
			c.closeRead()
			c.Wake()
		}
	}
}

// finish follows the end of the input. All that arrived whole still runs, up to a command that blocks.
func (c *Conn) finish() {
	c.flushPendingWrite()
	c.acquireBuffers()
	for c.clearWake(); !c.killed.Load(); c.clearWake() {
		stopping := c.server.finishing.Load()
		switch {
		case !c.blocked.Load():
			c.work()
		case !stopping:
			return // nothing is popped for a client that has gone
		case c.head < len(c.queue):
			c.cancelWait()
		}
		waiting := c.blocked.Load()
		if waiting && (!stopping || c.head < len(c.queue)) {
			continue
		}
		if (waiting || len(c.queue) == 0) && !c.outputQueue.active.Load() {
			if stopping {
				c.awaitAcknowledgement()
			}
			return
		}
		<-c.wakeups
	}
}

// cancelWait ends the blocking command at the head of the queue, and drops the requests behind it.
// The store may already have popped a value for it, and then that is the reply.
func (c *Conn) cancelWait() {
	c.queue, c.quitting = c.queue[:c.head+1], true
	call := &c.queue[c.head]
	abortBlocked(call, errStopping)
	if c.runQueue(); c.head < len(c.queue) {
		return
	}
	if call.Result.End == c.out.Len() && bytes.Equal(c.out.Buf[call.Result.Start:], encodeError(errStopping)) {
		c.out.Truncate(call.Result.Start)
	}
	c.dropAnswered()
	c.flush(flushNow)
}

// abortBlocked replaces a blocked request with one that ends its wait.
func abortBlocked(call *store.Call, reason error) {
	call.Request = store.Request{Spec: call.Spec, Args: call.Args, Barrier: call.Barrier, Abort: reason}
}

// awaitAcknowledgement waits until the client's machine has all the output. Closing a socket that has
// unread input, or gets some later, resets the connection and discards what the kernel has yet to send.
func (c *Conn) awaitAcknowledgement() {
	if _, isTCP := c.socket.(*net.TCPConn); !isTCP {
		return
	}
	for pending := true; pending && !c.killed.Load(); {
		pending = false
		if c.withDescriptor(func(fd int) { pending = socket.IsSending(fd) }); pending {
			time.Sleep(finishPoll)
		}
	}
}

func (c *Conn) closeRead() {
	conn := c.socket
	if encrypted, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = encrypted.NetConn()
	}
	if half, ok := conn.(interface{ CloseRead() error }); ok {
		_ = half.CloseRead() // fails only once the socket is closed
	}
}
