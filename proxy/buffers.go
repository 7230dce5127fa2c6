package proxy

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// connectionBytes is about what a connection costs while it holds no buffer, its stack included.
const connectionBytes = 12 << 10

// holdings is the memory that a connection's buffers take.
type holdings struct {
	// total is what is charged to the server, and far below 0 once the connection is over.
	total atomic.Int64
	// output is the mail and the backlog.
	output atomic.Int64
	// The input, for CLIENT LIST.
	unparsed, room, queued atomic.Int64

	workspace int       // its share of total; for the connection's goroutine
	overSince time.Time // the soft limit on output; for the janitor
}

// charge accounts for buffers that grew or shrank. Any goroutine may call it.
func (c *Conn) charge(bytes int) {
	s := c.server
	if c.buffers.total.Add(int64(bytes)) < 0 {
		return
	}
	total, limit := s.stats.Buffered.Add(int64(bytes)), s.limits.buffers.Load()
	if excess := s.memory.Charge(int64(bytes)); excess > 0 && (limit == 0 || total-excess < limit) {
		limit = total - excess
	}
	if bytes > 0 && 0 < limit && limit < total {
		s.evictClients(limit)
	}
}

// writeOff takes back all that the connection was charged, and ignores later charges.
func (c *Conn) writeOff() {
	if charged := c.buffers.total.Swap(math.MinInt64 / 2); charged > 0 {
		c.server.stats.Buffered.Add(-charged)
		c.server.memory.Charge(-charged)
	}
}

// evictClients closes the connections that hold the most, until the rest fit the limit.
func (s *Server) evictClients(limit int64) {
	if !s.evicting.TryLock() {
		return
	}
	defer s.evicting.Unlock()
	type holder struct {
		conn  *Conn
		bytes int64
	}
	var holders []holder
	for _, c := range s.Conns() {
		if bytes := c.buffers.total.Load(); bytes > 0 && !c.noEvict.Load() {
			holders = append(holders, holder{c, bytes})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, h := range holders {
		if s.stats.Buffered.Load() <= limit {
			return
		}
		h.conn.expel(&s.stats.Evicted, "maxmemory-clients", limit)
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
	var unparsed, room, queued, size int
	if c.workspace != nil {
		unparsed, room, queued = len(c.in.unparsed()), cap(c.in.buf)-len(c.in.buf), c.tx.bytes
		size = cap(c.in.buf) + queued + cap(c.out.Buf) + cap(c.spare)
	}
	c.buffers.unparsed.Store(int64(unparsed))
	c.buffers.room.Store(int64(room))
	c.buffers.queued.Store(int64(queued))
	if growth := size - c.buffers.workspace; growth != 0 {
		c.server.memory.Reclaim(int64(growth))
		c.charge(growth)
		c.buffers.workspace = size
	}
	if unparsed > largestRead && room < smallestRead {
		c.prepareInput(int64(2 * unparsed))
	}
}

// prepareInput closes the connection if the process has no room for its next, larger buffer.
func (c *Conn) prepareInput(bytes int64) {
	budget := c.server.memory
	if budget.Reclaim(bytes); !budget.Admit(bytes) {
		c.expel(&c.server.stats.Evicted, "maxmemory", budget.Limit())
	}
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
