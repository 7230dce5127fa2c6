package proxy

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// pauses holds requests back before they are queued, so a paused one is still only input.
type pauses struct {
	active atomic.Bool

	mu                    sync.Mutex
	allUntil, writesUntil time.Time
	timer                 *time.Timer
}

// updatePaused settles whether the next request is paused.
func (c *Conn) updatePaused(args [][]byte) bool {
	paused := c.mustPause(args)
	if !paused && c.paused.Load() {
		c.setBlocked(false) // first, or isRunning would take it for a blocking command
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
	mayWrite := func(call store.Call) bool { return call.Spec.Is(command.Write | command.MayReplicate) }
	return all || writes && (mayWrite(store.Call{Request: store.Request{Spec: spec}}) || spec == command.Exec && slices.ContainsFunc(c.tx.calls[c.tx.start:], mayWrite))
}

// changePauses applies an edit, ends the pauses that are over, and has all connections look again.
func (s *Server) changePauses(edit func(*pauses)) {
	p := &s.pauses
	p.mu.Lock()
	edit(p)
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
	if s.backend.PauseExpiry != nil {
		s.backend.PauseExpiry(next != setting.Never)
	}
	if p.active.Store(next != setting.Never); next != setting.Never {
		p.timer = time.AfterFunc(next, func() { s.changePauses(func(*pauses) {}) })
	}
	p.mu.Unlock()
	for _, c := range s.Conns() {
		if c.busy.Load() || c.blocked.Load() {
			c.Wake()
		}
	}
}

func (s *Server) unpause() {
	s.changePauses(func(p *pauses) { p.allUntil, p.writesUntil = time.Time{}, time.Time{} })
}

func (c *Conn) clientPause(args [][]byte) error {
	if len(args) > 4 {
		return resp.WrongUsage(args)
	}
	until := &c.server.pauses.allUntil
	if len(args) == 4 && resp.Is(args[3], "write") {
		until = &c.server.pauses.writesUntil
	} else if len(args) == 4 && !resp.Is(args[3], "all") {
		return resp.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	now := time.Now()
	millis, ok := resp.ParseInt(args[2])
	switch {
	case !ok:
		return resp.Error("ERR timeout is not an integer or out of range")
	case millis < 0:
		return resp.Error("ERR timeout is negative")
	case millis > math.MaxInt64-now.UnixMilli():
		return resp.Error("ERR timeout is out of range")
	}
	length := setting.Duration(millis, time.Millisecond)
	c.server.changePauses(func(*pauses) {
		if end := now.Add(length); end.After(*until) {
			*until = end
		}
	})
	if c.nested {
		c.Out.OK()
		return nil
	}
	c.Go(func(ctx context.Context, out *resp.Writer) error {
		c.awaitOthers(ctx, min(length, time.Second))
		out.OK()
		return nil
	})
	return nil
}

// awaitOthers lets the commands that were queued before a pause finish, so that none lands after its OK.
func (c *Conn) awaitOthers(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, other := range c.server.Conns() {
		for other != c && other.isRunning() && ctx.Err() == nil {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// isRunning reports whether a command may have been queued and has neither finished nor blocked.
// A connection that an earlier pause held counts while it looks at its request again.
func (c *Conn) isRunning() bool {
	return c.busy.Load() && (c.paused.Load() || !c.blocked.Load()) && !c.killed.Load()
}

func (c *Conn) clientUnpause([][]byte) error {
	c.server.unpause()
	c.Out.OK()
	return nil
}
