package proxy

import (
	"maps"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/setting"
)

// clientsCron keeps the coarse clock and the rates, and looks at each connection twice a second.
func (s *Server) clientsCron() {
	ticker := time.NewTicker(recheckAfter / 2)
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
		s.stats.Sample(now)
		s.mu.Lock()
		conns = slices.AppendSeq(conns[:0], maps.Values(s.conns))
		s.mu.Unlock()
		for _, c := range conns {
			c.checkTimeouts(now)
		}
		clear(conns)
	}
}

// checkTimeouts enforces the limits that depend on time, and wakes a newly idle connection once: see recheckAfter.
func (c *Conn) checkTimeouts(now time.Time) {
	if !c.socketDrained.Load() && c.idleTime() >= recheckAfter {
		c.Wake()
	}
	c.checkSoftLimit(now)
	if c.busy.Load() || c.usage.throttled.Load() || c.blocked.Load() || c.client.Subscribed.Load() || c.monitoring.Load() {
		c.idleExemptAt = now
	}
	// The clock that idleTime reads is coarse, so it may be up to a tick ahead.
	timeout := setting.Duration(c.server.limits.idleSeconds.Load(), time.Second)
	if timeout > 0 && c.idleTime() > timeout+recheckAfter/2 && now.Sub(c.idleExemptAt) > timeout+recheckAfter/2 {
		c.Kill()
	}
}
