package wire

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// FlushAt is how much output is sent without waiting for the end of the batch.
const FlushAt = 128 << 10

const (
	// smallOutput is the size below which output is not charged while its connection works.
	smallOutput = 32 << 10
	// largeOutput is the size from which output is never copied.
	largeOutput = 512 << 10
)

// A FlushMode says whether output may wait for that of other connections.
type FlushMode bool

const (
	Now     FlushMode = true
	Batched FlushMode = false
)

// AllowSegments says whether large replies may be sent by reference.
//
// What the socket will not take of such a reply is copied, which cannot be refused. So the largest are built in the output,
// where they can be, once buffers are filling up, and always with TLS, whose clients read more slowly.
func (c *Conn) AllowSegments(allow bool) {
	const crowded = 4
	c.Out.Borrows, c.Out.MostBorrowed = allow, 0
	if g := c.group; c.Socket.tls != nil || !g.isWellWithinLimit(crowded*g.Stats.Buffered.Load()) {
		c.Out.MostBorrowed = largeOutput
	}
}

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
	// Large or shared output is encrypted only as it is sent, and so must all behind it be.
	t := c.Socket.tls
	plain := t != nil && (size >= FlushAt || c.Out.HasSegments() || c.outputQueue.encrypts.Load())
	if t != nil && !plain {
		c.Out.Buf, c.buffers.spare = t.encrypt(c.buffers.spare, c.Out.Buf), c.Out.Buf
	}
	if cap(c.Out.Buf) >= largeOutput {
		c.chargeBuffers()
	}
	if c.Out.Len() >= smallOutput || cap(c.Out.Buf) > 2*FlushAt { // too large to go uncounted while the connection waits for its next turn
		defer c.chargeSentOutput()
	}
	c.pendingWrite.flush(&c.outputQueue)
	output := c.Out.Buf
	if c.Out.HasSegments() || plain {
		if c.Out.HasSegments() && !c.idle.active.Load() { // or this is the flushBatcher
			c.group.flusher.yieldBeforeLarge(c.group, size)
		}
		output, mode = c.sendSegments(plain), Now
	}
	c.Out.Truncate(0)
	if c.Killed() || len(output) == 0 || !plain && mode == Batched && fd != noDescriptor && c.group.flusher.add(c, output) {
		return
	}
	if !plain {
		output = c.outputQueue.offer(fd, output)
	}
	if len(output) > 0 {
		c.queueOutput(chunk{bytes: output, plain: plain})
	}
}

// chargeSentOutput follows the write, so that no client waits for memory with a reply in hand.
func (c *Conn) chargeSentOutput() {
	c.shedOutput()
	c.chargeBuffers()
}

// shedOutput gives up the output's empty buffer while memory is short, or each client that waits for the store would hold one.
func (c *Conn) shedOutput() {
	if g := c.group; c.Out.Len() == 0 && cap(c.Out.Buf) >= smallOutput && (g.Memory.IsTight() || !g.isWellWithinLimit(2*g.Stats.Buffered.Load())) {
		c.Out.Buf = nil
	}
}

// queueOutput queues the end of the output's buffer. If that is large, the buffer goes with it, and so does its charge.
func (c *Conn) queueOutput(rest chunk) {
	buffer := cap(c.Out.Buf)
	if len(rest.bytes) >= largeOutput {
		rest.ownsBuffer, rest.buffer = true, buffer
		c.usage.buffers -= buffer
		c.usage.handedOver.Add(int64(buffer))
	} else {
		c.group.Memory.Reclaim(int64(len(rest.bytes)))
	}
	if c.outputQueue.add(rest, buffer) || rest.ownsBuffer {
		c.Out.Buf = nil
	}
}

// sendSegments sends output that has segments, or has yet to be encrypted. What the socket will not take of the segments
// goes to the output queue. It returns the unsent end of the output's own buffer. The caller empties the output.
func (c *Conn) sendSegments(plain bool) (rest []byte) {
	sent, copied, fd := 0, 0, c.Socket.fd
	var records []byte
	c.withPieces(func(pieces [][]byte) {
		switch {
		case fd == noDescriptor || c.HasQueuedOutput() || c.Killed():
		case plain:
			sent, records = c.sendEncrypted(pieces[:c.firstStream(pieces)])
		default:
			sent, _ = c.buffers.sender.Send(fd, pieces[:c.firstStream(pieces)]) // after an error, the output queue's writer finds the cause
		}
		skip(pieces, sent)
		rest = pieces[len(pieces)-1]
		for i, piece := range pieces[:len(pieces)-1] {
			if c.lastingLoanOf(i) == nil {
				copied += len(piece)
			}
		}
	})
	if len(records) > 0 {
		c.outputQueue.add(chunk{bytes: records}, len(records))
	}
	if sent+len(rest) == c.Out.Size() {
		return rest
	}
	c.usage.chargeCopy(copied) // may evict data, which it cannot while the segments are held
	var chunks []chunk
	if !c.Killed() {
		c.withPieces(func(pieces [][]byte) {
			skip(pieces, sent)
			chunks = c.chunksOf(pieces[:len(pieces)-1], plain)
		})
	}
	c.usage.chargeCopy(-copied)
	c.Out.Truncate(0)
	c.group.Memory.Reclaim(int64(copied))
	for _, unsent := range chunks {
		c.outputQueue.add(unsent, len(unsent.bytes))
	}
	return rest
}

// sendEncrypted encrypts a little at a time while the socket takes it, so that TLS needs no more memory than a plain
// connection. It returns how much of the pieces it has used, and the last records as far as they are unsent.
func (c *Conn) sendEncrypted(pieces [][]byte) (used int, unsent []byte) {
	const step = 48 << 10
	b, parts := c.buffers, make([][]byte, 0, 4)
	for at := 0; len(pieces) > 0 && len(unsent) == 0; parts = parts[:0] {
		for room := step; room > 0 && len(pieces) > 0; {
			part := pieces[0][at:min(len(pieces[0]), at+room)]
			parts, room, at, used = append(parts, part), room-len(part), at+len(part), used+len(part)
			if at == len(pieces[0]) {
				pieces, at = pieces[1:], 0
			}
		}
		b.spare = c.Socket.tls.encrypt(b.spare, parts...)
		unsent = c.outputQueue.offer(c.Socket.fd, b.spare)
	}
	return used, bytes.Clone(unsent)
}

// lastingLoanOf returns the loan of one of the output's pieces if the output queue can keep it, or nil.
func (c *Conn) lastingLoanOf(piece int) resp.LastingLoan {
	loan, _ := c.Out.LoanOf(piece).(resp.LastingLoan)
	return loan
}

// firstStream returns how many pieces come before the first that stands for a stream.
func (c *Conn) firstStream(pieces [][]byte) int {
	for i := 1; i < len(pieces); i += 2 {
		if pieces[i] == nil {
			if _, ok := c.Out.LoanOf(i).(resp.Stream); ok {
				return i
			}
		}
	}
	return len(pieces)
}

// chunksOf refers to lasting loans and copies all else, so that a slow reader pins none of the store's memory.
func (c *Conn) chunksOf(pieces [][]byte, plain bool) (chunks []chunk) {
	from := 0
	copyUpTo := func(end int) {
		if copied := bytes.Join(pieces[from:end], nil); len(copied) > 0 {
			chunks = append(chunks, chunk{bytes: copied, plain: plain})
		}
		from = end + 1
	}
	for i, piece := range pieces {
		next := chunk{bytes: piece, loan: c.lastingLoanOf(i), plain: plain}
		if stream, ok := next.loan.(resp.Stream); ok {
			next.streamed = stream.Len()
		}
		if next.loan != nil && next.size() > 0 {
			copyUpTo(i)
			next.loan.Retain()
			chunks = append(chunks, next)
		}
	}
	copyUpTo(len(pieces))
	return chunks
}

func (c *Conn) withPieces(use func([][]byte)) {
	b := c.buffers
	b.pieces = c.Out.Hold(b.pieces[:0])
	defer c.Out.Release()
	use(b.pieces)
	clear(b.pieces)
}

// skip takes so many of their first bytes off pieces.
func skip(pieces [][]byte, bytes int) {
	for i := 0; bytes > 0; i++ {
		n := min(bytes, len(pieces[i]))
		pieces[i], bytes = pieces[i][n:], bytes-n
	}
}
