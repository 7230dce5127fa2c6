package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

const (
	errTooManyClients resp.Error = "ERR max number of clients reached"
	errProtected      resp.Error = "DENIED The default user has no password, so Tiercel takes connections only from this machine. " +
		"Set a password, or start it with allow_unauthenticated: true to let anyone in."
)

func (s *Server) accept(listener net.Listener, secure *tls.Config) {
	const pauseAfterFailure = 100 * time.Millisecond
	for failing := false; ; {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.acceptConn(socket, secure)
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

func (s *Server) acceptConn(socket net.Conn, secure *tls.Config) {
	const alwaysAccepted = 128 // so that a process that is full can still be used, and emptied
	if s.stats.Connected.Load() >= alwaysAccepted && !s.memory.RestoreReserve() || !s.reserveSlot() {
		s.reject(socket, errTooManyClients)
		return
	}
	s.keepAlive(socket)
	switch {
	case secure != nil:
		s.running.Go(func() { s.acceptTLS(socket, secure) })
	case s.isProtectedFrom(socket.RemoteAddr()):
		s.releaseSlot()
		s.reject(socket, errProtected)
	default:
		s.register(newConn(s, socket, nil))
	}
}

func (s *Server) acceptTLS(socket net.Conn, secure *tls.Config) {
	switch t, err := s.handshake(socket, secure); {
	case err != nil:
		s.releaseSlot()
		s.stats.FailedHandshakes.Add(1)
		s.log.Debug("a TLS handshake failed", "from", socket.RemoteAddr().String(), "error", err)
		_ = socket.Close()
	case !t.hasVerifiedCert() && s.isProtectedFrom(socket.RemoteAddr()):
		s.releaseSlot()
		s.reject(t.tls, errProtected)
	default:
		s.register(newConn(s, socket, t))
	}
}

// isProtectedFrom keeps other machines out once the password has been removed from a running server.
func (s *Server) isProtectedFrom(peer net.Addr) bool {
	tcp, ok := peer.(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback() && !s.access.OpenToAll && s.users.Default.Rules().IsOpen()
}

func (s *Server) releaseSlot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arriving--
}

func (s *Server) reserveSlot() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(len(s.conns)+s.arriving) >= s.MaxClients() {
		return false
	}
	s.arriving++
	return true
}

// reject does not wait, since a new socket has room for a short message.
func (s *Server) reject(socket net.Conn, reason error) {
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
			Enable: true, Idle: setting.Duration(seconds, time.Second), Interval: setting.Duration(max(1, seconds/3), time.Second), Count: 3,
		})
	}
}

// register gives a connection the slot that was reserved for it, and starts serving it.
func (s *Server) register(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arriving--; s.closed {
		s.running.Go(c.close)
		return
	}
	s.conns[c.client.ID] = c
	s.stats.Accepted.Add(1)
	s.stats.Connected.Add(1)
	s.running.Go(func() {
		defer c.releaseMemory()
		s.awaitClosingConns()
		c.serve()
	})
}
