// Package fanout bounds the memory of push messages: published ones, MONITOR's lines and invalidations.
// A large one is reserved in the budget and held once, however many clients it goes to. Small ones are
// copied for each client, and their senders are paced so that the copies do not pile up.
package fanout

import "sync/atomic"

const (
	// Large is the size from which a message is never copied for a client.
	Large = 16 << 10
	// Small is the size under which a copy costs less than a reference.
	Small = 1 << 10
)

// IsWorthSharing reports whether so many clients should get a Message, and not copies.
func IsWorthSharing(bytes, clients int) bool {
	return bytes >= Large && clients > 0 || bytes >= Small && bytes*clients >= 4*Large
}

// A Message is reference-counted output, and a resp.Loan. Its maker holds the first reference.
type Message struct {
	// Bytes is at least Small, and never changes once the Message has been shared.
	Bytes []byte

	pool       *Pool
	charged    int64
	references atomic.Int32
	hash       uint64 // its key in Pool.interned, if it is there
}

// Retain adds a reference, which End gives up.
func (m *Message) Retain() { m.references.Add(1) }

// retainIfLive is Retain for one who holds no reference.
func (m *Message) retainIfLive() bool {
	for {
		if n := m.references.Load(); n == 0 || m.references.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

// End gives up a reference, and with the last one the memory.
func (m *Message) End() {
	if m.references.Add(-1) == 0 {
		m.pool.free(m)
	}
}

// Hold implements resp.Loan.
func (*Message) Hold(lent []byte) []byte { return lent }

// Release implements resp.Loan.
func (*Message) Release() {}
