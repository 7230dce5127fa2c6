package proxy

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
)

// connectionBytes is about what a connection costs while it holds no buffer, its stack included.
const connectionBytes = 12 << 10

// holdings is the memory that a connection's buffers take.
type holdings struct {
	// total is what is charged to the server, and far below 0 once the connection is over.
	total atomic.Int64
	// departing is what total was at its end, until the goroutine has gone too.
	departing atomic.Int64
	ending    sync.Mutex // makes that move one step
	// output is the mail and the backlog.
	output atomic.Int64
	// replies is the buffers in which they are built.
	replies atomic.Int64
	// The input, for CLIENT LIST.
	unparsed, room, queued atomic.Int64

	// asked is the input that is to go in place of the connection: see unasked.
	asked atomic.Int64
	// inLine is set while the connection waits for its turn in the crowd.
	inLine atomic.Bool

	workspace int       // its share of total; for the connection's goroutine
	overSince time.Time // the soft limit on output; for the janitor
}

// charge accounts for buffers that grew or shrank. Any goroutine may call it.
func (c *Conn) charge(bytes int) {
	if c.account(bytes) && bytes > 0 {
		c.server.limitBuffers()
	}
}

func (c *Conn) account(bytes int) (counted bool) {
	if counted = c.buffers.total.Add(int64(bytes)) >= 0; counted {
		c.server.stats.Buffered.Add(int64(bytes))
		c.server.memory.Charge(int64(bytes))
	}
	return counted
}

func (s *Server) limitBuffers() {
	if isShort := s.memory.VerifiedExcess(&s.departing) > 0; isShort || s.areBuffersPastLimit() {
		s.evictClients(isShort)
	}
}

func (s *Server) areBuffersPastLimit() bool {
	limit := s.limits.buffers.Load()
	return 0 < limit && limit < s.stats.Buffered.Load()-s.dropping.Load()
}

// writeOff takes back all that the connection was charged, and ignores later charges.
func (c *Conn) writeOff() {
	c.buffers.ending.Lock()
	defer c.buffers.ending.Unlock()
	if charged := c.buffers.total.Swap(math.MinInt64 / 2); charged > 0 {
		c.server.stats.Buffered.Add(-charged)
		c.server.departing.Add(charged)
		c.buffers.departing.Add(charged)
	}
}

// depart ends the budget's charge, which outlasts writeOff since the buffers do.
func (c *Conn) depart() {
	c.writeOff()
	c.endAsking(cannotDrop)
	bytes := c.buffers.departing.Swap(0)
	c.server.memory.Charge(-bytes)
	c.server.departing.Add(-bytes)
}

// awaitDepartures holds a connection back for a moment while closed ones still have the memory that it may need.
func (s *Server) awaitDepartures() {
	const longestMillis = 100
	for i := 0; i < longestMillis && s.departing.Load() > 0 && s.memory.Excess() > 0; i++ {
		time.Sleep(time.Millisecond)
	}
}

// evictClients closes the connections that hold the most, or has them drop their input, until the rest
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
		bytes := max(0, c.buffers.total.Load())
		if left += bytes; bytes > 0 && !c.noEvict.Load() {
			holders = append(holders, holder{c, bytes})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, h := range holders {
		c, needed := h.conn, isShort && s.departing.Load() < s.memory.Excess()
		switch {
		case (needed || isShort && c.isAskedToDrop()) && c.askToDrop():
		case needed && (left <= s.memory.Reserve() || c.buffers.total.Load() < h.bytes/2 && !c.killed.Load()):
			return // the list is out of date, and the next charge makes another
		case needed:
			c.expel(&s.stats.Evicted, "maxmemory", s.memory.Limit())
		case s.areBuffersPastLimit():
			c.expel(&s.stats.Evicted, "maxmemory-clients", s.limits.buffers.Load())
		default:
			return
		}
		left -= h.bytes
	}
}

// expel closes a connection that has passed a limit. Any goroutine may call it.
func (c *Conn) expel(count *atomic.Int64, setting string, limit int64) {
	if !c.killed.Swap(true) {
		count.Add(1)
		c.server.log.Warn("closing a client that passed a limit", "setting", setting, "bytes", limit,
			"client", c.client.ID, "name", c.identity.Load().name, "from", c.remoteAddress())
		c.Kill()
	}
}

// chargeWorkspace accounts for a workspace that the connection keeps between reads, or has given up.
func (c *Conn) chargeWorkspace() {
	c.publishDropState()
	defer c.dropIfAsked()
	if c.chargeBuffers(); c.workspace != nil && len(c.in.unparsed()) > largestRead && cap(c.in.buf)-len(c.in.buf) < smallestRead {
		if c.in.most = int(c.server.limits.input.Load()); c.server.crowd != nil {
			return // pace sees to the next buffer
		}
		c.growWorkspace(c.in.nextSize(c.parser.Expected)) // for the next, larger buffer
		if budget := c.server.memory; budget.Excess() > 0 && budget.Spare() < 0 && !c.askToDrop() {
			c.expel(&c.server.stats.Evicted, "maxmemory", budget.Limit())
		}
	}
}

func (c *Conn) chargeBuffers() {
	var unparsed, room, queued, replies, size int
	if c.workspace != nil {
		unparsed, room, queued = len(c.in.unparsed()), cap(c.in.buf)-len(c.in.buf), c.tx.bytes
		if size = cap(c.in.buf) + queued; c.server.crowd != nil {
			size = relayedCopies * (size + max(0, c.admitted-c.in.parsed-queued)) // with requests in earlier buffers
		}
		replies = cap(c.out.Buf) + cap(c.spare)
		size += replies
	}
	c.buffers.replies.Store(int64(replies))
	c.buffers.unparsed.Store(int64(unparsed))
	c.buffers.room.Store(int64(room))
	c.buffers.queued.Store(int64(queued))
	if size != c.buffers.workspace {
		c.growWorkspace(size - c.buffers.workspace)
	}
}

// growWorkspace lets data give way before any client is closed, and then waits for their memory.
// The charge comes first, so that connections that wait meanwhile are not all promised the same room.
func (c *Conn) growWorkspace(bytes int) {
	if c.buffers.workspace += bytes; c.account(bytes) && bytes > 0 {
		c.freeMemory(bytes)
	}
}

func (c *Conn) freeMemory(bytes int) {
	c.server.memory.Reclaim(0)
	if c.server.limitBuffers(); !c.killed.Load() && !c.isAskedToDrop() {
		c.server.awaitDepartures()
		c.server.memory.ForceGCForBuffers(int64(bytes))
	}
}

// awaitMemory holds a connection back while others' buffers are overdrawn. Its own are charged only
// once they have grown, so a crowd that went ahead meanwhile would pass the limit.
func (c *Conn) awaitMemory() (alive bool) {
	if c.buffers.workspace == 0 { // any other charge may include a buffer that is yet to come
		c.chargeBuffers()
	}
	c.freeMemory(largestRead)
	return !c.killed.Load()
}

// mayGrowInput comes before a larger buffer is taken to read into.
func (c *Conn) mayGrowInput() bool {
	for turn := 0; turn < memory.MaxBufferWaits && c.server.memory.IsOverdrawn(); turn++ {
		if c.publishDropState(); !c.awaitMemory() {
			return false
		}
		c.dropIfAsked()
	}
	c.dropIfAsked()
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
		c.expel(&c.server.stats.InputOverruns, "client-query-buffer-limit", limit)
	}
	return fits
}

// chargeOutput accounts for output that has to wait or has left, and reports whether the
// connection is still worth keeping any for. Any goroutine may call it.
func (c *Conn) chargeOutput(bytes int) (alive bool) {
	if waiting := c.buffers.output.Add(int64(bytes)); bytes > 0 {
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
		c.expel(&c.server.stats.OutputOverruns, outputLimitSetting, limit)
	}
}

func (c *Conn) checkSoftLimit(now time.Time) {
	switch limit := c.outputLimit(); {
	case limit.soft == 0 || c.buffers.output.Load() < limit.soft:
		c.buffers.overSince = time.Time{}
	case c.buffers.overSince.IsZero():
		c.buffers.overSince = now
	case now.Sub(c.buffers.overSince) > duration(limit.softSeconds, time.Second):
		c.expel(&c.server.stats.OutputOverruns, outputLimitSetting, limit.soft)
	}
}
