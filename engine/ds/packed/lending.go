package packed

import (
	"slices"
	"sync"
)

// A Borrower reads a large block later, and needs it as it was when it was lent.
// In either method it may return the block.
type Borrower interface {
	// WillWrite comes before the owner writes to a part of the block.
	WillWrite(part []byte)
	// Inherit says that the owner has freed the block. It stays in use until all have returned it.
	Inherit()
}

// LeastLent is the shortest value that may be lent. Its block has memory to itself, and is never relocated.
const LeastLent = MaxSlot

type lending struct {
	to    []Borrower
	freed bool
}

var lendings = sync.Pool{New: func() any { return new(lending) }}

// Lend gives a block another borrower, until Return.
func (a *Arena) Lend(r Ref, to Borrower) {
	l := a.lent[r]
	if l == nil {
		l, _ = lendings.Get().(*lending)
		a.lent[r] = l
	}
	l.to = append(l.to, to)
}

// LatestBorrower is nil for a block that is not lent.
func (a *Arena) LatestBorrower(r Ref) Borrower {
	if l := a.lent[r]; l != nil {
		return l.to[len(l.to)-1]
	}
	return nil
}

// Return ends a loan.
func (a *Arena) Return(r Ref, by Borrower) {
	l := a.lent[r]
	for i, to := range slices.Backward(l.to) { // as they are warned
		if to == by {
			l.to = slices.Delete(l.to, i, i+1)
			break
		}
	}
	if len(l.to) > 0 {
		return
	}
	if delete(a.lent, r); l.freed {
		a.Free(r)
	}
	l.freed = false
	lendings.Put(l)
}

// WillWrite must come before a write in place to a block that may be lent. Reshape and its kin call it.
func (a *Arena) WillWrite(r Ref, part []byte) {
	if len(a.lent) > 0 {
		a.warnBorrowers(r, part)
	}
}

func (a *Arena) warnBorrowers(r Ref, part []byte) {
	if a.pages[r.page()].class != wholeClass || len(part) == 0 {
		return
	}
	if l := a.lent[r]; l != nil {
		for _, to := range slices.Backward(l.to) { // so that one who leaves moves none that is still to come
			to.WillWrite(part)
		}
	}
}

func (a *Arena) freeWhole(r Ref) {
	if l := a.lent[r]; l != nil {
		l.freed = true
		for _, to := range slices.Backward(l.to) {
			to.Inherit()
		}
		return
	}
	number := r.page()
	a.used -= int64(len(a.memory[number]))
	a.blocks.free(a.memory[number])
	a.memory[number] = nil
	a.vacant = append(a.vacant, number)
}
