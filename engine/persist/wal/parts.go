package wal

import (
	"bufio"
	"cmp"
	"hash/crc32"
	"io"
	"iter"
	"math"
)

// AppendPart is Append for the start of a batch that is too long to hold in memory: the records so
// far, and then more. It writes them at once. The next Append ends the batch, with records or
// without, and until then a restart would bring back none of it.
func (l *Log) AppendPart(batch Batch, more iter.Seq[[]byte]) Batch {
	size, sum := len(batch.Records()), crc32.Checksum(batch.Records(), castagnoli)
	for piece := range more {
		size, sum = size+len(piece), crc32.Update(sum, castagnoli, piece)
	}
	batch.setHeader(uint64(size)|partMark, sum)
	if l.Write(l.Appended()) == nil && l.writePart(batch, more, size) == nil {
		return batch[:frameHeaderSize]
	}
	for piece := range more { // the next Write tries again, and reports the failure
		batch = append(batch, piece...)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(batch)
	l.queue[len(l.queue)-1].isPart, l.partsEnd = true, unended
	return NewBatch()
}

// unended is Log.partsEnd while a batch in parts is under way.
const unended = math.MaxUint64

// writePart needs all earlier frames written.
func (l *Log) writePart(batch Batch, more iter.Seq[[]byte], size int) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	to := l.current
	w := bufio.NewWriterSize(io.NewOffsetWriter(to.file, to.written), 32<<10)
	_, _ = w.Write(batch) // Flush reports any failure
	for piece := range more {
		_, _ = w.Write(piece)
	}
	if err := cmp.Or(w.WriteByte(frameEnd), w.Flush()); err != nil {
		return err
	}
	to.written += int64(size + frameOverhead)
	l.size.Add(int64(size + frameOverhead))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count(size + frameOverhead)
	l.written.Store(l.appended.Load())
	l.partsEnd = unended
	return nil
}

// endParts needs mu.
func (l *Log) endParts(last Batch) Batch {
	l.enqueue(last)
	l.partsEnd = l.appended.Load()
	return NewBatch()
}

// HasLooseParts reports whether the end of the process would also lose records that are written
// already, since the end of their batch is not.
func (l *Log) HasLooseParts() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written.Load() < l.partsEnd
}
