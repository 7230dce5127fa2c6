package proxy

import (
	"sync"
	"sync/atomic"
)

// rest is how a subscriber or tracking client lends its connection to the post while it waits for the
// socket. Waking it for mail would cost a deadline, a switch of goroutine and a read that finds nothing.
type rest struct {
	// turn is held by whoever works for the connection.
	turn    sync.Mutex
	resting atomic.Bool
	// restingFD stays open until the goroutine has its turn again.
	restingFD int
}

func (c *Conn) beginRest(fd int) {
	c.restingFD = fd
	c.resting.Store(true)
	c.turn.Unlock()
}

func (c *Conn) endRest() {
	if c.resting.Load() {
		c.turn.Lock()
		c.resting.Store(false)
	}
}

// onMail implements store.Client.OnMail.
func (c *Conn) onMail() {
	if !c.resting.Load() {
		c.Wake()
		return
	}
	p := &c.server.post
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.openLocked()
	r.readers = append(r.readers, c)
}

// forwardMail is the post's work for a connection that was resting when its mail came.
func (c *Conn) forwardMail() {
	if !c.turn.TryLock() {
		if c.client.HasPushes() {
			c.Wake()
		}
		return
	}
	defer c.turn.Unlock()
	c.fd = c.restingFD
	c.borrowWorkspace()
	defer c.pause()
	if c.client.DrainPushes(&c.out); c.out.Len() > 0 {
		c.flush(atOnce)
		c.publish()
	}
}
