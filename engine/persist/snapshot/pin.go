package snapshot

import (
	"io"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

// A pin is copy-on-write for a long string, key or element, or a filter's bits, which a snapshot reads in place, a page at a time.
// Of a small write to a page that is still to come it notes the old bytes; before a large one, or
// after many, it copies the page. So a command pays for what it writes, and not for the value's size.
type pin struct {
	ks          *keyspace.Keyspace
	spillBuffer *spillBuffer
	block       arena.Ref

	// Under the keyspace's lock.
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
func (o *output) pin(ks *keyspace.Keyspace, block arena.Ref, data []byte) {
	if len(data) < pinPageSize {
		o.buf = append(o.buf, data...)
		return
	}
	p := &pin{ks: ks, spillBuffer: o.spillBuffer, block: block, data: data, pages: make([]pinnedPage, (len(data)+pinPageSize-1)/pinPageSize)}
	ks.Arena.Pin(block, p)
	o.add(p.writeTo)
}

// sinkFor returns a sink that adds texts which lie in one block. What it returns goes back in buf.
func (o *output) sinkFor(ks *keyspace.Keyspace, block arena.Ref) rdb.Sink {
	return func(dst, text []byte) []byte {
		o.buf = dst
		o.pin(ks, block, text)
		o.cut()
		return o.buf
	}
}

// sinkIfLong is sinkFor an entry, or nil if so many bytes of it are as well copied.
func (o *output) sinkIfLong(ks *keyspace.Keyspace, entry hashtable.Entry, bytes int) rdb.Sink {
	if bytes < pinPageSize {
		return nil
	}
	return o.sinkFor(ks, entry.Ref())
}

// WillWrite implements arena.PinHolder.
func (p *pin) WillWrite(part []byte) {
	start := arena.Offset(part, p.data)
	for from, end := max(start, p.next*pinPageSize), min(start+len(part), len(p.data)); from < end; {
		i := from / pinPageSize
		page, to := &p.pages[i], min(end, (i+1)*pinPageSize)
		if page.kept == nil && len(page.undo)+to-from <= mostUndone {
			for at := from; at < to; at++ {
				page.undo = append(page.undo, oldByte{uint16(at % pinPageSize), p.data[at]})
			}
		} else {
			p.keep(i)
		}
		from = to
	}
}

// OnFree implements arena.PinHolder. As garbage, the block gives way to writes that need its room.
func (p *pin) OnFree() { p.ks.Objects.Discard(p) }

// Release copies the next page, so that the block can be freed in steps.
func (p *pin) Release(int) (done bool) {
	if p.next < len(p.pages) {
		p.keep(p.next)
		p.advance()
	}
	return p.data == nil
}

func (p *pin) keep(i int) {
	page := &p.pages[i]
	if page.kept != nil {
		return
	}
	var buf []byte
	if (i+1)*pinPageSize <= len(p.data) { // an eviction can copy whole pages faster than they are collected
		buf = p.spillBuffer.newBuffer()
	}
	page.kept = p.spillBuffer.keep(p.appendPage(buf, i))
}

// appendPage undoes the writes to a page in a copy of it. dst must be empty.
func (p *pin) appendPage(dst []byte, i int) []byte {
	dst = append(dst, p.data[i*pinPageSize:min((i+1)*pinPageSize, len(p.data))]...)
	for _, old := range slices.Backward(p.pages[i].undo) {
		dst[old.at] = old.value
	}
	p.pages[i].undo = nil
	return dst
}

func (p *pin) advance() {
	p.next++
	if p.next == len(p.pages) {
		p.ks.Arena.Unpin(p.block, p)
		p.data = nil
	}
}

// writeTo is a piece.
func (p *pin) writeTo(to io.Writer, err error) error {
	for i := range p.pages {
		buf := p.spillBuffer.scratch[:0]
		p.ks.Lock()
		kept := p.pages[i].kept
		p.pages[i].kept = nil
		if kept == nil && err == nil {
			buf = p.appendPage(buf, i)
		}
		if i == p.next {
			p.advance()
		}
		p.ks.Unlock()
		p.spillBuffer.scratch = buf
		if kept != nil {
			err = kept(to, err)
		} else {
			err = writeUnless(err, to, buf)
		}
	}
	return err
}
