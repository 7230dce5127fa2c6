package testenv

import (
	"bytes"
	"net"
	"sync"
)

// Relay is a loopback forwarder that a test puts before a server to break the
// network between them. It is safe for concurrent use.
type Relay struct {
	Addr string

	workers sync.WaitGroup
	mu      sync.Mutex
	changed *sync.Cond
	target  string
	stalled bool
	refuse  bool
	links   map[*link]struct{}
	held    []byte // what a reply must contain to be held back
	holding int
	// requested is replaced by forwarded in what clients send.
	requested, forwarded []byte
}

type link struct {
	client, server net.Conn
	swallowed, cut bool
}

// StartRelay forwards to the target address until the test ends.
func StartRelay(t T, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	must(t, err)
	r := &Relay{Addr: listener.Addr().String(), target: target, links: map[*link]struct{}{}}
	r.changed = sync.NewCond(&r.mu)
	r.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.workers.Go(func() { r.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.Refuse()
		r.workers.Wait()
	})
	return r
}

// Stall holds back all bytes, on new connections too, until Resume.
func (r *Relay) Stall() { r.update(func() { r.stalled = true }) }

// Refuse cuts every connection, and closes new ones at once until Resume.
func (r *Relay) Refuse() {
	r.update(func() { r.refuse = true })
	r.Cut()
}

// Resume ends Stall and Refuse, and delivers what was held back.
func (r *Relay) Resume() { r.update(func() { r.stalled, r.refuse = false, false }) }

// Cut closes the open connections. New ones are served.
func (r *Relay) Cut() {
	r.update(func() {
		for l := range r.links {
			l.cut = true
			l.close()
		}
	})
}

// Swallow makes the open connections lose every byte for good, and never pass
// on a close, as a dead NAT entry does. New ones are served.
func (r *Relay) Swallow() {
	r.update(func() {
		for l := range r.links {
			l.swallowed = true
		}
	})
}

// Retarget sends new connections to another server, as a failover does.
func (r *Relay) Retarget(target string) { r.update(func() { r.target = target }) }

// HoldReplyWith stops each connection at the first bytes from the server that contain text, until release.
func (r *Relay) HoldReplyWith(text string) (release func()) {
	r.update(func() { r.held = []byte(text) })
	return func() { r.update(func() { r.held = nil }) }
}

// IsHolding reports whether HoldReplyWith has stopped a connection.
func (r *Relay) IsHolding() (holding bool) {
	r.update(func() { holding = r.holding > 0 })
	return holding
}

// ReplaceInRequests changes text on its way to the server. The replacement must be as long, so that framing holds.
func (r *Relay) ReplaceInRequests(text, replacement string) {
	r.update(func() { r.requested, r.forwarded = []byte(text), []byte(replacement) })
}

func (r *Relay) replace(request []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requested != nil {
		copy(request, bytes.ReplaceAll(request, r.requested, r.forwarded))
	}
}

func (r *Relay) hold(l *link, reply []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holding++
	for r.held != nil && bytes.Contains(reply, r.held) && !l.cut {
		r.changed.Wait()
	}
	r.holding--
}

func (r *Relay) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.changed.Broadcast()
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	var target string
	r.update(func() { target = r.target })
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{client: client, server: server}
	var refused bool
	r.update(func() { r.links[l], refused = struct{}{}, r.refuse })
	defer r.update(func() { delete(r.links, l) })
	if refused {
		return
	}
	var directions sync.WaitGroup
	directions.Go(func() { r.forward(l, client, server) })
	r.forward(l, server, client)
	directions.Wait()
}

func (r *Relay) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if from == l.server {
			r.hold(l, buffer[:n])
		} else {
			r.replace(buffer[:n])
		}
		if r.passes(l) {
			if err == nil {
				_, err = to.Write(buffer[:n])
			}
			if err != nil {
				l.close()
			}
		}
		if err != nil {
			return
		}
	}
}

// passes waits out a stall, and reports whether the link still carries bytes.
func (r *Relay) passes(l *link) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.stalled && !l.cut && !l.swallowed {
		r.changed.Wait()
	}
	return !l.cut && !l.swallowed
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
