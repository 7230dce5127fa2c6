package keyspace

import (
	"bytes"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// A replyPin is a zero-copy reply: a long string that connections send from the arena, after the engine's lock
// is released. It is copied on write, before a command changes or frees it, so a pin never
// keeps the arena's memory. If it is being sent just then, the command waits for that system call.
//
// That command cannot be refused, so the copy is charged from the start. Replies of the same bytes share one.
type replyPin struct {
	ks    *Keyspace
	block arena.Ref // 0 once it is unpinned; under the engine's lock

	mu      sync.Mutex
	data    []byte // in the block, or a copy; nil once the pin has ended
	replies int
	sending int // of those
	sent    sync.Cond
}

var replyPins = sync.Pool{New: func() any {
	p := new(replyPin)
	p.sent.L = &p.mu
	return p
}}

// endedPins wait here to be unpinned, so that a connection need not take the engine's lock again.
type endedPins struct {
	mu   sync.Mutex
	pins []*replyPin
}

// ReplyPart answers with a part of a string.
func (tx *Tx) ReplyPart(e hashtable.Entry, part []byte) {
	if p := tx.pin(e, part); p != nil {
		tx.Out.BulkSegment(part, p)
	} else {
		tx.Out.Bulk(part)
	}
}

// pin returns nil for a reply that will be read before it is sent, and a value that is about to go.
// One for whose copy there is no memory is left to the output's Guard, which can refuse the command.
func (tx *Tx) pin(from hashtable.Entry, part []byte) *replyPin {
	ks, call := tx.Keyspace, tx.Call
	if len(part) < arena.MinPinned || !tx.Out.WouldBorrow(len(part)) || tx.Nested || call.WantVersion ||
		!call.Spec.Is(command.ReadOnly) && call.Spec != command.GetEx {
		return nil
	}
	fits := func(more int) bool {
		return tx.Out.Size()+len(part) <= BatchOutput || int64(tx.Out.Size()+more) <= ks.Memory.Budget.Spare()
	}
	ks.releaseEndedPins()
	if p, ok := ks.Arena.LatestHolder(from.Ref()).(*replyPin); ok && fits(0) && p.join(part) {
		return p
	}
	if !fits(len(part)) {
		return nil
	}
	p, _ := replyPins.Get().(*replyPin)
	p.ks, p.block, p.data, p.replies = ks, from.Ref(), part, 1
	ks.Arena.Pin(p.block, p)
	ks.Memory.Budget.Charge(int64(len(part)))
	return p
}

// join adds a reply, if that is of the same bytes and the pin has not just ended.
func (p *replyPin) join(part []byte) (joined bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	joined = len(p.data) == len(part) && &p.data[0] == &part[0]
	if joined {
		p.replies++
	}
	return joined
}

func (ks *Keyspace) releaseEndedPins() {
	ended := &ks.endedPins
	ended.mu.Lock()
	defer ended.mu.Unlock()
	for _, p := range ended.pins {
		if p.block != 0 {
			ks.Arena.Unpin(p.block, p)
		}
		p.ks = nil
		replyPins.Put(p)
	}
	clear(ended.pins)
	ended.pins = ended.pins[:0]
}

// WillWrite implements arena.PinHolder.
func (p *replyPin) WillWrite([]byte) { p.copyOnWrite() }

// OnFree implements arena.PinHolder.
func (p *replyPin) OnFree() { p.copyOnWrite() }

func (p *replyPin) copyOnWrite() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.sending > 0 { // no reply can join meanwhile
		p.sent.Wait()
	}
	p.data = bytes.Clone(p.data)
	p.ks.Arena.Unpin(p.block, p)
	p.block = 0
}

// Hold implements resp.Loan.
func (p *replyPin) Hold([]byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sending++
	return p.data
}

// Release implements resp.Loan.
func (p *replyPin) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sending--
	p.sent.Signal()
}

// End implements resp.Loan.
func (p *replyPin) End() {
	if size, last := p.leave(); last {
		p.ks.Memory.Budget.Charge(-int64(size))
		ended := &p.ks.endedPins
		ended.mu.Lock()
		defer ended.mu.Unlock()
		ended.pins = append(ended.pins, p)
	}
}

func (p *replyPin) leave() (size int, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies--
	if p.replies == 0 {
		size, p.data = len(p.data), nil
	}
	return size, p.replies == 0
}
