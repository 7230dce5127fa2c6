package wire

import (
	"bytes"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/resp"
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

	mu     sync.Mutex
	chunks []chunk
	broken bool
	// progressAt is when the write that is under way, if any, began or was last seen to move. inSocket is what the socket held then.
	progressAt time.Time
	inSocket   int
}

type chunk struct {
	bytes []byte
	// loan is the shared message or relayed reply in which the bytes lie, if any. The chunk holds a reference to it.
	loan resp.LastingLoan
	// streamed is how much to read, in place of bytes, from a loan that is a resp.Stream.
	streamed int
	// ownsBuffer says that the bytes lie in a buffer that is charged whole. Its last chunk has its size in buffer.
	ownsBuffer bool
	buffer     int
	// plain says that the bytes have yet to be encrypted.
	plain bool
}

func (c *chunk) size() int { return len(c.bytes) + c.streamed }

func (c *chunk) isChargedBySize() bool { return c.loan == nil && !c.ownsBuffer }

// cut takes so many of its first bytes off a longer chunk.
func (c *chunk) cut(size int) (first chunk) {
	first = *c
	first.buffer = 0
	if c.streamed > 0 {
		first.streamed, c.streamed = size, c.streamed-size
	} else {
		first.bytes, c.bytes = c.bytes[:size], c.bytes[size:]
	}
	if c.loan != nil {
		c.loan.Retain()
	}
	return first
}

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
	size := sign * c.size()
	q.bytes.Add(int64(size))
	if _, shared := c.loan.(*fanout.Message); shared {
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
		if c.loan != nil {
			c.loan.End()
		}
		if c.buffer > 0 {
			q.conn.usage.handedOver.Add(int64(-c.buffer))
			q.conn.usage.charge(-c.buffer)
		}
	}
	clear(chunks)
}

func (q *outputQueue) isFull() bool {
	waiting, g := q.bytes.Load(), q.conn.group
	if waiting > 0 && g.backpressure != nil && !g.isWellWithinLimit(2*g.Stats.Buffered.Load()) {
		return true // what is under way may still need the other half
	}
	return waiting > unauthenticatedOutput && (waiting > g.Limits.outputQueue || q.conn.Parser.Unauthenticated || g.Memory.IsTight())
}

// isStalled reports whether the client has stopped reading.
func (q *outputQueue) isStalled() bool { return q.quietFor() >= fanout.StalledAfter }

// quietFor is how long the client has taken none of the output that waits. It asks the socket, since a write
// to a slow reader returns only once megabytes have gone.
func (q *outputQueue) quietFor() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.progressAt.IsZero() {
		return 0
	}
	q.conn.Socket.withDescriptor(func(fd int) {
		if now := socket.Unsent(fd); now != q.inSocket {
			q.progressAt, q.inSocket = time.Now(), now
		}
	})
	return time.Since(q.progressAt)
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
	var records, streamed []byte
	scratch := 0 // what is charged for those two
	defer func() { c.usage.charge(-scratch) }()
	for taken := q.take(nil, nil); len(taken) > 0; {
		pieces = pieces[:0]
		for _, next := range taken {
			pieces = append(pieces, next.bytes)
		}
		var err error
		if last := taken[len(taken)-1]; last.streamed > 0 {
			streamed = slices.Grow(streamed[:0], last.streamed)[:last.streamed]
			pieces[len(pieces)-1], err = streamed, q.readStream(last, streamed)
		}
		if taken[0].plain {
			records = c.Socket.tls.encrypt(records, pieces...)
			clear(pieces)
			pieces = append(pieces[:0], records)
		}
		if size := cap(records) + cap(streamed); size != scratch {
			c.usage.charge(size - scratch)
			scratch = size
		}
		if unsent := pieces; err == nil {
			_, err = unsent.WriteTo(c.Socket.conn)
		}
		q.release(taken...)
		c.lastActive.Store(c.group.clock.Load())
		taken = q.take(taken[:0], err)
	}
}

// readStream closes the connection after an error, since part of the reply has been sent.
func (q *outputQueue) readStream(c chunk, into []byte) error {
	stream, _ := c.loan.(resp.Stream)
	_, err := io.ReadFull(stream, into)
	if err != nil {
		q.conn.group.Log.Error("closing a client whose reply cannot be read back", "client", q.conn.client.ID, "reason", err)
		q.conn.Kill()
	}
	return err
}

// take appends the next chunks to write, all plain or none, and few enough for a slow reader's progress to show. Only the last is streamed.
// With nothing left, or once a write has failed, the writer ends.
func (q *outputQueue) take(taken []chunk, failure error) []chunk {
	// Each connection has its own copy of what it encrypts, and very many may be sent a message at once.
	const mostBytes, mostPlain, mostSharedPlain, mostStreamed = 1 << 20, 128 << 10, 16 << 10, 64 << 10
	q.mu.Lock()
	defer q.mu.Unlock()
	if failure != nil {
		q.release(q.chunks...)
		q.broken, q.chunks = true, nil
	}
	if len(q.chunks) == 0 {
		q.chunks, q.progressAt = nil, time.Time{}
		q.encrypts.Store(false)
		q.active.Store(false)
		return nil
	}
	q.progressAt = time.Now()
	plain, room := q.chunks[0].plain, mostBytes
	if plain && q.shared.Load() > 0 {
		room = mostSharedPlain
	} else if plain {
		room = mostPlain
	}
	for room > 0 && len(q.chunks) > 0 && q.chunks[0].plain == plain {
		next := q.chunks[0]
		if next.streamed > 0 {
			room = min(room, next.streamed, mostStreamed)
		}
		if next.size() > room {
			next = q.chunks[0].cut(room)
		} else {
			q.chunks[0], q.chunks = chunk{}, q.chunks[1:]
		}
		taken, room = append(taken, next), room-next.size()
	}
	return taken
}
