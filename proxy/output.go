package proxy

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// flushAt is how much output is sent without waiting for the end of the batch.
const flushAt = 128 << 10

// A flushMode says whether output may wait for the flushBatcher.
type flushMode bool

const flushNow, flushBatched flushMode = true, false

// flush sends the output, without ever waiting for the client to read it.
func (c *Conn) flush(mode flushMode) {
	const tooSmallToLimit = 4 << 10
	size := c.out.Size()
	if size > tooSmallToLimit {
		c.checkHardLimit(int64(size))
	}
	if c.batchStats.bytesOut += size; c.tls != nil {
		c.out.Buf, c.spare = c.tls.encrypt(c.out.Buf, c.spare), c.out.Buf
	}
	if c.out.Len() >= flushAt || cap(c.out.Buf) > 2*flushAt { // too large to go uncounted while the connection waits for its next turn
		c.chargeBuffers()
		defer c.chargeBuffers()
	}
	c.flushPendingWrite()
	output := c.out.Buf
	if c.out.HasSegments() {
		c.server.flusher.yieldBeforeLarge(c, size)
		output, mode = c.sendSegments(), flushNow
	}
	switch c.out.Truncate(0); {
	case c.killed.Load() || len(output) == 0:
	case mode == flushBatched && c.fd != noDescriptor && c.server.flusher.add(c, output):
	case c.transmit(c.fd, output, cap(c.out.Buf)):
		c.out.Buf = nil
	}
}

// transmit queues what the socket will not take, and reports whether the output queue has kept the buffer.
func (c *Conn) transmit(fd int, output []byte, buffer int) (kept bool) {
	if fd != noDescriptor && !c.outputQueue.active.Load() {
		if n, err := socket.Send(fd, output); err == nil { // after an error, the output queue's writer finds the cause
			output = output[n:]
		}
	}
	if len(output) == 0 {
		return false
	}
	c.server.memory.Reclaim(int64(len(output)))
	return c.outputQueue.add(output, buffer)
}

// An outputQueue holds the output that the socket would not take, and has a goroutine write it. Many
// clients send a whole pipeline before they read, so a blocked write must not stop the reading.
type outputQueue struct {
	conn   *Conn
	active atomic.Bool
	bytes  atomic.Int64

	mu     sync.Mutex
	chunks [][]byte
	broken bool
}

// add queues output, which lies in a buffer of some size. It copies a small piece, and keeps a large one, which it then reports.
func (b *outputQueue) add(output []byte, buffer int) (kept bool) {
	const smallPiece = 32 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.broken || !b.conn.chargeOutput(len(output)) {
		return false
	}
	switch last := len(b.chunks) - 1; {
	case len(output) >= smallPiece && len(output) < buffer/4*3: // or it would hold more than it is charged
		b.chunks = append(b.chunks, bytes.Clone(output))
	case len(output) >= smallPiece:
		b.chunks, kept = append(b.chunks, output), true
	case last >= 0 && len(b.chunks[last]) < smallPiece:
		b.chunks[last] = append(b.chunks[last], output...)
	default:
		b.chunks = append(b.chunks, bytes.Clone(output))
	}
	b.bytes.Add(int64(len(output)))
	if !b.active.Swap(true) {
		b.conn.server.running.Go(b.write)
	}
	return kept
}

// isFull reports whether the client must read before any more of its requests run.
func (b *outputQueue) isFull() bool {
	waiting := b.bytes.Load()
	return waiting > unauthenticatedOutput && (waiting > b.conn.server.limits.outputQueue || !b.conn.authenticated || b.conn.server.memory.IsTight())
}

func (b *outputQueue) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.chunks)
}

func (b *outputQueue) write() {
	c := b.conn
	defer c.Wake()
	for piece := b.take(nil); len(piece) > 0; {
		n, err := c.socket.Write(piece)
		b.bytes.Add(int64(-n))
		c.chargeOutput(-n)
		c.lastActive.Store(c.server.clock.Load())
		piece = b.take(err)
	}
}

// take returns the next piece to write, small enough for a slow reader's progress to show.
// With nothing left, or once a write has failed, the writer ends.
func (b *outputQueue) take(failure error) (piece []byte) {
	const largestPiece = 1 << 20
	b.mu.Lock()
	defer b.mu.Unlock()
	if failure != nil {
		b.broken, b.chunks = true, nil
		b.conn.chargeOutput(int(-b.bytes.Swap(0)))
	}
	switch {
	case len(b.chunks) == 0:
		b.chunks = nil
		b.active.Store(false)
	case len(b.chunks[0]) > largestPiece:
		piece, b.chunks[0] = b.chunks[0][:largestPiece], b.chunks[0][largestPiece:]
	default:
		piece, b.chunks[0], b.chunks = b.chunks[0], nil, b.chunks[1:]
	}
	return piece
}
