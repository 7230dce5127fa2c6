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
	// Clients take turns once their buffers would pass this part of their limit. The rest is for one largest request.
	crowdedShare = 4
	// A favoured client loses its place once it has sent nothing for so many milliseconds of waiting.
	stalledPolls = 3000
)

// A crowd is the clients that send large requests to an upstream. When it falls behind, they are
// not read from until there is memory for their next request, in the order in which they asked.
//
// All who hold memory may be waiting with part of a request. So one at a time is favoured: it goes
// ahead whatever the others hold.
type crowd struct {
	turn     sync.Mutex
	waiting  atomic.Int32
	favoured atomic.Pointer[Conn]
}

// hasRoomToRelay reports whether buffers can take so many more bytes of requests and stay uncrowded.
func (s *Server) hasRoomToRelay(bytes int) bool {
	limit := s.memory.BufferCeiling()
	if own := s.limits.buffers.Load(); own > 0 {
		limit = min(limit, own)
	}
	return s.stats.Buffered.Load()+relayedCopies*int64(bytes) <= limit/crowdedShare
}

func (s *Server) isCrowded(bytes int) bool {
	return s.crowd.waiting.Load() > 0 || !s.hasRoomToRelay(bytes)
}

// isBulky reports whether the connection holds more requests than a small buffer is meant for.
func (c *Conn) isBulky() bool {
	return c.admitted+len(c.in.unparsed()) > smallInput/2 || c.in.cramped && cap(c.in.buf) >= smallInput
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
	c.in.most = int(c.server.limits.input.Load())
	return max(smallInput, c.in.nextSize(0))
}

// mustDrain reports whether the connection waits for its replies, to give memory back, before it reads on.
func (c *Conn) mustDrain() bool {
	if !c.isBulky() {
		return false
	}
	c.chargeBuffers()
	return c.server.isCrowded(c.wantedInput())
}

// pace comes before each read of a connection to a remote store.
func (c *Conn) pace() {
	crowd := c.server.crowd
	if cap(c.in.buf) <= smallInput && !c.isBulky() || len(c.queue) > 0 {
		return
	}
	if c.in.parsed > 0 || len(c.in.unparsed()) == 0 { // it has finished a request
		if crowd.favoured.Load() == c {
			crowd.favoured.CompareAndSwap(c, nil)
		}
		if cap(c.in.buf) > smallInput && !c.isPinned() && c.server.isCrowded(c.wantedInput()) {
			c.workspace = &workspace{in: input{buf: bytes.Clone(c.in.unparsed())}} // a pool would keep the old one
			c.chargeBuffers()
		}
	}
	if !c.isBulky() {
		return
	}
	c.chargeBuffers()
	if size := c.wantedInput(); c.server.isCrowded(size) {
		if c.in.cramped = false; size > smallInput {
			c.growInTurn(size)
		}
	}
}

func (c *Conn) growInTurn(size int) {
	if crowd := c.server.crowd; crowd.favoured.Load() != c {
		c.buffers.inLine.Store(true)
		defer c.buffers.inLine.Store(false)
		crowd.waiting.Add(1)
		defer crowd.waiting.Add(-1)
		crowd.turn.Lock()
		defer crowd.turn.Unlock()
		c.awaitRoomOrFavour(size)
	}
	if !c.killed.Load() {
		c.in.moveTo(size)
		c.chargeBuffers()
	}
}

// awaitRoomOrFavour is for the first in line. It counts its polls, so a machine that stands still stalls nobody.
func (c *Conn) awaitRoomOrFavour(size int) {
	crowd, received := c.server.crowd, int64(0)
	for still := 0; !c.killed.Load() && !c.server.hasRoomToRelay(size); still++ {
		other := crowd.favoured.Load()
		if other == nil || other.buffers.total.Load() <= 0 || other.blocked.Load() || still == stalledPolls {
			crowd.favoured.Store(c)
			return
		}
		if now := other.bytesIn.Load(); now != received || other.busy.Load() {
			received, still = now, 0
		}
		time.Sleep(time.Millisecond)
	}
}
