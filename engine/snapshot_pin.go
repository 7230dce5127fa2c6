package engine

import (
	"io"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A snapshotPin is copy-on-write for a long string or a filter's bits, which a snapshot reads in place, a page at a time.
// Of a small write to a page that is still to come it notes the old bytes; before a large one, or
// after many, it copies the page. So a command pays for what it writes, and not for the value's size.
type snapshotPin struct {
	engine      *Engine
	spillBuffer *spillBuffer
	block       arena.Ref

	// Under the engine's lock.
	data  []byte // nil once it is unpinned
	pages []pinnedPage
	next  int // no page before it is needed from data
}

type pinnedPage struct {
	kept piece
	undo []oldByte
}

type oldByte struct {
	at    uint16
	value byte
}

const (
	pinPageSize = 1 << 16
	// mostUndone keeps a page's notes to a thirty-second of its size.
	mostUndone = pinPageSize / 32 / 4
)

// pin adds data, which lies in a block of the arena, as it is now.
func (o *output) pin(e *Engine, block arena.Ref, data []byte) {
	if len(data) < pinPageSize {
		o.buf = append(o.buf, data...)
		return
	}
	l := &snapshotPin{engine: e, spillBuffer: o.spillBuffer, block: block, data: data, pages: make([]pinnedPage, (len(data)+pinPageSize-1)/pinPageSize)}
	e.ks.Arena.Pin(block, l)
	o.add(l.writeTo)
}

// WillWrite implements arena.PinHolder.
func (l *snapshotPin) WillWrite(part []byte) {
	start := int(unsafex.Address(part) - unsafex.Address(l.data))
	for from, end := max(start, l.next*pinPageSize), min(start+len(part), len(l.data)); from < end; {
		i := from / pinPageSize
		page, to := &l.pages[i], min(end, (i+1)*pinPageSize)
		if page.kept == nil && len(page.undo)+to-from <= mostUndone {
			for at := from; at < to; at++ {
				page.undo = append(page.undo, oldByte{uint16(at % pinPageSize), l.data[at]})
			}
		} else {
			l.keep(i)
		}
		from = to
	}
}

// OnFree implements arena.PinHolder. As garbage, the block gives way to writes that need its room.
func (l *snapshotPin) OnFree() { l.engine.ks.Objects.Discard(l) }

func (l *snapshotPin) Release(int) (done bool) {
	if l.next < len(l.pages) {
		l.keep(l.next)
		l.advance()
	}
	return l.data == nil
}

func (l *snapshotPin) keep(i int) {
	if page := &l.pages[i]; page.kept == nil {
		page.kept = l.spillBuffer.keep(l.appendPage(nil, i))
	}
}

// appendPage undoes the writes to a page in a copy of it. dst must be empty.
func (l *snapshotPin) appendPage(dst []byte, i int) []byte {
	dst = append(dst, l.data[i*pinPageSize:min((i+1)*pinPageSize, len(l.data))]...)
	for _, old := range slices.Backward(l.pages[i].undo) {
		dst[old.at] = old.value
	}
	l.pages[i].undo = nil
	return dst
}

func (l *snapshotPin) advance() {
	if l.next++; l.next == len(l.pages) {
		l.engine.ks.Arena.Unpin(l.block, l)
		l.data = nil
	}
}

// writeTo is a piece.
func (l *snapshotPin) writeTo(to io.Writer, err error) error {
	for i := range l.pages {
		buf := l.spillBuffer.scratch[:0]
		l.engine.lock()
		kept := l.pages[i].kept
		if l.pages[i].kept = nil; kept == nil && err == nil {
			buf = l.appendPage(buf, i)
		}
		if i == l.next {
			l.advance()
		}
		l.engine.unlock()
		if l.spillBuffer.scratch = buf; kept != nil {
			err = kept(to, err)
		} else {
			err = writeUnless(err, to, buf)
		}
	}
	return err
}
