package packed

// A Borrower reads a large block a piece at a time, and needs it as it was when it was lent.
type Borrower interface {
	// WillWrite comes before the owner writes to a part of the block.
	WillWrite(part []byte)
	// Inherit says that the owner has freed the block. It stays in use until it is returned.
	Inherit()
}

// LeastLent is the shortest value that may be lent. Its entry is wide, and its block never relocated.
const LeastLent = 1 << 16

type lending struct {
	to    Borrower
	freed bool
}

// Lend gives a block one borrower, until Return.
func (a *Arena) Lend(r Ref, to Borrower) {
	if a.lent == nil {
		a.lent = map[Ref]*lending{}
	}
	a.lent[r] = &lending{to: to}
}

// Return ends a loan.
func (a *Arena) Return(r Ref) {
	freed := a.lent[r].freed
	if delete(a.lent, r); freed {
		a.Free(r)
	}
}

// WillWrite must come before a write in place to a block that may be lent. Reshape and its kin call it.
func (a *Arena) WillWrite(r Ref, part []byte) {
	if len(a.lent) > 0 {
		a.warnBorrower(r, part)
	}
}

func (a *Arena) warnBorrower(r Ref, part []byte) {
	if l := a.lent[r]; l != nil {
		l.to.WillWrite(part)
	}
}

func (a *Arena) freeWhole(r Ref) {
	if l := a.lent[r]; l != nil {
		l.freed = true
		l.to.Inherit()
		return
	}
	number := r.page()
	a.used -= int64(len(a.memory[number]))
	a.blocks.free(a.memory[number])
	a.memory[number] = nil
	a.vacant = append(a.vacant, number)
}
