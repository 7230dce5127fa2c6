package proxy

import (
	"net"
	"sync"
	"sync/atomic"
)

const (
	// flushAt is how much output is sent without waiting for the end of the batch.
	flushAt = 128 << 10
	// Past maxBacklog of unsent replies a client's requests are still read, but wait to run.
	maxBacklog = 64 << 20
)

// flush sends the output, without ever waiting for the client to read it.
func (c *Conn) flush() {
	rest := c.out.Buf
	c.tally.bytesOut += len(rest)
	if c.killed.Load() {
		rest = nil
	} else if c.fd != noDescriptor && !c.backlog.active.Load() {
		if n, err := send(c.fd, rest); err == nil { // after an error, the backlog's writer finds the cause
			rest = rest[n:]
		}
	}
	if c.out.Buf = c.out.Buf[:0]; len(rest) > 0 && c.backlog.add(rest) {
		c.out.Buf = nil
	}
}

// A backlog holds the output that the socket would not take, and has a goroutine write it. Many
// clients send a whole pipeline before they read, so a blocked write must not stop the reading.
type backlog struct {
	conn   *Conn
	active atomic.Bool
	bytes  atomic.Int64

	mu     sync.Mutex
	chunks net.Buffers
	broken bool
}

// add queues output. It copies a small piece, and keeps a large one, which it then reports.
func (b *backlog) add(output []byte) (kept bool) {
	const smallPiece = 32 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.broken {
		return false
	}
	switch last := len(b.chunks) - 1; {
	case len(output) >= smallPiece:
		b.chunks, kept = append(b.chunks, output), true
	case last >= 0 && len(b.chunks[last]) < smallPiece:
		b.chunks[last] = append(b.chunks[last], output...)
	default:
		b.chunks = append(b.chunks, append([]byte(nil), output...))
	}
	b.bytes.Add(int64(len(output)))
	if !b.active.Swap(true) {
		b.conn.server.running.Go(b.write)
	}
	return kept
}

func (b *backlog) isFull() bool { return b.bytes.Load() > maxBacklog }

func (b *backlog) write() {
	defer b.conn.Wake()
	for chunks := b.take(nil); len(chunks) > 0; {
		n, err := chunks.WriteTo(b.conn.socket)
		b.bytes.Add(-n)
		chunks = b.take(err)
	}
}

// take returns all that is queued. With nothing left, or once a write has failed, the writer ends.
func (b *backlog) take(failure error) net.Buffers {
	b.mu.Lock()
	defer b.mu.Unlock()
	chunks := b.chunks
	if b.chunks = nil; failure != nil {
		b.broken, chunks = true, nil
		b.bytes.Store(0)
	}
	b.active.Store(len(chunks) > 0)
	return chunks
}
