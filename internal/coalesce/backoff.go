// Package coalesce helps one system call serve many connections, as in group commit. The goroutine that is
// about to make it first yields to the runnable ones, and backs off while none joins.
// Nothing here waits for a request to arrive.
package coalesce

import "sync/atomic"

// A Backoff is exponential backoff, counted in attempts, for yields that gain nothing. The zero value is
// ready for concurrent use, in which a count may be off by a few.
type Backoff struct{ left, length atomic.Int32 }

// Skip reports whether to go ahead alone this time.
func (b *Backoff) Skip() bool {
	if b.left.Load() <= 0 {
		return false
	}
	b.left.Add(-1)
	return true
}

// Note takes the outcome of a wait. One in vain starts a run of skips, twice as long as the last
// unless a wait has paid since.
func (b *Backoff) Note(paid bool, shortest, longest int32) {
	var length int32
	if !paid {
		length = min(max(2*b.length.Load(), shortest), longest)
		b.left.Store(length)
	}
	b.length.Store(length)
}
