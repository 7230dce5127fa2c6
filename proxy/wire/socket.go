package wire

import (
	"net"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/socket"
)

const noDescriptor = -1

// A Socket is an accepted connection, with or without TLS. Any goroutine may call its exported methods.
type Socket struct {
	conn net.Conn
	raw  syscall.RawConn // nil without a descriptor
	tls  *tlsTransport   // nil without TLS
	// fd is the descriptor while the connection's goroutine may use it directly.
	fd int
}

// NewSocket turns keep-alive on, which notices a dead peer within twice the setting, as in Redis.
func NewSocket(conn net.Conn, limits *Limits) Socket {
	const longest = 32767 // that Linux takes
	seconds := min(limits.keepAliveSeconds.Load(), longest)
	if tcp, ok := conn.(*net.TCPConn); ok && seconds > 0 {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{ // fails only if the peer has gone
			Enable: true, Idle: setting.Duration(seconds, time.Second), Interval: setting.Duration(max(1, seconds/3), time.Second), Count: 3,
		})
	}
	s := Socket{conn: conn, fd: noDescriptor}
	if direct, ok := conn.(syscall.Conn); ok {
		s.raw, _ = direct.SyscallConn() // fails only for a nil connection
	}
	return s
}

// Reject closes a socket that has no Conn. It does not wait, since a new socket has room for a short reply.
func (s *Socket) Reject(reply []byte) {
	conn := s.conn
	if s.tls != nil {
		conn = s.tls.tls
	}
	_, _ = conn.Write(reply) // the client is refused either way
	_ = conn.Close()
}

func (s *Socket) receive(space []byte) (int, error) {
	if s.tls != nil {
		return s.tls.receive(space)
	}
	return socket.Receive(s.fd, space)
}

// withDescriptor calls use, if the socket has a descriptor, and reports false once that is closed.
func (s *Socket) withDescriptor(use func(fd int)) (open bool) {
	return s.raw == nil || s.raw.Control(func(fd uintptr) { use(int(fd)) }) == nil
}

// Descriptor is -1 if there is none.
func (s *Socket) Descriptor() int {
	descriptor := noDescriptor
	s.withDescriptor(func(fd int) { descriptor = fd })
	return descriptor
}

// HasHungUp sees the peer's close even behind requests that have not been read.
func (s *Socket) HasHungUp() (gone bool) {
	return !s.withDescriptor(func(fd int) { gone = socket.HasHungUp(fd) }) || gone
}

// IsSending reports whether the peer's machine has yet to acknowledge some output.
func (s *Socket) IsSending() (sending bool) {
	if _, isTCP := s.conn.(*net.TCPConn); isTCP {
		s.withDescriptor(func(fd int) { sending = socket.IsSending(fd) })
	}
	return sending
}

// CloseRead ends the input behind what has arrived.
func (s *Socket) CloseRead() {
	if half, ok := s.conn.(interface{ CloseRead() error }); ok {
		_ = half.CloseRead() // fails only once the socket is closed
	}
}

// UnixPath is "" unless it is a Unix socket.
func (s *Socket) UnixPath() string {
	if address, ok := s.conn.LocalAddr().(*net.UnixAddr); ok {
		return address.Name
	}
	return ""
}

// LocalAddress is spelled as in CLIENT LIST.
func (s *Socket) LocalAddress() string { return s.spell(s.conn.LocalAddr()) }

// RemoteAddress is spelled as in CLIENT LIST.
func (s *Socket) RemoteAddress() string { return s.spell(s.conn.RemoteAddr()) }

func (s *Socket) spell(address net.Addr) string {
	if path := s.UnixPath(); path != "" {
		return path + ":0"
	}
	return address.String()
}
