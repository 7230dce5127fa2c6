package syncx

import "sync/atomic"

// Max is an atomic number below 1<<63 that starts at 0 and never decreases.
type Max[T ~int64 | ~uint64] struct{ n atomic.Int64 }

// Load returns the highest value so far.
func (m *Max[T]) Load() T { return T(m.n.Load()) }

// Raise stores n if it is higher.
func (m *Max[T]) Raise(n T) {
	for old := m.n.Load(); old < int64(n) && !m.n.CompareAndSwap(old, int64(n)); {
		old = m.n.Load()
	}
}
