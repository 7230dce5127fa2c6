package wire

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// handshakeTimeout keeps a peer that never finishes from holding a client slot.
const handshakeTimeout = 10 * time.Second

// A tlsTransport is the socket as crypto/tls sees it. After the handshake it never blocks: it reads what
// the descriptor has, and buffers what is written. So TLS changes nothing in how a connection works.
type tlsTransport struct {
	net.Conn
	tls    *tls.Conn
	socket *Socket // nil during the handshake

	// mu guards records, since a read may add one while the output queue's writer encrypts.
	mu      sync.Mutex
	records []byte // has yet to be sent
}

// Handshake makes the socket speak TLS, and reports whether the peer has shown a verified certificate.
func (s *Socket) Handshake(ctx context.Context, config *tls.Config) (verified bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s.tls = &tlsTransport{Conn: s.conn}
	s.tls.tls = tls.Server(s.tls, config)
	if err := s.tls.tls.HandshakeContext(ctx); err != nil {
		return false, err
	}
	return len(s.tls.tls.ConnectionState().VerifiedChains) > 0, nil
}

// sendCloseNotify tells a TLS peer that nothing was cut off, if the socket has room.
func (s *Socket) sendCloseNotify() {
	if t := s.tls; t != nil && t.tls.CloseWrite() == nil && len(t.records) > 0 {
		s.withDescriptor(func(fd int) { _, _ = socket.Send(fd, t.records) })
	}
}

// Read may fail with EAGAIN, which crypto/tls takes for temporary and passes on.
func (t *tlsTransport) Read(buf []byte) (int, error) {
	if t.socket == nil {
		return t.Conn.Read(buf)
	}
	n, err := socket.Receive(t.socket.fd, buf)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (t *tlsTransport) Write(records []byte) (int, error) {
	if t.socket == nil {
		return t.Conn.Write(records)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.records = append(t.records, records...)
	return len(records), nil
}

func (t *tlsTransport) hasRecords() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.records) > 0
}

// receive decrypts records until buf is full or the socket is drained.
func (t *tlsTransport) receive(buf []byte) (total int, err error) {
	for total < len(buf) && err == nil {
		var n int
		n, err = t.tls.Read(buf[total:])
		total += n
	}
	if total > 0 {
		err = nil // the next read has it again
	}
	return total, err
}

// encrypt encrypts output, behind whatever else has yet to be sent, into spare.
func (t *tlsTransport) encrypt(spare []byte, output ...[]byte) (records []byte) {
	t.mu.Lock()
	t.records = append(spare[:0], t.records...)
	t.mu.Unlock()
	for _, piece := range output {
		_, _ = t.tls.Write(piece) // fails only after a failed read, which ends the connection
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	records, t.records = t.records, nil
	return records
}
