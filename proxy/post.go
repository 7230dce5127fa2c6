package proxy

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A post sends subscribers and tracking clients their mail without waking them, which would cost each a deadline, a switch
// of goroutine and a read that finds nothing.
type post struct {
	mu      sync.Mutex
	waiting []*Conn
}

// rest is how such a client's goroutine lends its connection to the post while it waits for the socket.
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

// onMail implements l2.Client.OnMail.
func (c *Conn) onMail() {
	if !c.resting.Load() {
		c.Wake()
		return
	}
	p := &c.server.post
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting = append(p.waiting, c); len(p.waiting) == 1 {
		go p.deliver()
	}
}

func (p *post) deliver() {
	runtime.Gosched() // publishers that are ready go first, so that one send carries all their messages
	p.mu.Lock()
	round := p.waiting
	p.waiting = make([]*Conn, 0, len(round))
	p.mu.Unlock()
	for _, c := range round {
		if c.turn.TryLock() {
			c.sendMail()
			c.turn.Unlock()
		} else if c.client.HasMail() {
			c.Wake()
		}
	}
}

func (c *Conn) sendMail() {
	c.fd = c.restingFD
	c.borrowWorkspace()
	defer c.pause()
	if c.client.Collect(&c.out); c.out.Len() > 0 {
		c.flush()
		c.publish()
	}
}
