package proxy

import (
	"net"
	"time"
)

// Finish stops listening and lets each connection answer the requests that have reached it, as if
// its client had sent no more. It returns how many are still open when its patience ends.
func (s *Server) Finish(patience time.Duration) (unfinished int) {
	const poll = 5 * time.Millisecond
	s.mu.Lock()
	for _, listener := range s.listeners {
		_ = listener.Close() // nothing is lost if it fails
	}
	s.mu.Unlock()
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		conns := s.Conns()
		if len(conns) == 0 || time.Now().After(deadline) {
			return len(conns)
		}
		// Again and again, since Linux still delivers what a busy client sends afterwards.
		for _, c := range conns {
			c.closeRead()
			c.Wake()
		}
	}
}

func (c *Conn) closeRead() {
	socket := c.socket
	if encrypted, ok := socket.(interface{ NetConn() net.Conn }); ok {
		socket = encrypted.NetConn()
	}
	if half, ok := socket.(interface{ CloseRead() error }); ok {
		_ = half.CloseRead() // fails only once the socket is closed
	}
}
