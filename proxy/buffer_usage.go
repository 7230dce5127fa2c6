package proxy

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// connectionBytes is about what a connection costs while it holds no buffer, its stack included.
const connectionBytes = 12 << 10

// bufferUsage is the memory that a connection's buffers take.
type bufferUsage struct {
	// total is what is charged to the server, and far below 0 once the connection is over.
	total atomic.Int64
	// closingBytes is what total was at its end, until the goroutine has gone too.
	closingBytes atomic.Int64
	closeMu      sync.Mutex // makes that move one step
	// output is the push messages and the output queue.
	output atomic.Int64
	// replies is the buffers in which they are built.
	replies atomic.Int64
	// The input, for CLIENT LIST.
	unparsed, room, queued atomic.Int64

	// discardRequest is the input to free instead of closing the connection: see noDiscard.
	discardRequest atomic.Int64
	// throttled is set while inputBackpressure holds the connection back.
	throttled atomic.Bool

	connBuffers int       // its share of total; for the connection's goroutine
	overSince   time.Time // the soft limit on output; for clientsCron
}

// charge accounts for buffers that grew or shrank. Any goroutine may call it.
func (c *Conn) charge(bytes int) {
	if c.account(bytes) && bytes > 0 {
		c.server.limitBuffers()
	}
}

func (c *Conn) account(bytes int) (counted bool) {
	if counted = c.usage.total.Add(int64(bytes)) >= 0; counted {
		c.server.stats.Buffered.Add(int64(bytes))
		c.server.memory.Charge(int64(bytes))
	}
	return counted
}

func (s *Server) limitBuffers() {
	if isShort := s.memory.VerifiedExcess(&s.closingBytes) > 0; isShort || s.areBuffersPastLimit() {
		s.evictClients(isShort)
	}
}

func (s *Server) areBuffersPastLimit() bool {
	limit := s.limits.buffers.Load()
	return 0 < limit && limit < s.stats.Buffered.Load()-s.discardingBytes.Load()
}

// stopAccounting takes back all that the connection was charged, and ignores later charges.
func (c *Conn) stopAccounting() {
	c.usage.closeMu.Lock()
	defer c.usage.closeMu.Unlock()
	if charged := c.usage.total.Swap(math.MinInt64 / 2); charged > 0 {
		c.server.stats.Buffered.Add(-charged)
		c.server.closingBytes.Add(charged)
		c.usage.closingBytes.Add(charged)
	}
}

// releaseMemory ends the budget's charge, which outlasts stopAccounting since the buffers do.
func (c *Conn) releaseMemory() {
	c.stopAccounting()
	c.endDiscardRequest(cannotDiscard)
	bytes := c.usage.closingBytes.Swap(0)
	c.server.memory.Charge(-bytes)
	c.server.closingBytes.Add(-bytes)
}

// awaitClosingConns holds a connection back for a moment while closed ones still have the memory that it may need.
func (s *Server) awaitClosingConns() {
	const longestMillis = 100
	for i := 0; i < longestMillis && s.closingBytes.Load() > 0 && s.memory.Excess() > 0; i++ {
		time.Sleep(time.Millisecond)
	}
}

// evictClients closes the connections that hold the most, or has them discard their input, until the rest
// fit their limit, and the memory if that is short.
func (s *Server) evictClients(isShort bool) {
	if !s.evicting.TryLock() {
		return
	}
	defer s.evicting.Unlock()
	type holder struct {
		conn  *Conn
		bytes int64
	}
	var holders []holder
	var left int64 // what the connections held that have not had their turn
	for _, c := range s.Conns() {
		bytes := max(0, c.usage.total.Load())
		if left += bytes; bytes > 0 && !c.noEvict.Load() {
			holders = append(holders, holder{c, bytes})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, h := range holders {
		c, needed := h.conn, isShort && s.closingBytes.Load() < s.memory.Excess()
		switch {
		case (needed || isShort && c.isDiscardRequested()) && c.requestDiscard():
		case needed && (left <= s.memory.Reserve() || c.usage.total.Load() < h.bytes/2 && !c.killed.Load()):
			return // the list is out of date, and the next charge makes another
		case needed:
			c.killOverLimit(&s.stats.Evicted, "maxmemory", s.memory.Limit())
		case s.areBuffersPastLimit():
			c.killOverLimit(&s.stats.Evicted, "maxmemory-clients", s.limits.buffers.Load())
		default:
			return
		}
		left -= h.bytes
	}
}

// killOverLimit closes a connection that has passed a limit. Any goroutine may call it.
func (c *Conn) killOverLimit(count *atomic.Int64, setting string, limit int64) {
	if !c.killed.Swap(true) {
		count.Add(1)
		c.server.log.Warn("closing a client that passed a limit", "setting", setting, "bytes", limit,
			"client", c.client.ID, "name", c.identity.Load().name, "from", c.remoteAddress())
		c.Kill()
	}
}

// chargeKeptBuffers accounts for buffers that the connection keeps between reads, or has released.
func (c *Conn) chargeKeptBuffers() {
	c.publishDiscardState()
	defer c.discardOversizeRequest()
	if c.chargeBuffers(); c.connBuffers != nil && len(c.in.unparsed()) > largestRead && cap(c.in.buf)-len(c.in.buf) < smallestRead {
		if c.in.limit = int(c.server.limits.input.Load()); c.server.backpressure != nil {
			return // throttle allocates the next buffer
		}
		c.chargeGrowth(c.in.nextSize(c.parser.Expected)) // for the next, larger buffer
		if budget := c.server.memory; budget.Excess() > 0 && budget.Spare() < 0 && !c.requestDiscard() {
			c.killOverLimit(&c.server.stats.Evicted, "maxmemory", budget.Limit())
		}
	}
}

func (c *Conn) chargeBuffers() {
	var unparsed, room, queued, replies, size int
	if c.connBuffers != nil {
		unparsed, room, queued = len(c.in.unparsed()), cap(c.in.buf)-len(c.in.buf), c.tx.bytes
		if size = cap(c.in.buf) + queued; c.server.backpressure != nil && !c.usage.throttled.Load() { // one that waits relays nothing
			size = relayedCopies * (size + max(0, c.parsedBytes-c.in.parsed-queued)) // with requests in earlier buffers
		}
		replies = cap(c.out.Buf) + cap(c.spare)
		size += replies
	}
	c.usage.replies.Store(int64(replies))
	c.usage.unparsed.Store(int64(unparsed))
	c.usage.room.Store(int64(room))
	c.usage.queued.Store(int64(queued))
	if size != c.usage.connBuffers {
		c.chargeGrowth(size - c.usage.connBuffers)
	}
}

// chargeGrowth evicts data before any client is closed, and then waits for closed clients' memory.
// The charge comes first, so that connections that wait meanwhile are not all promised the same room.
func (c *Conn) chargeGrowth(bytes int) {
	if c.usage.connBuffers += bytes; c.account(bytes) && bytes > 0 {
		c.freeMemory(bytes)
	}
}

func (c *Conn) freeMemory(bytes int) {
	c.server.memory.Reclaim(0)
	if c.server.limitBuffers(); !c.killed.Load() && !c.isDiscardRequested() {
		c.server.awaitClosingConns()
		c.server.memory.ForceGCForBuffers(int64(bytes))
	}
}

// awaitMemory holds a connection back while others' buffers are overdrawn. Its own are charged only
// once they have grown, so many connections going ahead at once would pass the limit.
func (c *Conn) awaitMemory() (alive bool) {
	if c.usage.connBuffers == 0 { // any other charge may include a buffer that is yet to come
		c.chargeBuffers()
	}
	c.freeMemory(largestRead)
	return !c.killed.Load()
}

// mayGrowInput comes before a larger buffer is taken to read into.
func (c *Conn) mayGrowInput() bool {
	for waits := 0; waits < memory.MaxBufferWaits && c.server.memory.IsOverdrawn(); waits++ {
		if c.publishDiscardState(); !c.awaitMemory() {
			return false
		}
		c.discardOversizeRequest()
	}
	c.discardOversizeRequest()
	return true
}

// fitsInput closes the connection if so many bytes, with its open transaction, are past the limit.
func (c *Conn) fitsInput(bytes int) bool {
	limit := c.server.limits.input.Load()
	if !c.authenticated {
		limit = smallestLimit
	}
	fits := int64(bytes+c.tx.bytes) <= limit
	if !fits {
		c.killOverLimit(&c.server.stats.InputOverruns, "client-query-buffer-limit", limit)
	}
	return fits
}

// chargeOutput accounts for output that has to wait or has left, and reports whether the
// connection is still worth keeping any for. Any goroutine may call it.
func (c *Conn) chargeOutput(bytes int) (alive bool) {
	if waiting := c.usage.output.Add(int64(bytes)); bytes > 0 {
		c.checkHardLimit(waiting)
	}
	c.charge(bytes)
	return !c.killed.Load()
}

// outputLimit treats a monitor as a subscriber, since neither can be slowed by not running its commands.
func (c *Conn) outputLimit() outputLimit {
	limits := c.server.limits.output.Load()
	if c.client.Subscribed.Load() || c.monitoring.Load() {
		return limits[subscriberClass]
	}
	return limits[normalClass]
}

func (c *Conn) checkHardLimit(output int64) {
	if limit := c.outputLimit().hard; 0 < limit && limit <= output {
		c.killOverLimit(&c.server.stats.OutputOverruns, outputLimitSetting, limit)
	}
}

func (c *Conn) checkSoftLimit(now time.Time) {
	switch limit := c.outputLimit(); {
	case limit.soft == 0 || c.usage.output.Load() < limit.soft:
		c.usage.overSince = time.Time{}
	case c.usage.overSince.IsZero():
		c.usage.overSince = now
	case now.Sub(c.usage.overSince) > setting.Duration(limit.softSeconds, time.Second):
		c.killOverLimit(&c.server.stats.OutputOverruns, outputLimitSetting, limit.soft)
	}
}
