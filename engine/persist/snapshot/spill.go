package snapshot

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

// spillAllowance is the memory in which what is saved may wait. One eviction can fill it before
// the heap is measured again, so it must fit in the reserve.
func spillAllowance(budget *memory.Budget) int64 {
	return min(memory.Usable(budget.Limit())/32, budget.Reserve()/3)
}

// A spillBuffer holds the bytes that a snapshot has saved and not yet written. A flush could otherwise
// need the data's size again. Past half its allowance of memory, a goroutine spills them to a file.
// Only if that falls behind by the other half does a command have to, since the memory limit comes first.
type spillBuffer struct {
	allowance int64
	held      atomic.Int64

	toSpill chan *heldBytes
	closing chan struct{}
	// unused has buffers to use again. Beside a large heap, the collector would fall behind so much garbage.
	unused  chan []byte
	spiller sync.WaitGroup

	create func() (*os.File, error) // once
	size   atomic.Int64

	scratch []byte // for the goroutine that writes the snapshot
}

type heldBytes struct {
	mu      sync.Mutex
	bytes   []byte // nil once they are spilled or written
	spilled *io.SectionReader
	err     error // they were lost
}

func newSpillBuffer(dir string, allowance int64) *spillBuffer {
	const longestQueue, mostUnused = 1024, 8
	b := &spillBuffer{allowance: allowance, toSpill: make(chan *heldBytes, longestQueue), closing: make(chan struct{}), unused: make(chan []byte, mostUnused)}
	b.create = sync.OnceValues(func() (*os.File, error) { return createNameless(dir) })
	b.spiller.Go(func() {
		for {
			select {
			case h := <-b.toSpill:
				b.spill(h)
			case <-b.closing:
				return
			}
		}
	})
	return b
}

const bufferSize = outputPiece + outputPiece/8

func (b *spillBuffer) newBuffer() []byte {
	select {
	case buf := <-b.unused:
		return buf
	default:
		return make([]byte, 0, bufferSize)
	}
}

func (b *spillBuffer) release(h *heldBytes) {
	b.held.Add(-int64(len(h.bytes)))
	if cap(h.bytes) == bufferSize {
		select {
		case b.unused <- h.bytes[:0]:
		default:
		}
	}
	h.bytes = nil
}

// keep takes data over.
func (b *spillBuffer) keep(data []byte) piece {
	h := &heldBytes{bytes: data}
	if held := b.held.Add(int64(len(data))); held > b.allowance {
		b.spill(h)
	} else if held > b.allowance/2 {
		select {
		case b.toSpill <- h:
		default:
		}
	}
	return func(to io.Writer, err error) error { return b.write(h, to, err) }
}

func (b *spillBuffer) spill(h *heldBytes) {
	h.mu.Lock()
	defer h.mu.Unlock()
	size := int64(len(h.bytes))
	if size == 0 {
		return
	}
	offset := b.size.Add(size) - size
	file, err := b.create()
	if err == nil {
		_, err = file.WriteAt(h.bytes, offset)
	}
	h.spilled, h.err = io.NewSectionReader(file, offset, size), err
	b.release(h)
}

func (b *spillBuffer) write(h *heldBytes, to io.Writer, err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err = cmp.Or(err, h.err)
	if err == nil && h.spilled != nil {
		b.scratch = slices.Grow(b.scratch[:0], bufferSize)
		_, err = io.CopyBuffer(to, h.spilled, b.scratch[:bufferSize])
	}
	err = writeUnless(err, to, h.bytes)
	b.release(h)
	return err
}

func (b *spillBuffer) close(hurry func() bool) {
	close(b.closing)
	b.spiller.Wait()
	if b.size.Load() > 0 {
		if file, err := b.create(); err == nil {
			wal.Free(file, hurry)
		}
	}
}

// createNameless returns a file that is gone once it is closed.
func createNameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "tiercel-scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}
