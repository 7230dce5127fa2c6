package engine

import (
	"bytes"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// A replyLoan is a long string that connections send from where it lies, after the engine's lock
// is given up. A command that is about to change or free it first has it copied, so a loan never
// keeps the arena's memory. If it is being sent just then, the command waits for that system call.
//
// That command cannot be refused, so the copy is charged from the start. Replies of the same bytes share one.
type replyLoan struct {
	engine *Engine
	block  packed.Ref // 0 once it is returned; under the engine's lock

	mu      sync.Mutex
	data    []byte // in the block, or a copy; nil once the loan has ended
	replies int
	sending int // of those
	sent    sync.Cond
}

var replyLoans = sync.Pool{New: func() any {
	l := new(replyLoan)
	l.sent.L = &l.mu
	return l
}}

// endedLoans wait here to be returned, so that a connection need not take the engine's lock again.
type endedLoans struct {
	mu    sync.Mutex
	loans []*replyLoan
}

// replyPart answers with a part of a string.
func (c *session) replyPart(e packed.Entry, part []byte) {
	if l := c.borrow(e, part); l != nil {
		c.out.BulkSegment(part, l)
	} else {
		c.out.Bulk(part)
	}
}

// borrow returns nil for a reply that will be read before it is sent, and a value that is about to go.
// One for whose copy there is no memory is left to WillGrow, which can refuse the command.
func (c *session) borrow(from packed.Entry, part []byte) *replyLoan {
	e, call := c.engine, c.call
	if len(part) < packed.LeastLent || !c.out.WouldBorrow(len(part)) || c.nested || call.WantStamp ||
		!call.Spec.Is(command.ReadOnly) && call.Spec != command.GetEx {
		return nil
	}
	fits := func(more int) bool {
		return c.out.Size()+len(part) <= batchOutput || int64(c.out.Size()+more) <= e.memory.budget.Spare()
	}
	e.returnEndedLoans()
	if l, ok := e.arena.LatestBorrower(from.Ref()).(*replyLoan); ok && fits(0) && l.join(part) {
		return l
	}
	if !fits(len(part)) {
		return nil
	}
	l, _ := replyLoans.Get().(*replyLoan)
	l.engine, l.block, l.data, l.replies = e, from.Ref(), part, 1
	e.arena.Lend(l.block, l)
	e.memory.budget.Charge(int64(len(part)))
	return l
}

// join adds a reply, if that is of the same bytes and the loan has not just ended.
func (l *replyLoan) join(part []byte) (joined bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if joined = len(l.data) == len(part) && &l.data[0] == &part[0]; joined {
		l.replies++
	}
	return joined
}

func (e *Engine) returnEndedLoans() {
	ended := &e.endedLoans
	ended.mu.Lock()
	defer ended.mu.Unlock()
	for _, l := range ended.loans {
		if l.block != 0 {
			e.arena.Return(l.block, l)
		}
		l.engine = nil
		replyLoans.Put(l)
	}
	clear(ended.loans)
	ended.loans = ended.loans[:0]
}

// WillWrite implements packed.Borrower.
func (l *replyLoan) WillWrite([]byte) { l.recall() }

// Inherit implements packed.Borrower.
func (l *replyLoan) Inherit() { l.recall() }

func (l *replyLoan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.sending > 0 { // no reply can join meanwhile
		l.sent.Wait()
	}
	l.data = bytes.Clone(l.data)
	l.engine.arena.Return(l.block, l)
	l.block = 0
}

// Hold implements resp.Loan.
func (l *replyLoan) Hold([]byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending++
	return l.data
}

// Release implements resp.Loan.
func (l *replyLoan) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending--
	l.sent.Signal()
}

// End implements resp.Loan.
func (l *replyLoan) End() {
	if size, last := l.leave(); last {
		l.engine.memory.budget.Charge(-int64(size))
		ended := &l.engine.endedLoans
		ended.mu.Lock()
		defer ended.mu.Unlock()
		ended.loans = append(ended.loans, l)
	}
}

func (l *replyLoan) leave() (size int, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replies--; l.replies == 0 {
		size, l.data = len(l.data), nil
	}
	return size, l.replies == 0
}
