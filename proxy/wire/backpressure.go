package wire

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
	group        *Group
	waitMu       sync.Mutex
	waiting      atomic.Int32
	priorityConn atomic.Pointer[Conn]
}

// hasRoomForInput reports whether buffers can take so many more bytes of requests without anyone waiting.
func (g *Group) hasRoomForInput(bytes int) bool {
	limit := g.Memory.BufferCeiling()
	if own := g.Limits.buffers.Load(); own > 0 {
		limit = min(limit, own)
	}
	return g.Stats.Buffered.Load()+int64(bytes) <= limit/backpressureShare
}

func (b *inputBackpressure) hasRoom(bytes int) bool {
	return b.group.hasRoomForInput(relayedCopies * bytes)
}

func (b *inputBackpressure) mustWaitFor(bytes int) bool {
	return b.waiting.Load() > 0 || !b.hasRoom(bytes)
}

// hasLargeInput reports whether the connection holds more requests than a small buffer is meant for.
func (c *Conn) hasLargeInput() bool {
	in := &c.buffers.in
	return c.session.Pending().Bytes+len(in.unparsed()) > smallInput/2 || in.full && cap(in.buf) >= smallInput
}

// wantedInput is the size of the buffer that the next request needs, or 0 if the present one will do.
func (c *Conn) wantedInput() int {
	in := &c.buffers.in
	switch unparsed, expected := len(in.unparsed()), c.Parser.Expected; {
	case unparsed > 0 && expected > unparsed+in.room():
		return expected + 2*smallestRead
	case in.room() >= smallestRead || unparsed > 0 && expected > unparsed:
		return 0
	}
	in.limit = int(c.group.Limits.input.Load())
	return max(smallInput, in.nextSize(0))
}

// mustDrain reports whether a connection waits for its replies, to give memory back, before it reads on.
func (b *inputBackpressure) mustDrain(c *Conn) bool {
	if !c.hasLargeInput() {
		return false
	}
	c.chargeBuffers()
	return b.mustWaitFor(c.wantedInput())
}

// throttle runs before each read.
func (b *inputBackpressure) throttle(c *Conn) {
	in, pending := &c.buffers.in, c.session.Pending()
	if pending.Queued || cap(in.buf) <= smallInput && !c.hasLargeInput() {
		return
	}
	if in.parsed > 0 || len(in.unparsed()) == 0 { // it has finished a request
		if b.priorityConn.Load() == c {
			b.priorityConn.CompareAndSwap(c, nil)
		}
		if cap(in.buf) > smallInput && !pending.pinsInput() && b.mustWaitFor(c.wantedInput()) {
			c.buffers = c.session.AcquireBuffers(true) // a pool would keep the old ones
			c.buffers.in.buf = bytes.Clone(in.unparsed())
			c.chargeBuffers()
		}
	}
	if !c.hasLargeInput() {
		return
	}
	c.chargeBuffers()
	if size := c.wantedInput(); b.mustWaitFor(size) {
		c.buffers.in.full = false
		if size > smallInput {
			b.growInputWhenAllowed(c, size)
		}
	}
}

func (b *inputBackpressure) growInputWhenAllowed(c *Conn, size int) {
	if b.priorityConn.Load() != c {
		c.usage.throttled.Store(true)
		c.chargeBuffers()
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		b.waitMu.Lock()
		defer b.waitMu.Unlock()
		b.awaitRoomOrPriority(c, size)
	}
	defer c.chargeBuffers()
	defer c.usage.throttled.Store(false)
	switch more := relayedCopies*size - c.usage.buffers; {
	case c.usage.isDiscardRequested():
		c.discardOversizeRequest()
	case b.reserve(c, more):
		c.buffers.in.moveTo(size)
	case c.discardState() != cannotDiscard:
		c.discardInput()
	}
}

// reserve waits for others' memory to come back, and takes it from those that have stopped reading or sending.
func (b *inputBackpressure) reserve(c *Conn, bytes int) (fits bool) {
	const longestPolls, pollsPerLook = 2000, 100
	g, u := b.group, &c.usage
	for polls := 0; bytes > 0 && !u.tryChargeInput(bytes); polls++ {
		switch {
		case polls == longestPolls || c.Killed():
			return false
		case polls == 1, polls == 2: // buffers that lie in pools outlast one collection
			g.Memory.MeasureNow()
		case polls%pollsPerLook == 0:
			g.reclaimFromStalled()
		}
		time.Sleep(time.Millisecond)
	}
	return true
}

// awaitRoomOrPriority runs with waitMu held. It counts polls and not time, so a paused process is not taken for a stalled client.
func (b *inputBackpressure) awaitRoomOrPriority(c *Conn, size int) {
	var received int64
	for still := 0; !c.Killed() && !c.usage.isDiscardRequested() && !b.hasRoom(size); still++ {
		other := b.priorityConn.Load()
		if other == nil || other.usage.total.Load() <= 0 || other.Blocked.Load() || still == stalledPolls {
			b.priorityConn.Store(c)
			return
		}
		if now := other.bytesIn.Load(); now != received || other.Busy.Load() {
			received, still = now, 0
		}
		time.Sleep(time.Millisecond)
	}
}
