package schema

import (
	"net"
	"syscall"
)

// A socket tells a meter, if it has one, how much it reads. The meter's error ends the connection.
type socket struct {
	net.Conn
	meter func(bytes int) error
}

func (s *socket) Read(p []byte) (int, error) {
	const most = 256 << 10 // so that the meter hears of a large row before much of it is in memory
	n, err := s.Conn.Read(p[:min(len(p), most)])
	if err == nil && s.meter != nil {
		if err = s.meter(n); err != nil {
			n = 0
		}
	}
	return n, err
}

// SyscallConn lets the driver see whether an idle connection has been closed.
func (s *socket) SyscallConn() (syscall.RawConn, error) { return s.Conn.(syscall.Conn).SyscallConn() }

// Meter has a function told of all that arrives, until it is replaced. It may be nil.
func (c *Conn) Meter(meter func(bytes int) error) { c.socket.meter = meter }
