package cache

import "sync/atomic"

const versionStripes = 1 << 14

// Versions counts changes to keys, by a hash of their names. Keys that share a stripe
// void each other's stamps, which costs a miss and never a wrong answer.
type Versions struct {
	epoch   atomic.Uint64
	stripes [versionStripes]atomic.Uint64
}

// Stamp is a key's version when a reply was made. The zero Stamp is never current.
type Stamp struct {
	version uint64
	until   int64 // Unix milliseconds
	stripe  uint32
	second  uint32 // a Ledger's stripe for another key
}

// Stamp vouches for a reply until the key changes or the given Unix millisecond comes.
func (v *Versions) Stamp(keyHash uint64, until int64) Stamp {
	stripe := uint32(keyHash % versionStripes)
	return Stamp{version: v.of(stripe), until: until, stripe: stripe}
}

// Until returns the stamp, ending no later than the given Unix millisecond.
func (s Stamp) Until(until int64) Stamp {
	s.until = min(s.until, until)
	return s
}

// Current reports whether a stamp still holds at the given Unix millisecond.
func (v *Versions) Current(s Stamp, now int64) bool {
	return now < s.until && s.version == v.of(s.stripe)
}

// Bump voids a key's stamps.
func (v *Versions) Bump(keyHash uint64) { v.stripes[keyHash%versionStripes].Add(1) }

// BumpAll voids every stamp.
func (v *Versions) BumpAll() { v.epoch.Add(1) }

// Both counters only grow, so their sum changes whenever either does.
func (v *Versions) of(stripe uint32) uint64 { return v.epoch.Load() + v.stripes[stripe].Load() }
