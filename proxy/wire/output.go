package wire

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// FlushAt is how much output is sent without waiting for the end of the batch.
const FlushAt = 128 << 10

// A FlushMode says whether output may wait for that of other connections.
type FlushMode bool

const (
	Now     FlushMode = true
	Batched FlushMode = false
)

// AllowSegments says whether large replies may be sent by reference. With TLS they never are.
func (c *Conn) AllowSegments(allow bool) { c.Out.Borrows = allow && c.Socket.tls == nil }

// HasQueuedOutput reports whether flushed output waits for the client to read. Wake follows its end.
func (c *Conn) HasQueuedOutput() bool { return c.outputQueue.active.Load() }

// MayWork is false once the connection is killed, and while the client must read before any more of its requests run.
func (c *Conn) MayWork() bool { return !c.Killed() && !c.outputQueue.isFull() }

// Flush sends the output, without ever waiting for the client to read it.
func (c *Conn) Flush(mode FlushMode) {
	const tooSmallToLimit = 4 << 10
	size, fd := c.Out.Size(), c.Socket.fd
	if size > tooSmallToLimit {
		c.usage.checkHardLimit(int64(size))
	}
	c.flushed = true
	c.bytesOut.Add(int64(size))
	c.group.Stats.BytesOut.Add(int64(size))
	if t := c.Socket.tls; t != nil {
		c.Out.Buf, c.buffers.spare = t.encrypt(c.Out.Buf, c.buffers.spare), c.Out.Buf
	}
	if c.Out.Len() >= FlushAt || cap(c.Out.Buf) > 2*FlushAt { // too large to go uncounted while the connection waits for its next turn
		c.chargeBuffers()
		defer c.chargeBuffers()
	}
	c.pendingWrite.flush(&c.outputQueue)
	output := c.Out.Buf
	if c.Out.HasSegments() {
		c.group.flusher.yieldBeforeLarge(c.group, size)
		output, mode = c.sendSegments(), Now
	}
	c.Out.Truncate(0)
	switch {
	case c.Killed() || len(output) == 0:
	case mode == Batched && fd != noDescriptor && c.group.flusher.add(c, output):
	case c.outputQueue.send(fd, output, cap(c.Out.Buf)):
		c.Out.Buf = nil
	}
}

// sendSegments sends output that has segments with one vectored write. What the socket will not take of them
// is copied to the output queue, so a slow reader pins none of the store's memory. It returns the unsent
// end of the output's own buffer. The caller empties the output.
func (c *Conn) sendSegments() (rest []byte) {
	size, sent, fd := c.Out.Size(), 0, c.Socket.fd
	c.withPieces(func(pieces [][]byte) {
		rest = pieces[len(pieces)-1]
		if fd != noDescriptor && !c.HasQueuedOutput() && !c.Killed() {
			sent, _ = c.buffers.sender.Send(fd, pieces) // after an error, the output queue's writer finds the cause
		}
	})
	unsent := size - len(rest) - sent
	if unsent <= 0 {
		return rest[-unsent:]
	}
	c.usage.chargeCopy(unsent) // may evict data, which it cannot while the segments are held
	var copied []byte
	if !c.Killed() {
		c.withPieces(func(pieces [][]byte) { copied = bytes.Join(skip(pieces[:len(pieces)-1], sent), nil) })
	}
	c.usage.chargeCopy(-unsent)
	c.Out.Truncate(0)
	c.outputQueue.send(fd, copied, len(copied))
	return rest
}

func (c *Conn) withPieces(use func([][]byte)) {
	b := c.buffers
	b.pieces = c.Out.Hold(b.pieces[:0])
	defer c.Out.Release()
	use(b.pieces)
	clear(b.pieces)
}

// skip returns pieces without so many of their first bytes, which are not all.
func skip(pieces [][]byte, bytes int) [][]byte {
	for bytes >= len(pieces[0]) {
		bytes, pieces = bytes-len(pieces[0]), pieces[1:]
	}
	pieces[0] = pieces[0][bytes:]
	return pieces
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

// send queues what the socket will not take, and reports whether the queue has kept the buffer.
func (q *outputQueue) send(fd int, output []byte, buffer int) (kept bool) {
	if fd != noDescriptor && !q.active.Load() {
		if n, err := socket.Send(fd, output); err == nil { // after an error, the writer finds the cause
			output = output[n:]
		}
	}
	if len(output) == 0 {
		return false
	}
	q.conn.group.Memory.Reclaim(int64(len(output)))
	return q.add(output, buffer)
}

// add queues output, which lies in a buffer of some size. It copies a small piece, and keeps a large one, which it then reports.
func (q *outputQueue) add(output []byte, buffer int) (kept bool) {
	const smallPiece = 32 << 10
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.broken || !q.conn.usage.chargeOutput(len(output)) {
		return false
	}
	switch last := len(q.chunks) - 1; {
	case len(output) >= smallPiece && len(output) < buffer/4*3: // or it would hold more than it is charged
		q.chunks = append(q.chunks, bytes.Clone(output))
	case len(output) >= smallPiece:
		q.chunks, kept = append(q.chunks, output), true
	case last >= 0 && len(q.chunks[last]) < smallPiece:
		q.chunks[last] = append(q.chunks[last], output...)
	default:
		q.chunks = append(q.chunks, bytes.Clone(output))
	}
	q.bytes.Add(int64(len(output)))
	if !q.active.Swap(true) {
		q.conn.group.Running.Go(q.write)
	}
	return kept
}

func (q *outputQueue) isFull() bool {
	waiting := q.bytes.Load()
	return waiting > unauthenticatedOutput && (waiting > q.conn.group.Limits.outputQueue || q.conn.Parser.Unauthenticated || q.conn.group.Memory.IsTight())
}

func (q *outputQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.chunks)
}

func (q *outputQueue) write() {
	c := q.conn
	defer c.Wake()
	for piece := q.take(nil); len(piece) > 0; {
		n, err := c.Socket.conn.Write(piece)
		q.bytes.Add(int64(-n))
		c.usage.chargeOutput(-n)
		c.lastActive.Store(c.group.clock.Load())
		piece = q.take(err)
	}
}

// take returns the next piece to write, small enough for a slow reader's progress to show.
// With nothing left, or once a write has failed, the writer ends.
func (q *outputQueue) take(failure error) (piece []byte) {
	const largestPiece = 1 << 20
	q.mu.Lock()
	defer q.mu.Unlock()
	if failure != nil {
		q.broken, q.chunks = true, nil
		q.conn.usage.chargeOutput(int(-q.bytes.Swap(0)))
	}
	switch {
	case len(q.chunks) == 0:
		q.chunks = nil
		q.active.Store(false)
	case len(q.chunks[0]) > largestPiece:
		piece, q.chunks[0] = q.chunks[0][:largestPiece], q.chunks[0][largestPiece:]
	default:
		piece, q.chunks[0], q.chunks = q.chunks[0], nil, q.chunks[1:]
	}
	return piece
}
