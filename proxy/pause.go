package proxy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// pauses is the state of CLIENT PAUSE. It holds requests back before they are queued, so a paused one is still only input.
type pauses struct {
	server *Server
	active atomic.Bool

	mu                    sync.Mutex
	allUntil, writesUntil time.Time
	timer                 *time.Timer
}

// Pause holds back all requests or only writes, until end or that of an earlier pause if that is later.
func (s *Server) Pause(end time.Time, onlyWrites bool) {
	until := &s.pauses.allUntil
	if onlyWrites {
		until = &s.pauses.writesUntil
	}
	s.pauses.change(func() {
		if end.After(*until) {
			*until = end
		}
	})
}

// Unpause ends both kinds of pause.
func (s *Server) Unpause() {
	s.pauses.change(func() { s.pauses.allUntil, s.pauses.writesUntil = time.Time{}, time.Time{} })
}

// change applies an edit, ends the pauses that are over, and has all connections look again.
func (p *pauses) change(edit func()) {
	p.mu.Lock()
	edit()
	next := setting.Never
	for _, until := range []*time.Time{&p.allUntil, &p.writesUntil} {
		if left := time.Until(*until); left > 0 {
			next = min(next, left)
		} else {
			*until = time.Time{}
		}
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	if pauseExpiry := p.server.backend.PauseExpiry; pauseExpiry != nil {
		pauseExpiry(next != setting.Never)
	}
	p.active.Store(next != setting.Never)
	if next != setting.Never {
		p.timer = time.AfterFunc(next, func() { p.change(func() {}) })
	}
	p.mu.Unlock()
	for _, c := range p.server.Conns() {
		if c.Wire.Busy.Load() || c.Wire.Blocked.Load() {
			c.Wire.Wake()
		}
	}
}

// updatePaused settles whether the next request is paused.
func (c *Conn) updatePaused(args [][]byte) bool {
	paused := c.mustPause(args)
	if !paused && c.paused.Load() {
		c.setBlocked(false) // first, or IsRunning would take it for a blocking command
	}
	c.paused.Store(paused)
	return paused
}

// mustPause reports whether a request has to wait. One that will be refused need not.
func (c *Conn) mustPause(args [][]byte) bool {
	spec, err := c.check(args)
	if err != nil {
		return false
	}
	p := &c.server.pauses
	p.mu.Lock()
	all, writes := !p.allUntil.IsZero(), !p.writesUntil.IsZero()
	p.mu.Unlock()
	const mayWrite = command.Write | command.MayReplicate
	return all || writes && (spec.Is(mayWrite) ||
		spec == command.Exec && slices.ContainsFunc(c.tx.queued(), func(call store.Call) bool { return call.Spec.Is(mayWrite) }))
}

// IsRunning reports whether a command may have been queued and has neither finished nor blocked.
// A connection that an earlier pause held counts while it looks at its request again.
func (c *Conn) IsRunning() bool {
	return c.Wire.Busy.Load() && (c.paused.Load() || !c.Wire.Blocked.Load()) && !c.Wire.Killed()
}
