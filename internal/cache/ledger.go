package cache

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// A Ledger is Versions for a store whose misses cost a round trip: it has stripes in proportion to
// L1, so that few keys share one, and a stamp may depend on a second key.
type Ledger struct {
	epoch   atomic.Uint64
	stripes []atomic.Uint32 // the first is never bumped
}

// NewLedger returns a Ledger with at least that many stripes.
func NewLedger(stripes int) *Ledger {
	return &Ledger{stripes: make([]atomic.Uint32, 1<<bits.Len(uint(max(stripes, 2)-1)))}
}

// A Mark is one key's version. The zero Mark stands for no key.
type Mark struct{ stripe, version uint32 }

func (l *Ledger) stripeOf(keyHash uint64) uint32 {
	return max(uint32(keyHash)&uint32(len(l.stripes)-1), 1)
}

// Mark reads a key's version.
func (l *Ledger) Mark(keyHash uint64) Mark {
	stripe := l.stripeOf(keyHash)
	return Mark{stripe, l.stripes[stripe].Load()}
}

// Stamp vouches for what is read from now on, until the key changes.
func (l *Ledger) Stamp(keyHash uint64) Stamp {
	m := l.Mark(keyHash)
	return Stamp{version: l.epoch.Load() + uint64(m.version), until: math.MaxInt64, stripe: m.stripe}
}

// And makes a Ledger's stamp end with a change of a second key too.
func (s Stamp) And(m Mark) Stamp {
	s.version, s.second = s.version+uint64(m.version), m.stripe
	return s
}

// Current reports whether a stamp still holds at a time.
func (l *Ledger) Current(s Stamp, now int64) bool {
	return now < s.until && s.version == l.epoch.Load()+uint64(l.stripes[s.stripe].Load())+uint64(l.stripes[s.second].Load())
}

// Touch reads a stamp's stripe, only to bring it into the processor's cache.
func (l *Ledger) Touch(s *Stamp) byte { return byte(l.stripes[s.stripe].Load()) }

// Bump voids a key's stamps.
func (l *Ledger) Bump(keyHash uint64) { l.stripes[l.stripeOf(keyHash)].Add(1) }

// BumpAll voids every stamp.
func (l *Ledger) BumpAll() { l.epoch.Add(1) }
