package wire

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/coalesce"
)

const (
	// maxFlushBatch is the most output that one batch holds.
	maxFlushBatch = 128 << 10
	// A larger write costs more to copy than batching saves.
	maxPendingWrite = 16 << 10
	// A batch with fewer writes than this was not worth its goroutine.
	minBatchedWrites = 4
	// After such a batch, a number of writes go unbatched. It doubles between these bounds.
	minFlushBackoff, maxFlushBackoff = 16, 1024
)

// A flushBatcher coalesces flushes: it yields once, so that all runnable connections can join, and then
// writes for them in a row. An application is then woken once per batch and not per reply, and each
// wakeup costs the sender too. It never waits for a request to arrive.
type flushBatcher struct {
	backoff coalesce.Backoff
	// large is the connections that write for themselves, since their output has segments.
	large coalesce.YieldGroup

	mu   sync.Mutex
	open *flushBatch // nil while nothing waits
}

type flushBatch struct {
	bytes   []byte  // of all pending writes; never reallocated
	writers []*Conn // have a pending write
	pushed  []*Conn // are idle, and have push messages
}

var flushBatches = sync.Pool{New: func() any { return &flushBatch{bytes: make([]byte, 0, maxFlushBatch)} }}

// openLocked returns the batch to join, and schedules its flush if it is new.
func (f *flushBatcher) openLocked() *flushBatch {
	if f.open == nil {
		f.open, _ = flushBatches.Get().(*flushBatch)
		go f.flushAfterYield()
	}
	return f.open
}

func (f *flushBatcher) flushAfterYield() {
	runtime.Gosched()
	f.mu.Lock()
	batch := f.open
	f.open = nil
	f.mu.Unlock()
	if writes := len(batch.writers); writes > 0 {
		f.backoff.Note(writes >= minBatchedWrites, minFlushBackoff, maxFlushBackoff)
	}
	for _, c := range batch.writers {
		c.pendingWrite.flush(&c.outputQueue)
	}
	for _, c := range batch.pushed {
		c.flushPushes()
	}
	clear(batch.writers)
	clear(batch.pushed)
	batch.bytes, batch.writers, batch.pushed = batch.bytes[:0], batch.writers[:0], batch.pushed[:0]
	flushBatches.Put(batch)
}

// add copies a connection's output into the batch, or reports false if the connection should write it itself.
func (f *flushBatcher) add(c *Conn, output []byte) bool {
	if len(output) > maxPendingWrite || c.group.Stats.Connected.Load() < minBatchedWrites || f.backoff.Skip() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := f.openLocked()
	start := len(batch.bytes)
	if start+len(output) > maxFlushBatch {
		return false
	}
	batch.bytes, batch.writers = append(batch.bytes, output...), append(batch.writers, c)
	c.pendingWrite.set(c.Socket.fd, batch.bytes[start:])
	return true
}

// yieldBeforeLarge delays output that is too large to batch, so that other connections' requests run
// before the write has evicted their data from the processor's cache.
func (f *flushBatcher) yieldBeforeLarge(g *Group, bytes int) {
	const maxWaiting = 2 << 20
	if g.Stats.Connected.Load() >= minBatchedWrites && !g.Memory.IsTight() {
		f.large.Await(int64(bytes), maxWaiting)
	}
}

// A pendingWrite is a connection's output in a flushBatch. To keep order, the connection flushes it
// itself before any later output, and before it closes the socket.
type pendingWrite struct {
	unsent atomic.Bool
	mu     sync.Mutex
	fd     int
	bytes  []byte
}

func (w *pendingWrite) set(fd int, bytes []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fd, w.bytes = fd, bytes
	w.unsent.Store(true)
}

// flush returns once any pending write is in the socket or the output queue. Any goroutine may call it.
func (w *pendingWrite) flush(q *outputQueue) {
	if !w.unsent.Load() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unsent.Load() {
		if rest := q.offer(w.fd, w.bytes); len(rest) > 0 {
			q.conn.group.Memory.Reclaim(int64(len(rest)))
			q.add(chunk{bytes: rest}, maxFlushBatch)
		}
		w.bytes = nil
		w.unsent.Store(false)
	}
}
