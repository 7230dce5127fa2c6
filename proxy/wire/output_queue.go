package wire

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/socket"
)

// An outputQueue holds the output that the socket would not take, and has a goroutine write it. Many
// clients send a whole pipeline before they read, so a blocked write must not stop the reading.
type outputQueue struct {
	conn   *Conn
	active atomic.Bool
	// encrypts is set from the first plain chunk until the writer ends. Only the writer encrypts meanwhile.
	encrypts atomic.Bool
	// bytes is all that waits, and shared the part of it that lies in messages.
	bytes, shared atomic.Int64

	mu        sync.Mutex
	chunks    []chunk
	broken    bool
	writingAt time.Time // when the write that is under way began, if there is one
}

type chunk struct {
	bytes []byte
	// message is that in which the bytes lie, if they are shared. The chunk holds a reference to it.
	message *fanout.Message
	// ownsBuffer says that the bytes lie in a buffer that is charged whole. Its last chunk has its size in buffer.
	ownsBuffer bool
	buffer     int
	// plain says that the bytes have yet to be encrypted.
	plain bool
}

func (c *chunk) isChargedBySize() bool { return c.message == nil && !c.ownsBuffer }

// offer returns what the socket will not take now.
func (q *outputQueue) offer(fd int, output []byte) (rest []byte) {
	if fd != noDescriptor && !q.active.Load() {
		if n, err := socket.Send(fd, output); err == nil { // after an error, the writer finds the cause
			return output[n:]
		}
	}
	return output
}

// add queues output, which lies in a buffer of some size. It copies a small piece, and keeps a large or shared one, which it then reports.
func (q *outputQueue) add(next chunk, buffer int) (kept bool) {
	const smallPiece = 32 << 10
	size, alive := len(next.bytes), q.charge(next, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.broken || !alive {
		q.release(next)
		return false
	}
	kept = !next.isChargedBySize() || size >= smallPiece && size >= buffer/4*3 // or it would hold more than it is charged
	switch last := len(q.chunks) - 1; {
	case kept:
		q.chunks = append(q.chunks, next)
	case size < smallPiece && last >= 0 && len(q.chunks[last].bytes) < smallPiece && q.chunks[last].isChargedBySize() && q.chunks[last].plain == next.plain:
		q.chunks[last].bytes = append(q.chunks[last].bytes, next.bytes...)
	default:
		q.chunks = append(q.chunks, chunk{bytes: bytes.Clone(next.bytes), plain: next.plain})
	}
	q.encrypts.Store(next.plain)
	if !q.active.Swap(true) {
		q.conn.group.Running.Go(q.write)
	}
	return kept
}

// charge accounts for a chunk that comes (1) or goes (-1).
func (q *outputQueue) charge(c chunk, sign int) (alive bool) {
	size := sign * len(c.bytes)
	q.bytes.Add(int64(size))
	if c.message != nil {
		q.shared.Add(int64(size))
	}
	if c.isChargedBySize() {
		return q.conn.usage.chargeOutput(size)
	}
	return q.conn.usage.countOutput(size)
}

func (q *outputQueue) release(chunks ...chunk) {
	for _, c := range chunks {
		q.charge(c, -1)
		if c.message != nil {
			c.message.End()
		}
		if c.buffer > 0 {
			q.conn.usage.handedOver.Add(int64(-c.buffer))
			q.conn.usage.charge(-c.buffer)
		}
	}
	clear(chunks)
}

func (q *outputQueue) isFull() bool {
	waiting := q.bytes.Load()
	return waiting > unauthenticatedOutput && (waiting > q.conn.group.Limits.outputQueue || q.conn.Parser.Unauthenticated || q.conn.group.Memory.IsTight())
}

// isStalled reports whether the client has stopped reading.
func (q *outputQueue) isStalled() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.writingAt.IsZero() && time.Since(q.writingAt) >= fanout.StalledAfter
}

func (q *outputQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.chunks)
}

func (q *outputQueue) write() {
	c := q.conn
	defer c.Wake()
	var pieces net.Buffers
	var records []byte
	for taken := q.take(nil, nil); len(taken) > 0; {
		pieces = pieces[:0]
		for _, next := range taken {
			pieces = append(pieces, next.bytes)
		}
		if taken[0].plain {
			records = c.Socket.tls.encrypt(records, pieces...)
			clear(pieces)
			pieces = append(pieces[:0], records)
		}
		unsent := pieces
		_, err := unsent.WriteTo(c.Socket.conn)
		q.release(taken...)
		c.lastActive.Store(c.group.clock.Load())
		taken = q.take(taken[:0], err)
	}
}

// take appends the next chunks to write, all plain or none, and few enough for a slow reader's progress to show.
// With nothing left, or once a write has failed, the writer ends.
func (q *outputQueue) take(taken []chunk, failure error) []chunk {
	// Each connection has its own copy of what it encrypts, and very many may be sent a message at once.
	const mostBytes, mostPlain, mostSharedPlain = 1 << 20, 128 << 10, 16 << 10
	q.mu.Lock()
	defer q.mu.Unlock()
	if failure != nil {
		q.release(q.chunks...)
		q.broken, q.chunks = true, nil
	}
	if len(q.chunks) == 0 {
		q.chunks, q.writingAt = nil, time.Time{}
		q.encrypts.Store(false)
		q.active.Store(false)
		return nil
	}
	q.writingAt = time.Now()
	plain, room := q.chunks[0].plain, mostBytes
	if plain && q.shared.Load() > 0 {
		room = mostSharedPlain
	} else if plain {
		room = mostPlain
	}
	for room > 0 && len(q.chunks) > 0 && q.chunks[0].plain == plain {
		next := q.chunks[0]
		if len(next.bytes) > room {
			next.bytes, q.chunks[0].bytes = next.bytes[:room], next.bytes[room:]
			next.buffer = 0
			if next.message != nil {
				next.message.Retain()
			}
		} else {
			q.chunks[0], q.chunks = chunk{}, q.chunks[1:]
		}
		taken, room = append(taken, next), room-len(next.bytes)
	}
	return taken
}
