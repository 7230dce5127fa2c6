package proxy

import (
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy/observe"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

const (
	errTooManyClients resp.Error = "ERR max number of clients reached"
	errNoRoom         resp.Error = errTooManyClients + ": max_memory leaves no room for another connection"
	errProtected      resp.Error = "DENIED The default user has no password, so Tiercel takes connections only from this machine. " +
		"Set a password, or start it with allow_unauthenticated: true to let anyone in."
)

func (s *Server) accept(listener net.Listener, secure *tls.Config) {
	const pauseAfterFailure = 100 * time.Millisecond
	for failing := false; ; {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			s.acceptConn(conn, secure)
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

func (s *Server) acceptConn(conn net.Conn, secure *tls.Config) {
	const alwaysAccepted = 128 // so that a process that is full can still be used, and emptied
	socket := wire.NewSocket(conn, &s.wire.Limits)
	if s.stats.Connected.Load() >= alwaysAccepted && !s.wire.Memory.RestoreReserve() {
		s.wire.Memory.Remeasure() // others may have left since the last measure
		s.reject(socket, errNoRoom)
		return
	} else if !s.clients.reserveSlot(s.MaxClients()) {
		s.reject(socket, errTooManyClients)
		return
	}
	if secure == nil {
		s.admit(socket, conn.RemoteAddr(), false)
		return
	}
	s.running.Go(func() {
		verified, err := socket.Handshake(s.life, secure)
		if err == nil {
			s.admit(socket, conn.RemoteAddr(), verified)
			return
		}
		s.clients.releaseSlot()
		s.stats.FailedHandshakes.Add(1)
		s.log.Debug("a TLS handshake failed", "from", conn.RemoteAddr().String(), "error", err)
		_ = conn.Close() // nothing is owed
	})
}

// admit starts serving a socket that has a slot. Protected mode keeps other machines out once the
// password has been removed from a running server, unless they have a verified certificate.
func (s *Server) admit(socket wire.Socket, peer net.Addr, verified bool) {
	tcp, ok := peer.(*net.TCPAddr)
	if ok && !tcp.IP.IsLoopback() && !verified && !s.openToAll && s.ACL.Users.Default.Rules().IsOpen() {
		s.clients.releaseSlot()
		s.reject(socket, errProtected)
		return
	}
	c := newConn(s, socket)
	s.clients.add(c)
	if s.life.Err() != nil { // Close may have listed the connections already
		c.Wire.Kill()
	}
	s.running.Go(c.serve)
}

func (s *Server) reject(socket wire.Socket, reason error) {
	s.stats.Rejected.Add(1)
	socket.Reject(resp.EncodeError(reason))
}

// A registry holds a server's listeners and open connections.
type registry struct {
	stats  *observe.Stats
	lastID atomic.Int64
	slots  atomic.Int64 // of the open connections, and of those in a handshake

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[int64]*Conn
}

func (r *registry) addListener(listener net.Listener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener)
}

func (r *registry) closeListeners() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, listener := range r.listeners {
		_ = listener.Close() // nothing is lost if it fails
	}
}

func (r *registry) reserveSlot(most int64) (reserved bool) {
	reserved = r.slots.Add(1) <= most
	if !reserved {
		r.releaseSlot()
	}
	return reserved
}

func (r *registry) releaseSlot() { r.slots.Add(-1) }

// add gives a connection the slot that was reserved for it.
func (r *registry) add(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[c.Client.ID] = c
	r.stats.Accepted.Add(1)
	r.stats.Connected.Add(1)
}

func (r *registry) remove(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conns[c.Client.ID] != nil {
		delete(r.conns, c.Client.ID)
		r.stats.Connected.Add(-1)
		r.releaseSlot()
	}
}

func (r *registry) appendTo(conns []*Conn) []*Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(conns, maps.Values(r.conns))
}

// Conn returns the open connection with an ID, or else reports whether this server can have given it out.
func (s *Server) Conn(id int64) (c *Conn, isOwn bool) {
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	return s.clients.conns[id], id <= s.clients.lastID.Load()
}
