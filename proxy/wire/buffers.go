package wire

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/socket"
)

// Buffers is what a connection needs only while it has requests in hand. Pooling them keeps an idle
// connection small, and lets busy ones work in memory that is still in the processor's cache from the last.
type Buffers struct {
	in     input
	output []byte // while it is in the pool
	spare  []byte // for the output as it is encrypted
	// For vectored writes.
	pieces [][]byte
	sender socket.Gatherer
}

func (c *Conn) acquireBuffers() {
	if c.buffers == nil {
		c.buffers = c.session.AcquireBuffers(false)
		c.Out.Buf, c.buffers.output = c.buffers.output, nil
	}
}

// releaseBuffers gives the buffers up, unless they hold part of a request or a reply.
func (c *Conn) releaseBuffers() {
	const largestKept = 4 << 20
	if len(c.Unparsed()) > 0 || c.Out.Len() > 0 || c.session.Pending().pinsInput() {
		return
	}
	b := c.buffers
	c.buffers, b.output, c.Out.Buf = nil, c.Out.Buf, nil
	c.session.ReleaseBuffers(max(b.in.largest, cap(b.output), cap(b.spare)) <= largestKept)
}

// Unparsed returns the input that has yet to be consumed. Its bytes stay in place for as long as a request is Pending.
func (c *Conn) Unparsed() []byte { return c.buffers.in.unparsed() }

// Consume takes parsed bytes off the input.
func (c *Conn) Consume(bytes int) { c.buffers.in.parsed += bytes }

// LastConsumed returns the last bytes that Consume took.
func (c *Conn) LastConsumed(bytes int) []byte {
	return c.buffers.in.buf[c.buffers.in.parsed-bytes : c.buffers.in.parsed]
}

// FitsInput closes the connection if so many bytes of requests are past the limit. Under the default limit,
// which stands for the memory, an open transaction is given up first.
func (c *Conn) FitsInput(bytes int) bool {
	limit := c.group.Limits.input.Load()
	if c.Parser.Unauthenticated {
		limit = SmallestLimit
	}
	if int64(bytes) > limit && limit == c.group.Limits.defaultInput {
		bytes -= c.session.Pending().MultiBytes
		c.session.AbortTransaction()
	}
	fits := int64(bytes) <= limit
	if !fits {
		c.killOverLimit(&c.group.Stats.InputOverruns, "client-query-buffer-limit", limit)
	}
	return fits
}

// LimitInput applies the limits to the input that Work leaves, with an open transaction of some size.
func (c *Conn) LimitInput(multiBytes int) {
	c.group.turns.endIfServed(c)
	if held := len(c.Unparsed()) + multiBytes; (held > largestRead || multiBytes > smallInput) && c.FitsInput(held) {
		c.chargeKeptBuffers()
	}
}

// LimitTransaction comes between the batches of an open transaction, which one read can make far larger than its bytes.
// It may have the transaction aborted.
func (c *Conn) LimitTransaction(multiBytes int) {
	if multiBytes > smallInput {
		c.usage.publishDiscardState(c.discardState())
		c.chargeBuffers()
		c.discardOversizeRequest()
	}
}

// chargeKeptBuffers accounts for buffers that the connection keeps between reads, or has released.
func (c *Conn) chargeKeptBuffers() {
	c.usage.publishDiscardState(c.discardState())
	defer c.discardOversizeRequest()
	if c.Out.Len() == 0 && cap(c.Out.Buf) >= largeOutput {
		c.Out.Buf = nil
	}
	c.chargeSentOutput()
	if c.buffers == nil || len(c.Unparsed()) <= largestRead || c.buffers.in.room() >= smallestRead {
		return
	}
	g, in := c.group, &c.buffers.in
	in.limit = int(g.Limits.input.Load())
	if g.backpressure != nil || c.canWaitWithInput() {
		return // throttle allocates the next buffer, or mayGrowInput asks for it
	}
	size := in.nextSize(c.Parser.Expected)
	g.turns.await(c, size)
	if c.usage.isDiscardRequested() {
		return
	}
	c.usage.chargeGrowth(size) // for the next, larger buffer
	switch isShort := g.Memory.Excess() > 0 && g.Memory.Spare() < 0; {
	case c.Killed() || c.usage.isDiscardRequested():
	case !isShort && g.Memory.CanAllocate(int64(size)):
		in.moveTo(size) // at once, since a measure of the heap takes all that is charged to be in it
		in.full = false
		c.chargeBuffers()
	case !c.usage.requestDiscard() && isShort:
		c.killOverLimit(&g.Stats.Evicted, "maxmemory", g.Memory.Limit())
	}
}

func (c *Conn) chargeBuffers() {
	var unparsed, room, multi, replies, relayed, size int
	if b := c.buffers; b != nil {
		pending := c.session.Pending()
		unparsed, room, multi = len(b.in.unparsed()), b.in.room(), pending.MultiBytes+pending.ExecBytes
		size = cap(b.in.buf) + multi
		if c.group.backpressure != nil && !c.usage.throttled.Load() { // one that waits relays nothing
			size = relayedCopies * (size + max(0, pending.Bytes-b.in.parsed-multi)) // with requests in earlier buffers
		}
		if c.group.backpressure != nil && cap(b.in.buf) > smallInput {
			relayed = max(0, size-relayedCopies*multi)
		}
		replies = cap(c.Out.Buf) + cap(b.spare)
		size += replies
	}
	u := &c.usage
	u.replies.Store(int64(replies))
	u.relayed.Store(int64(relayed))
	if large := cap(c.Out.Buf); large >= largeOutput {
		u.building.Store(int64(large))
	} else {
		u.building.Store(0)
	}
	u.unparsed.Store(int64(unparsed))
	u.room.Store(int64(room))
	u.multi.Store(int64(multi))
	if size != u.buffers {
		u.chargeGrowth(size - u.buffers)
	}
}

// awaitMemory holds a connection back while others' buffers are overdrawn. Its own are charged only
// once they have grown, so many connections going ahead at once would pass the limit.
func (c *Conn) awaitMemory() (alive bool) {
	if c.usage.buffers == 0 { // any other charge may include a buffer that is yet to come
		c.chargeBuffers()
	}
	c.usage.freeMemory(largestRead)
	return !c.Killed()
}

// canWaitWithInput reports whether the input is whole requests that will run without the client sending more.
func (c *Conn) canWaitWithInput() bool { return c.discardState() == cannotDiscard && !c.Blocked.Load() }

// awaitRoomForWaitingInput reads no further behind requests that wait, until they have run or there is memory.
// If they wait for a client that does not read, that is closed.
func (c *Conn) awaitRoomForWaitingInput() {
	const pollsPerLook = 100
	g := c.group
	for polls := 0; !c.Killed() && len(c.Unparsed()) > smallInput && c.canWaitWithInput(); polls++ {
		size := c.buffers.in.nextSize(0)
		if g.backpressure != nil {
			size *= relayedCopies
		}
		if c.usage.tryChargeInput(size) {
			return
		}
		if polls%pollsPerLook == 0 {
			g.reclaimFromStalled()
		}
		time.Sleep(time.Millisecond)
		c.work(0, false)
	}
}

// mayGrowInput comes before a larger buffer is taken to read into.
func (c *Conn) mayGrowInput() bool {
	c.awaitRoomForWaitingInput()
	for waits := 0; waits < memory.MaxBufferWaits && c.group.Memory.IsOverdrawn(); waits++ {
		c.usage.publishDiscardState(c.discardState())
		if !c.awaitMemory() {
			return false
		}
		c.discardOversizeRequest()
	}
	c.discardOversizeRequest()
	c.buffers.in.frugal = c.group.backpressure == nil && c.IsMemoryShort()
	return true
}

// IsMemoryShort reports whether to do without buffers that only save time. They are not charged while
// their connection works, so many clients' together show only in the heap.
func (c *Conn) IsMemoryShort() bool {
	m := c.group.Memory
	return m.Spare() < m.Reserve()/2
}
