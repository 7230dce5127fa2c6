package schema

import (
	"encoding/binary"
	"net"
	"syscall"
)

const headerSize = 4

// A socket tells a meter, if it has one, how much arrives. The meter's error ends the connection.
// The driver allocates a packet on seeing its header, so the meter hears of all of it then, unless TLS hides that.
type socket struct {
	net.Conn
	meter func(bytes int) error

	// answered is set once the server's greeting has been answered, and encrypted if that answer asked for TLS.
	answered, encrypted bool
	// Of the packet that is being read: what has come of its header, and what is left of its payload.
	header []byte
	left   int
}

func (s *socket) Write(p []byte) (int, error) {
	const clientSSL = 0x800
	if !s.answered && len(p) >= headerSize+2 {
		s.answered, s.encrypted = true, binary.LittleEndian.Uint16(p[headerSize:])&clientSSL != 0
	}
	return s.Conn.Write(p)
}

// announced returns the sizes of the packets whose headers end in the bytes that were read.
func (s *socket) announced(read []byte) (bytes int) {
	if s.encrypted {
		return len(read)
	}
	for len(read) > s.left {
		read, s.left = read[s.left:], 0
		n := min(len(read), headerSize-len(s.header))
		if s.header, read = append(s.header, read[:n]...), read[n:]; len(s.header) == headerSize {
			s.left, s.header = int(binary.LittleEndian.Uint32(s.header)&0xffffff), s.header[:0]
			bytes += s.left
		}
	}
	s.left -= len(read)
	return bytes
}

func (s *socket) Read(p []byte) (int, error) {
	const most = 256 << 10 // so that the meter hears of a large row before much of it is in memory
	n, err := s.Conn.Read(p[:min(len(p), most)])
	if bytes := s.announced(p[:n]); err == nil && s.meter != nil {
		if err = s.meter(bytes); err != nil {
			n = 0
		}
	}
	return n, err
}

// SyscallConn lets the driver see whether an idle connection has been closed.
func (s *socket) SyscallConn() (syscall.RawConn, error) { return s.Conn.(syscall.Conn).SyscallConn() }

// Meter has a function told of all that arrives, until it is replaced. It may be nil.
func (c *Conn) Meter(meter func(bytes int) error) { c.socket.meter = meter }
