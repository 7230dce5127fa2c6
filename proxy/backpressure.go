package proxy

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// relayedCopies is how often a request on its way to an upstream may be held: as it was read, and as it is sent.
	relayedCopies = 2
	// smallInput is the buffer that a client never has to wait for.
	smallInput = 16 << 10
	// Backpressure starts once buffers would pass 1/backpressureShare of their limit. The rest is for one largest request.
	backpressureShare = 4
	// The priority connection loses its priority once it has sent nothing for so many polls, a millisecond apart.
	stalledPolls = 3000
)

// inputBackpressure throttles clients that send large requests faster than the upstream takes them.
// They are not read from until there is memory for their next request, first come first served.
//
// All that hold memory may be waiting with part of a request, which would be a deadlock. So one
// at a time is the priorityConn, which goes ahead whatever the others hold.
type inputBackpressure struct {
	waitMu       sync.Mutex
	waiting      atomic.Int32
	priorityConn atomic.Pointer[Conn]
}

// hasRoomToRelay reports whether buffers can take so many more bytes of requests without backpressure.
func (s *Server) hasRoomToRelay(bytes int) bool {
	limit := s.memory.BufferCeiling()
	if own := s.limits.buffers.Load(); own > 0 {
		limit = min(limit, own)
	}
	return s.stats.Buffered.Load()+relayedCopies*int64(bytes) <= limit/backpressureShare
}

func (s *Server) needsBackpressure(bytes int) bool {
	return s.backpressure.waiting.Load() > 0 || !s.hasRoomToRelay(bytes)
}

// hasLargeInput reports whether the connection holds more requests than a small buffer is meant for.
func (c *Conn) hasLargeInput() bool {
	return c.parsedBytes+len(c.in.unparsed()) > smallInput/2 || c.in.full && cap(c.in.buf) >= smallInput
}

// wantedInput is the size of the buffer that the next request needs, or 0 if the present one will do.
func (c *Conn) wantedInput() int {
	unparsed, room := len(c.in.unparsed()), cap(c.in.buf)-len(c.in.buf)
	switch expected := c.parser.Expected; {
	case unparsed > 0 && expected > unparsed+room:
		return expected + 2*smallestRead
	case room >= smallestRead || unparsed > 0 && expected > unparsed:
		return 0
	}
	c.in.limit = int(c.server.limits.input.Load())
	return max(smallInput, c.in.nextSize(0))
}

// mustDrain reports whether the connection waits for its replies, to give memory back, before it reads on.
func (c *Conn) mustDrain() bool {
	if !c.hasLargeInput() {
		return false
	}
	c.chargeBuffers()
	return c.server.needsBackpressure(c.wantedInput())
}

// throttle applies backpressure. It runs before each read of a connection to a remote store.
func (c *Conn) throttle() {
	bp := c.server.backpressure
	if cap(c.in.buf) <= smallInput && !c.hasLargeInput() || len(c.queue) > 0 {
		return
	}
	if c.in.parsed > 0 || len(c.in.unparsed()) == 0 { // it has finished a request
		if bp.priorityConn.Load() == c {
			bp.priorityConn.CompareAndSwap(c, nil)
		}
		if cap(c.in.buf) > smallInput && !c.isPinned() && c.server.needsBackpressure(c.wantedInput()) {
			c.connBuffers = &connBuffers{in: input{buf: bytes.Clone(c.in.unparsed())}} // a pool would keep the old one
			c.chargeBuffers()
		}
	}
	if !c.hasLargeInput() {
		return
	}
	c.chargeBuffers()
	if size := c.wantedInput(); c.server.needsBackpressure(size) {
		if c.in.full = false; size > smallInput {
			c.growInputWhenAllowed(size)
		}
	}
}

func (c *Conn) growInputWhenAllowed(size int) {
	if bp := c.server.backpressure; bp.priorityConn.Load() != c {
		c.usage.throttled.Store(true)
		c.chargeBuffers()
		bp.waiting.Add(1)
		defer bp.waiting.Add(-1)
		bp.waitMu.Lock()
		defer bp.waitMu.Unlock()
		c.awaitRoomOrPriority(size)
		c.usage.throttled.Store(false)
	}
	if !c.killed.Load() {
		c.in.moveTo(size)
		c.chargeBuffers()
	}
}

// awaitRoomOrPriority runs with waitMu held. It counts polls and not time, so a paused process is not taken for a stalled client.
func (c *Conn) awaitRoomOrPriority(size int) {
	bp, received := c.server.backpressure, int64(0)
	for still := 0; !c.killed.Load() && !c.server.hasRoomToRelay(size); still++ {
		other := bp.priorityConn.Load()
		if other == nil || other.usage.total.Load() <= 0 || other.blocked.Load() || still == stalledPolls {
			bp.priorityConn.Store(c)
			return
		}
		if now := other.bytesIn.Load(); now != received || other.busy.Load() {
			received, still = now, 0
		}
		time.Sleep(time.Millisecond)
	}
}
