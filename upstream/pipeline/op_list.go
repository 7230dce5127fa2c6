package pipeline

import (
	"slices"
	"sync"
)

// shortOps is about how many ops a pipeline keeps room for while it is empty.
const shortOps = 32

var longOps sync.Pool

// An opList borrows from a pool while it is long, so that a client which once sent much holds little.
type opList struct {
	ops []Op
	// short is set aside while ops is borrowed.
	short []Op
}

func (l *opList) add() *Op {
	if n := len(l.ops); n == cap(l.ops) && n >= shortOps {
		l.grow()
	}
	l.ops = append(l.ops, Op{})
	return &l.ops[len(l.ops)-1]
}

func (l *opList) grow() {
	full := l.ops
	if pooled, ok := longOps.Get().(*[]Op); ok && cap(*pooled) > len(full) {
		l.ops = append(*pooled, full...)
	} else {
		l.ops = slices.Grow(full, len(full))
	}
	if l.short == nil {
		l.short = full
	}
}

func (l *opList) reset() {
	if l.short != nil {
		clear(l.ops)
		long := l.ops[:0]
		longOps.Put(&long)
		l.ops, l.short = l.short, nil
	}
	clear(l.ops)
	l.ops = l.ops[:0]
}
