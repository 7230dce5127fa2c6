package wal

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// Position counts the bytes appended since the start of the process.
type Position = uint64

// Log takes batches in order and writes them in groups: whoever first needs one on disk writes all
// that have been appended, and those who needed the others find it done.
//
// Append, AppendPart, IsReserved, Reserve, Borrow and the switch within Compact are serialised by the caller.
// All else is safe for concurrent use. The locks are taken in the order syncing, writing, mu.
type Log struct {
	dir                       *Dir
	appended, written, synced atomic.Uint64
	// size is that of all the logs that a restart would read.
	size atomic.Int64

	groupCommit groupCommit
	reserve     reserve

	syncing sync.Mutex

	writing   sync.Mutex
	unwritten []queued // taken from the queue, and kept while their write fails

	mu      sync.Mutex
	current *segment
	// previous is the log before the current one, until its end is synced.
	previous *segment
	queue    []queued
	spares   []Batch
	// partsEnd is the end of the latest batch that was appended in parts.
	partsEnd Position
	syncDone chan struct{} // closed at the end of the Sync under way; nil without one

	writeFailure, syncFailure error
	// unsynced is the number of the last log whose sync failed.
	unsynced uint64
}

type queued struct {
	to    *segment
	batch Batch
	// isPart says that the batch goes on in the next frame, and has its header already.
	isPart bool
}

func (q queued) frame() []byte {
	if q.isPart {
		return append(q.batch, frameEnd)
	}
	return q.batch.frame()
}

// A batch larger than this is neither copied nor kept for reuse.
const bulkyBatch, mostSpares = 256 << 10, 4

// Append queues a batch that has records, and returns an empty one to use next.
func (l *Log) Append(batch Batch) Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.partsEnd == unended {
		return l.endParts(batch)
	}
	if last := len(l.queue) - 1; last >= 0 && l.queue[last].to == l.current && len(l.queue[last].batch)+len(batch) < bulkyBatch {
		l.queue[last].batch = l.queue[last].batch.join(batch)
		l.count(len(batch.Records()))
		return batch[:frameHeaderSize]
	}
	l.enqueue(batch)
	last := len(l.spares) - 1
	if last < 0 {
		return NewBatch()
	}
	batch, l.spares[last], l.spares = l.spares[last], nil, l.spares[:last]
	return batch
}

// join takes two that are not bulky together. Their room, with that for the end mark, stays fit for reuse.
func (b Batch) join(next Batch) Batch {
	if size := len(b) + len(next); size > cap(b) {
		b = append(make(Batch, 0, min(2*size, bulkyBatch)), b...)
	}
	return append(b, next.Records()...)
}

func (l *Log) enqueue(batch Batch) {
	l.queue = append(l.queue, queued{to: l.current, batch: batch})
	l.count(len(batch.Records()) + frameOverhead)
}

func (l *Log) count(bytes int) {
	l.current.appended += int64(bytes)
	l.appended.Add(uint64(bytes))
}

// Appended is the position after the last batch.
func (l *Log) Appended() Position { return l.appended.Load() }

// Written is the position up to which batches survive the end of the process.
func (l *Log) Written() Position { return l.written.Load() }

// Size is that of the logs that a restart would read.
func (l *Log) Size() int64 { return l.size.Load() }

// IsEmpty reports whether nothing has been written since the snapshot.
func (l *Log) IsEmpty() bool { return l.Size() <= fileHeaderSize }

// Write returns once all up to a position survives the end of the process.
// After a failure, the next call writes the same bytes to the same place.
func (l *Log) Write(through Position) error {
	if l.written.Load() >= through {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.written.Load() >= through {
		return nil
	}
	l.mu.Lock()
	l.unwritten, through = append(l.unwritten, l.queue...), l.appended.Load()
	l.queue = emptied(l.queue)
	l.mu.Unlock()

	err := l.writeAll()
	if err == nil {
		l.written.Store(through)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeFailure = err
	if err == nil {
		for _, q := range l.unwritten {
			if cap(q.batch) <= bulkyBatch && len(l.spares) < mostSpares {
				l.spares = append(l.spares, q.batch[:frameHeaderSize])
			}
		}
		l.unwritten = emptied(l.unwritten)
	}
	return err
}

func emptied(frames []queued) []queued {
	clear(frames)
	return frames[:0]
}

func (l *Log) writeAll() error {
	for i, q := range l.unwritten {
		frame := q.frame()
		if _, err := q.to.file.WriteAt(frame, q.to.written); err != nil {
			l.unwritten = l.unwritten[i:]
			return err
		}
		q.to.written += int64(len(frame))
		l.size.Add(int64(len(frame)))
	}
	return nil
}

// Failure is why nothing more should be appended, if anything is.
func (l *Log) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.writeFailure, l.syncFailure)
}

// Unwritten shows the records that the end of the process would lose.
func (l *Log) Unwritten(visit func(records []byte)) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, frames := range [...][]queued{l.unwritten, l.queue} {
		for _, q := range frames {
			visit(q.batch.Records())
		}
	}
}

// Close syncs what it can. Nothing else may be using the log.
func (l *Log) Close() error {
	err := l.Sync(l.Appended())
	if l.previous != nil {
		err = cmp.Or(err, l.previous.close())
	}
	return cmp.Or(err, l.current.close(), l.reserve.close())
}
