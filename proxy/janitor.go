package proxy

import (
	"maps"
	"slices"
	"time"
)

// janitor keeps the coarse clock and the rates, and looks at each connection twice a second.
func (s *Server) janitor() {
	ticker := time.NewTicker(settleAfter / 2)
	defer ticker.Stop()
	var conns []*Conn
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		s.clock.Store(now.UnixMilli())
		s.stats.sample(now)
		s.mu.Lock()
		conns = slices.AppendSeq(conns[:0], maps.Values(s.conns))
		s.mu.Unlock()
		for _, c := range conns {
			c.inspect(now)
		}
		clear(conns)
	}
}

// inspect enforces the limits that depend on time, and wakes a connection that has gone quiet once, to settle.
func (c *Conn) inspect(now time.Time) {
	if !c.settled.Load() && c.idle() >= settleAfter {
		c.Wake()
	}
	c.checkSoftLimit(now)
	if c.busy.Load() || c.buffers.inLine.Load() || c.blocked.Load() || c.client.Subscribed.Load() || c.monitoring.Load() {
		c.excused = now
	}
	// The clock that idle reads is coarse, so it may be up to a round ahead.
	timeout := duration(c.server.limits.idleSeconds.Load(), time.Second)
	if timeout > 0 && c.idle() > timeout+settleAfter/2 && now.Sub(c.excused) > timeout+settleAfter/2 {
		c.Kill()
	}
}
