package engine

import (
	"cmp"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// backlogShare is the part of the memory in which what is saved may wait.
const backlogShare = 32

// A backlog holds the bytes that a snapshot has saved and not yet written. A flush could otherwise
// need the data's size again. Past half its allowance of memory, a goroutine parks them in a file.
// Only if that falls behind by the other half does a command have to, since the memory limit comes first.
type backlog struct {
	allowance int64
	held      atomic.Int64

	toPark  chan *heldBytes
	closing chan struct{}
	parker  sync.WaitGroup

	create func() (*os.File, error) // once
	size   atomic.Int64

	scratch []byte // for the goroutine that writes the snapshot
}

type heldBytes struct {
	mu     sync.Mutex
	bytes  []byte // nil once they are parked or written
	parked *io.SectionReader
	err    error // they were lost
}

func newBacklog(dir string, allowance int64) *backlog {
	const longestQueue = 1024
	b := &backlog{allowance: allowance, toPark: make(chan *heldBytes, longestQueue), closing: make(chan struct{})}
	b.create = sync.OnceValues(func() (*os.File, error) { return createNameless(dir) })
	b.parker.Go(func() {
		for {
			select {
			case h := <-b.toPark:
				b.park(h)
			case <-b.closing:
				return
			}
		}
	})
	return b
}

// keep takes data over.
func (b *backlog) keep(data []byte) piece {
	h := &heldBytes{bytes: data}
	if held := b.held.Add(int64(len(data))); held > b.allowance {
		b.park(h)
	} else if held > b.allowance/2 {
		select {
		case b.toPark <- h:
		default:
		}
	}
	return func(to io.Writer, err error) error { return b.write(h, to, err) }
}

func (b *backlog) park(h *heldBytes) {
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
	h.bytes, h.parked, h.err = nil, io.NewSectionReader(file, offset, size), err
	b.held.Add(-size)
}

func (b *backlog) write(h *heldBytes, to io.Writer, err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err = cmp.Or(err, h.err); err == nil && h.parked != nil {
		_, err = io.Copy(to, h.parked)
	}
	err = writeUnless(err, to, h.bytes)
	b.held.Add(-int64(len(h.bytes)))
	h.bytes = nil
	return err
}

func (b *backlog) close(hurry func() bool) {
	close(b.closing)
	if b.parker.Wait(); b.size.Load() > 0 {
		if file, err := b.create(); err == nil {
			wal.Free(file, hurry)
		}
	}
}

func (e *Engine) scratchDir() string {
	if e.disk != nil {
		return e.disk.dir.Path("")
	}
	return os.TempDir()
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
