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
	l := new(replyPin)
	l.sent.L = &l.mu
	return l
}}

// endedPins wait here to be unpinned, so that a connection need not take the engine's lock again.
type endedPins struct {
	mu   sync.Mutex
	pins []*replyPin
}

// ReplyPart answers with a part of a string.
func (tx *Tx) ReplyPart(e hashtable.Entry, part []byte) {
	if l := tx.pin(e, part); l != nil {
		tx.Out.BulkSegment(part, l)
	} else {
		tx.Out.Bulk(part)
	}
}

// pin returns nil for a reply that will be read before it is sent, and a value that is about to go.
// One for whose copy there is no memory is left to WillGrow, which can refuse the command.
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
	if l, ok := ks.Arena.LatestHolder(from.Ref()).(*replyPin); ok && fits(0) && l.join(part) {
		return l
	}
	if !fits(len(part)) {
		return nil
	}
	l, _ := replyPins.Get().(*replyPin)
	l.ks, l.block, l.data, l.replies = ks, from.Ref(), part, 1
	ks.Arena.Pin(l.block, l)
	ks.Memory.Budget.Charge(int64(len(part)))
	return l
}

// join adds a reply, if that is of the same bytes and the pin has not just ended.
func (l *replyPin) join(part []byte) (joined bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	joined = len(l.data) == len(part) && &l.data[0] == &part[0]
	if joined {
		l.replies++
	}
	return joined
}

func (ks *Keyspace) releaseEndedPins() {
	ended := &ks.endedPins
	ended.mu.Lock()
	defer ended.mu.Unlock()
	for _, l := range ended.pins {
		if l.block != 0 {
			ks.Arena.Unpin(l.block, l)
		}
		l.ks = nil
		replyPins.Put(l)
	}
	clear(ended.pins)
	ended.pins = ended.pins[:0]
}

// WillWrite implements arena.PinHolder.
func (l *replyPin) WillWrite([]byte) { l.copyOnWrite() }

// OnFree implements arena.PinHolder.
func (l *replyPin) OnFree() { l.copyOnWrite() }

func (l *replyPin) copyOnWrite() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.sending > 0 { // no reply can join meanwhile
		l.sent.Wait()
	}
	l.data = bytes.Clone(l.data)
	l.ks.Arena.Unpin(l.block, l)
	l.block = 0
}

// Hold implements resp.Loan.
func (l *replyPin) Hold([]byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending++
	return l.data
}

// Release implements resp.Loan.
func (l *replyPin) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending--
	l.sent.Signal()
}

// End implements resp.Loan.
func (l *replyPin) End() {
	if size, last := l.leave(); last {
		l.ks.Memory.Budget.Charge(-int64(size))
		ended := &l.ks.endedPins
		ended.mu.Lock()
		defer ended.mu.Unlock()
		ended.pins = append(ended.pins, l)
	}
}

func (l *replyPin) leave() (size int, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replies--
	if l.replies == 0 {
		size, l.data = len(l.data), nil
	}
	return size, l.replies == 0
}
