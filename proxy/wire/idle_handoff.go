package wire

import (
	"sync"
	"sync/atomic"
)

// idleHandoff lets the flushBatcher write push messages for an idle subscriber or tracking client.
// Waking its own goroutine would cost a deadline, a goroutine switch and a read that finds nothing.
type idleHandoff struct {
	// ownerMu is held by the goroutine that is working for the connection.
	ownerMu sync.Mutex
	active  atomic.Bool
	// fd stays open until the connection's goroutine holds ownerMu again.
	fd int
}

func (h *idleHandoff) begin(fd int) {
	h.fd = fd
	h.active.Store(true)
	h.ownerMu.Unlock()
}

func (h *idleHandoff) end() {
	if h.active.Load() {
		h.ownerMu.Lock()
		h.active.Store(false)
	}
}

// onPush implements store.Client.OnPush.
func (c *Conn) onPush() {
	if !c.idle.active.Load() {
		c.Wake()
		return
	}
	f := &c.group.flusher
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := f.openLocked()
	batch.pushed = append(batch.pushed, c)
}

// flushPushes runs on the flushBatcher's goroutine, for a connection that was idle when a push came.
func (c *Conn) flushPushes() {
	if !c.idle.ownerMu.TryLock() {
		if c.client.HasPushes() {
			c.Wake()
		}
		return
	}
	defer c.idle.ownerMu.Unlock()
	c.beginSocketUse(c.idle.fd)
	defer c.endSocketUse()
	c.client.DrainPushes(&c.Out)
	if c.Out.Len() > 0 {
		c.Flush(Now)
	}
}
