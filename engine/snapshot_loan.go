package engine

import (
	"io"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A loan is a long string or a filter's bits, which a snapshot reads where they lie, a page at a time.
// Of a small write to a page that is still to come it notes the old bytes; before a large one, or
// after many, it copies the page. So a command pays for what it writes, and not for the value's size.
type loan struct {
	engine  *Engine
	backlog *backlog
	block   packed.Ref

	// Under the engine's lock.
	data  []byte // nil once it is returned
	pages []loanedPage
	next  int // no page before it is needed from data
}

type loanedPage struct {
	kept piece
	undo []oldByte
}

type oldByte struct {
	at    uint16
	value byte
}

const (
	loanPage = 1 << 16
	// mostUndone keeps a page's notes to a thirty-second of its size.
	mostUndone = loanPage / 32 / 4
)

// borrow adds data, which lies in a block of the arena, as it is now.
func (o *output) borrow(e *Engine, block packed.Ref, data []byte) {
	if len(data) < loanPage {
		o.buf = append(o.buf, data...)
		return
	}
	l := &loan{engine: e, backlog: o.backlog, block: block, data: data, pages: make([]loanedPage, (len(data)+loanPage-1)/loanPage)}
	e.arena.Lend(block, l)
	o.add(l.writeTo)
}

// WillWrite implements packed.Borrower.
func (l *loan) WillWrite(part []byte) {
	start := int(unsafex.Address(part) - unsafex.Address(l.data))
	for from, end := max(start, l.next*loanPage), min(start+len(part), len(l.data)); from < end; {
		i := from / loanPage
		page, to := &l.pages[i], min(end, (i+1)*loanPage)
		if page.kept == nil && len(page.undo)+to-from <= mostUndone {
			for at := from; at < to; at++ {
				page.undo = append(page.undo, oldByte{uint16(at % loanPage), l.data[at]})
			}
		} else {
			l.keep(i)
		}
		from = to
	}
}

// Inherit implements packed.Borrower. As garbage, the block gives way to writes that need its room.
func (l *loan) Inherit() { l.engine.objects.discard(l) }

func (l *loan) release(int) (done bool) {
	if l.next < len(l.pages) {
		l.keep(l.next)
		l.advance()
	}
	return l.data == nil
}

func (l *loan) keep(i int) {
	if page := &l.pages[i]; page.kept == nil {
		page.kept = l.backlog.keep(l.appendPage(nil, i))
	}
}

// appendPage undoes the writes to a page in a copy of it. dst must be empty.
func (l *loan) appendPage(dst []byte, i int) []byte {
	dst = append(dst, l.data[i*loanPage:min((i+1)*loanPage, len(l.data))]...)
	for _, old := range slices.Backward(l.pages[i].undo) {
		dst[old.at] = old.value
	}
	l.pages[i].undo = nil
	return dst
}

func (l *loan) advance() {
	if l.next++; l.next == len(l.pages) {
		l.engine.arena.Return(l.block, l)
		l.data = nil
	}
}

// writeTo is a piece.
func (l *loan) writeTo(to io.Writer, err error) error {
	for i := range l.pages {
		buf := l.backlog.scratch[:0]
		l.engine.lock()
		kept := l.pages[i].kept
		if l.pages[i].kept = nil; kept == nil && err == nil {
			buf = l.appendPage(buf, i)
		}
		if i == l.next {
			l.advance()
		}
		l.engine.unlock()
		if l.backlog.scratch = buf; kept != nil {
			err = kept(to, err)
		} else {
			err = writeUnless(err, to, buf)
		}
	}
	return err
}
