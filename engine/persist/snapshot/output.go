package snapshot

import (
	"context"
	"io"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

const outputPiece = 64 << 10

// An output is bytes in pieces, so that none is ever copied to make room for more.
type output struct {
	spillBuffer *spillBuffer
	full        []piece
	buf         []byte
}

// A piece writes itself, without the keyspace's lock, and lets go of what it holds. It is called once.
// It writes nothing after an error, its own or an earlier one, and returns that.
type piece func(to io.Writer, err error) error

func writeUnless(err error, to io.Writer, data []byte) error {
	if err == nil && len(data) > 0 {
		_, err = to.Write(data)
	}
	return err
}

// cut starts a new piece if the last is long enough, and reports whether it did.
func (o *output) cut() bool {
	if len(o.buf) < outputPiece {
		return false
	}
	o.endPiece()
	o.buf = o.spillBuffer.newBuffer()
	return true
}

func (o *output) endPiece() {
	if len(o.buf) > 0 {
		o.full, o.buf = append(o.full, o.spillBuffer.keep(o.buf)), nil
	}
}

func (o *output) add(pieces ...piece) {
	o.endPiece()
	o.full = append(o.full, pieces...)
}

// appendName is an rdb.Sink for texts that never change.
func (o *output) appendName(dst, name []byte) []byte {
	o.buf = dst
	if len(name) < outputPiece {
		o.buf = append(o.buf, name...)
		o.cut()
		return o.buf
	}
	o.add(func(to io.Writer, err error) error { return writeUnless(err, to, name) })
	return o.buf
}

// writeLater is rdb.StreamWriter's Later.
func (o *output) writeLater(dst []byte, write func([]byte, rdb.Sink) []byte) []byte {
	o.buf = dst
	o.add(func(to io.Writer, err error) error {
		if err != nil {
			return err
		}
		rest := write(nil, func(buf, text []byte) []byte {
			if buf = append(buf, text...); len(buf) >= outputPiece {
				err, buf = writeUnless(err, to, buf), buf[:0]
			}
			return buf
		})
		return writeUnless(err, to, rest)
	})
	return o.buf
}

func (o *output) isEmpty() bool { return len(o.buf)+len(o.full) == 0 }

func (o *output) moveTo(to *output) {
	if len(o.buf) > outputPiece {
		o.endPiece()
	}
	if len(o.full) > 0 {
		to.add(o.full...)
		o.full = nil
	}
	to.buf, o.buf = append(to.buf, o.buf...), o.buf[:0]
}

// drain empties the output, as a piece does.
func (o *output) drain(to io.Writer, err error) error {
	for i, p := range o.full {
		err, o.full[i] = p(to, err), nil
	}
	err = writeUnless(err, to, o.buf)
	o.full, o.buf = nil, o.buf[:0]
	return err
}

// A pacedWriter sleeps briefly during a long run of writes. With one processor, the runtime would otherwise
// take 10 ms to look for clients' requests.
type pacedWriter struct {
	ctx       context.Context
	to        io.Writer
	lastPause time.Time
}

func (w *pacedWriter) Write(data []byte) (int, error) {
	const longestRun = 2 * time.Millisecond
	if time.Since(w.lastPause) > longestRun {
		w.pause()
	}
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(data)
}

func (w *pacedWriter) pause() {
	time.Sleep(keyspace.MaintenanceSlice)
	w.lastPause = time.Now()
}
