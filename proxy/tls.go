package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// handshakeTimeout keeps a peer that never finishes from holding a client slot.
const handshakeTimeout = 10 * time.Second

// A tlsTransport is the socket as crypto/tls sees it. After the handshake it never blocks: it reads what
// the descriptor has, and buffers what is written. So TLS changes nothing in how a connection works.
type tlsTransport struct {
	net.Conn
	tls     *tls.Conn
	owner   *Conn  // nil during the handshake
	records []byte // has yet to be sent
}

func (s *Server) handshake(conn net.Conn, config *tls.Config) (*tlsTransport, error) {
	ctx, cancel := context.WithTimeout(s.life, handshakeTimeout)
	defer cancel()
	t := &tlsTransport{Conn: conn}
	t.tls = tls.Server(t, config)
	return t, t.tls.HandshakeContext(ctx)
}

// Read may fail with EAGAIN, which crypto/tls takes for temporary and passes on.
func (t *tlsTransport) Read(buf []byte) (int, error) {
	if t.owner == nil {
		return t.Conn.Read(buf)
	}
	n, err := socket.Receive(t.owner.fd, buf)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (t *tlsTransport) Write(records []byte) (int, error) {
	if t.owner == nil {
		return t.Conn.Write(records)
	}
	t.records = append(t.records, records...)
	return len(records), nil
}

func (t *tlsTransport) hasVerifiedCert() bool { return len(t.tls.ConnectionState().VerifiedChains) > 0 }

// receive decrypts records until buf is full or the socket is drained.
func (t *tlsTransport) receive(buf []byte) (total int, err error) {
	for total < len(buf) && err == nil {
		var n int
		n, err = t.tls.Read(buf[total:])
		total += n
	}
	if len(t.records) > 0 { // an alert, or the answer to a change of keys
		t.owner.flush(flushNow)
	}
	if total > 0 {
		err = nil // the next read has it again
	}
	return total, err
}

// encrypt encrypts output, behind whatever else has yet to be sent, into spare.
func (t *tlsTransport) encrypt(output, spare []byte) (records []byte) {
	t.records = append(spare[:0], t.records...)
	_, _ = t.tls.Write(output) // fails only after a failed read, which ends the connection
	records, t.records = t.records, nil
	return records
}

// sendCloseNotify tells the peer that nothing was cut off, if the socket has room.
func (t *tlsTransport) sendCloseNotify() {
	if !t.owner.outputQueue.active.Load() && t.tls.CloseWrite() == nil && len(t.records) > 0 {
		t.owner.withDescriptor(func(fd int) { _, _ = socket.Send(fd, t.records) })
	}
}
