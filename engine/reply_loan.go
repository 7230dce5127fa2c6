package engine

import (
	"bytes"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// A replyLoan is a long string that a connection sends from where it lies, after the engine's lock
// is given up. A command that is about to change or free it first has it copied, so a loan never
// keeps the arena's memory. If it is being sent just then, the command waits for that one system call.
type replyLoan struct {
	engine *Engine
	block  packed.Ref // 0 once it is returned; under the engine's lock

	mu     sync.Mutex
	data   []byte // nil once the loan has ended
	copied bool
}

var replyLoans = sync.Pool{New: func() any { return new(replyLoan) }}

// endedLoans wait here to be returned, so that a connection need not take the engine's lock again.
type endedLoans struct {
	mu    sync.Mutex
	loans []*replyLoan
}

// replyPart answers with a part of a string.
func (c *session) replyPart(e packed.Entry, part []byte) {
	if len(part) >= packed.LeastLent && c.mayLend(len(part)) {
		c.out.InsertBulk(part, c.engine.lend(e.Ref(), part))
	} else {
		c.out.Bulk(part)
	}
}

// mayLend leaves out a reply that will be read before it is sent, and a value that is about to go.
// One for whose copy there might be no memory is left to WillGrow, which can refuse the command.
func (c *session) mayLend(bytes int) bool {
	call := c.call
	return c.out.WouldBorrow(bytes) && !c.nested && !call.WantStamp && (call.Spec.Is(command.ReadOnly) || call.Spec == command.GetEx) &&
		(c.out.Size()+bytes <= batchOutput || int64(c.out.Size()+bytes) <= c.engine.memory.budget.Spare())
}

func (e *Engine) lend(block packed.Ref, data []byte) *replyLoan {
	e.returnEndedLoans()
	l, _ := replyLoans.Get().(*replyLoan)
	l.engine, l.block, l.data = e, block, data
	e.arena.Lend(block, l)
	return l
}

func (e *Engine) returnEndedLoans() {
	ended := &e.endedLoans
	ended.mu.Lock()
	defer ended.mu.Unlock()
	for _, l := range ended.loans {
		if l.block != 0 {
			e.arena.Return(l.block, l)
		}
		*l = replyLoan{}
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
	if l.data != nil {
		l.engine.memory.budget.Charge(int64(len(l.data)))
		l.data, l.copied = bytes.Clone(l.data), true
	}
	l.engine.arena.Return(l.block, l)
	l.block = 0
}

// Hold implements resp.Loan.
func (l *replyLoan) Hold([]byte) []byte {
	l.mu.Lock()
	return l.data
}

// Release implements resp.Loan.
func (l *replyLoan) Release() { l.mu.Unlock() }

// End implements resp.Loan.
func (l *replyLoan) End() {
	l.mu.Lock()
	if l.copied {
		l.engine.memory.budget.Charge(-int64(len(l.data)))
	}
	l.data = nil
	l.mu.Unlock()

	ended := &l.engine.endedLoans
	ended.mu.Lock()
	defer ended.mu.Unlock()
	ended.loans = append(ended.loans, l)
}
