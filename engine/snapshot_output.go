package engine

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"sync/atomic"
)

const outputPiece = 64 << 10

// An output is bytes in pieces, so that none is ever copied to make room for more.
type output struct {
	backlog *backlog
	full    []piece
	buf     []byte
}

// A piece lies in memory, or else in the backlog's file.
type piece struct {
	bytes  []byte
	parked *io.SectionReader
}

// cut starts a new piece if the last is long enough, and reports whether it did.
func (o *output) cut() bool {
	if len(o.buf) < outputPiece {
		return false
	}
	o.endPiece()
	o.buf = make([]byte, 0, outputPiece+outputPiece/8)
	return true
}

func (o *output) endPiece() {
	if len(o.buf) > 0 {
		o.full, o.buf = append(o.full, o.backlog.keep(o.buf, false)), nil
	}
}

// write adds bytes that may be too many to hold in memory twice.
func (o *output) write(data []byte) {
	if len(data) < outputPiece {
		o.buf = append(o.buf, data...)
		return
	}
	o.endPiece()
	o.full = append(o.full, o.backlog.keep(data, true))
}

func (o *output) isEmpty() bool { return len(o.buf)+len(o.full) == 0 }

func (o *output) moveTo(to *output) {
	if len(o.buf) > outputPiece {
		o.endPiece()
	}
	if len(o.full) > 0 {
		to.endPiece()
		to.full, o.full = append(to.full, o.full...), nil
	}
	to.buf, o.buf = append(to.buf, o.buf...), o.buf[:0]
}

// drain empties the output. It writes nothing after an error, its own or an earlier one, and returns that.
func (o *output) drain(to io.Writer, err error) error {
	for _, p := range o.full {
		switch o.backlog.held.Add(-int64(len(p.bytes))); {
		case err != nil:
		case p.parked != nil:
			_, err = io.Copy(to, p.parked)
		default:
			_, err = to.Write(p.bytes)
		}
	}
	if err == nil && len(o.buf) > 0 {
		_, err = to.Write(o.buf)
	}
	o.full, o.buf = nil, o.buf[:0]
	return err
}

// A backlog holds the pieces that a snapshot has saved and not yet written: in memory up to an allowance,
// and then in a file. A flush or one large value could otherwise need the data's size again.
type backlog struct {
	allowance int64
	held      atomic.Int64

	// Under the engine's lock.
	dir  string
	file *os.File
	size int64
	err  error // pieces were lost
}

// keep makes a piece of data, which it copies if that is only borrowed.
func (b *backlog) keep(data []byte, borrowed bool) piece {
	size := int64(len(data))
	if b.held.Load()+size <= b.allowance {
		if b.held.Add(size); borrowed {
			data = bytes.Clone(data)
		}
		return piece{bytes: data}
	}
	if b.file == nil && b.err == nil {
		b.file, b.err = createNameless(b.dir)
	}
	if b.err == nil {
		_, b.err = b.file.WriteAt(data, b.size)
	}
	if b.err != nil {
		return piece{}
	}
	b.size += size
	return piece{parked: io.NewSectionReader(b.file, b.size-size, size)}
}

func (b *backlog) close() {
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed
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
