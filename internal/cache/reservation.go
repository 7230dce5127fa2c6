package cache

import "sync/atomic"

// A Reservation is a lease that a store took as it found a key missing, so that RowCache.Lease can hand
// it out without the store's lock. Read-through only carries it from the KeyDependency to the Key.
type Reservation struct {
	Token  uint64
	Groups Groups
	// Epoch is the store's count of generation drops when it last saw the lease live.
	Epoch atomic.Uint64
	state atomic.Uint32
}

const (
	claimed = 1 << iota
	ended
)

// Claim makes the lease read-through's to fill or release, and reports false if it has ended.
func (r *Reservation) Claim() bool { return r.state.Or(claimed)&ended == 0 }

// End makes later claims fail.
func (r *Reservation) End() { r.state.Or(ended) }

// Cancel ends the lease unless it has been claimed, and reports whether it did.
func (r *Reservation) Cancel() bool { return r.state.CompareAndSwap(0, ended) }
