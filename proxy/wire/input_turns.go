package wire

import (
	"sync"
	"sync/atomic"
	"time"
)

// inputTurns is inputBackpressure for the engine, which runs a request as soon as it is whole. While buffers take much
// of their limit, one connection at a time grows its input, so that large requests finish instead of crowding each other out.
// It refuses nothing: the limits apply afterwards.
type inputTurns struct {
	mu      sync.Mutex // held by the first that waits
	current atomic.Pointer[Conn]
	// polls is how long others have waited since a turn last ended. Past a second nobody does, until one ends.
	polls atomic.Int32
}

// await comes before a connection's input grows to a size.
func (t *inputTurns) await(c *Conn, size int) {
	const longestPolls = 1000
	g := c.group
	if t.current.Load() == c || g.hasRoomForInput(size) {
		return
	}
	c.usage.throttled.Store(true)
	defer c.usage.throttled.Store(false)
	t.mu.Lock()
	defer t.mu.Unlock()
	for !c.Killed() && !c.usage.isDiscardRequested() && !g.hasRoomForInput(size) {
		if other := t.current.Load(); other == nil || other.usage.total.Load() <= 0 || t.polls.Load() >= longestPolls {
			t.current.Store(c)
			return
		}
		t.polls.Add(1)
		time.Sleep(time.Millisecond)
	}
}

// endIfServed ends a connection's turn once it has got past its large request.
func (t *inputTurns) endIfServed(c *Conn) {
	if t.current.Load() == c && (c.buffers.in.parsed > 0 || len(c.Unparsed()) <= largestRead) && t.current.CompareAndSwap(c, nil) {
		t.polls.Store(0)
	}
}
