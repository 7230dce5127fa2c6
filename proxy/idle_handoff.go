package proxy

import (
	"sync"
	"sync/atomic"
)

// idleHandoff lets the flushBatcher write push messages for an idle subscriber or tracking client.
// Waking its own goroutine would cost a deadline, a goroutine switch and a read that finds nothing.
type idleHandoff struct {
	// ownerMu is held by the goroutine that is working for the connection.
	ownerMu sync.Mutex
	idle    atomic.Bool
	// idleFD stays open until the connection's goroutine holds ownerMu again.
	idleFD int
}

func (c *Conn) beginIdle(fd int) {
	c.idleFD = fd
	c.idle.Store(true)
	c.ownerMu.Unlock()
}

func (c *Conn) endIdle() {
	if c.idle.Load() {
		c.ownerMu.Lock()
		c.idle.Store(false)
	}
}

// onPush implements store.Client.OnPush.
func (c *Conn) onPush() {
	if !c.idle.Load() {
		c.Wake()
		return
	}
	f := &c.server.flusher
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := f.openLocked()
	batch.pushed = append(batch.pushed, c)
}

// flushPushes runs on the flushBatcher's goroutine, for a connection that was idle when a push came.
func (c *Conn) flushPushes() {
	if !c.ownerMu.TryLock() {
		if c.client.HasPushes() {
			c.Wake()
		}
		return
	}
	defer c.ownerMu.Unlock()
	c.fd = c.idleFD
	c.acquireBuffers()
	defer c.endSocketUse()
	if c.client.DrainPushes(&c.out); c.out.Len() > 0 {
		c.flush(flushNow)
		c.publish()
	}
}
