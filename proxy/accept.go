package proxy

import (
	"errors"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const errTooManyClients resp.Error = "ERR max number of clients reached"

func (s *Server) accept(listener net.Listener) {
	const pauseAfterFailure = 100 * time.Millisecond
	for failing := false; ; {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.welcome(socket)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of file descriptors, most likely, which passes
			if !failing {
				s.log.Warn("cannot accept connections", "address", listener.Addr().String(), "error", err)
			}
			time.Sleep(pauseAfterFailure)
		}
		failing = err != nil
	}
}

func (s *Server) welcome(socket net.Conn) {
	if !s.reservePlace() {
		s.turnAway(socket, errTooManyClients)
		return
	}
	s.keepAlive(socket)
	s.enrol(newConn(s, socket, s.lastID.Add(1)))
}

func (s *Server) reservePlace() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(len(s.conns)+s.arriving) >= s.MaxClients() {
		return false
	}
	s.arriving++
	return true
}

// turnAway does not wait, since a new socket has room for a short message.
func (s *Server) turnAway(socket net.Conn, reason error) {
	s.stats.Rejected.Add(1)
	_, _ = socket.Write(encodeError(reason)) // the client is refused either way
	_ = socket.Close()
}

// keepAlive notices a dead peer within twice the setting, as in Redis.
func (s *Server) keepAlive(socket net.Conn) {
	const longest = 32767 // that Linux takes
	seconds := min(s.limits.keepAliveSeconds.Load(), longest)
	if tcp, ok := socket.(*net.TCPConn); ok && seconds > 0 {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{ // fails only if the peer has gone
			Enable: true, Idle: duration(seconds, time.Second), Interval: duration(max(1, seconds/3), time.Second), Count: 3,
		})
	}
}

// enrol gives a connection the place that was reserved for it, and starts serving it.
func (s *Server) enrol(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arriving--; s.closed {
		s.running.Go(c.close)
		return
	}
	s.conns[c.client.ID] = c
	s.stats.Accepted.Add(1)
	s.stats.Connected.Add(1)
	s.running.Go(c.serve)
}
