package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"
)

// handshakeTimeout keeps a peer that never finishes from holding a client's place.
const handshakeTimeout = 10 * time.Second

// A tunnel is the socket as crypto/tls sees it. After the handshake it never waits: it reads what
// the descriptor has, and gathers what is written. So TLS changes nothing in how a connection works.
type tunnel struct {
	net.Conn
	tls    *tls.Conn
	owner  *Conn  // nil during the handshake
	sealed []byte // has yet to be sent
}

func (s *Server) shakeHands(socket net.Conn, config *tls.Config) (*tunnel, error) {
	ctx, cancel := context.WithTimeout(s.life, handshakeTimeout)
	defer cancel()
	t := &tunnel{Conn: socket}
	t.tls = tls.Server(t, config)
	return t, t.tls.HandshakeContext(ctx)
}

// Read may fail with EAGAIN, which crypto/tls takes for temporary and passes on.
func (t *tunnel) Read(buf []byte) (int, error) {
	if t.owner == nil {
		return t.Conn.Read(buf)
	}
	n, err := receive(t.owner.fd, buf)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (t *tunnel) Write(records []byte) (int, error) {
	if t.owner == nil {
		return t.Conn.Write(records)
	}
	t.sealed = append(t.sealed, records...)
	return len(records), nil
}

func (t *tunnel) provedIdentity() bool { return len(t.tls.ConnectionState().VerifiedChains) > 0 }

// receive decrypts records until buf is full or the socket is drained.
func (t *tunnel) receive(buf []byte) (total int, err error) {
	for total < len(buf) && err == nil {
		var n int
		n, err = t.tls.Read(buf[total:])
		total += n
	}
	if len(t.sealed) > 0 { // an alert, or the answer to a change of keys
		t.owner.flush(atOnce)
	}
	if total > 0 {
		err = nil // the next read has it again
	}
	return total, err
}

// seal encrypts output, behind whatever else has yet to be sent, into spare.
func (t *tunnel) seal(output, spare []byte) (records []byte) {
	t.sealed = append(spare[:0], t.sealed...)
	_, _ = t.tls.Write(output) // fails only after a failed read, which ends the connection
	records, t.sealed = t.sealed, nil
	return records
}

// sayGoodbye tells the peer that nothing was cut off, if the socket has room.
func (t *tunnel) sayGoodbye() {
	if !t.owner.backlog.active.Load() && t.tls.CloseWrite() == nil && len(t.sealed) > 0 {
		t.owner.withDescriptor(func(fd int) { _, _ = send(fd, t.sealed) })
	}
}
