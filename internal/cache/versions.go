package cache

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
)

// A VersionTable counts changes to keys, by a hash of their names, and so validates L1's replies.
// Keys that share a stripe invalidate each other, which costs a miss and never a wrong answer.
type VersionTable struct {
	epoch   atomic.Uint32
	stripes []atomic.Uint32 // the first is never bumped, and stands for no key
}

// A Version is a key's state when a reply was made. The zero Version is never current.
type Version struct {
	until        int64 // milliseconds, on the store's clock
	epoch, count uint32
	stripe       uint32
	others       [MaxGroups]uint32 // further stripes, and then zeros
}

// NewVersionTable returns a table with at least that many stripes.
func NewVersionTable(stripes int) *VersionTable {
	return &VersionTable{stripes: make([]atomic.Uint32, 1<<bits.Len(uint(max(stripes, 2)-1)))}
}

func (t *VersionTable) stripeOf(keyHash uint64) uint32 {
	return max(uint32(keyHash)&uint32(len(t.stripes)-1), 1)
}

// Of returns a key's version, which vouches for what is read from now on until the key changes.
func (t *VersionTable) Of(keyHash uint64) Version {
	stripe := t.stripeOf(keyHash)
	return Version{until: math.MaxInt64, epoch: t.epoch.Load(), count: t.stripes[stripe].Load(), stripe: stripe}
}

// Until returns the version, ending no later than the given time.
func (v Version) Until(until int64) Version {
	v.until = min(v.until, until)
	return v
}

// And returns the version, ending also with another. Together they may have up to MaxGroups keys beyond the first.
// Counts only grow, so their sum shows any change.
func (v Version) And(other Version) Version {
	v.count += other.count
	for _, stripe := range [...]uint32{other.stripe, other.others[0], other.others[1], other.others[2]} {
		if stripe != 0 {
			v.others[slices.Index(v.others[:], 0)] = stripe
		}
	}
	return v
}

// Current reports whether a version still holds at the given time.
func (t *VersionTable) Current(v Version, now int64) bool {
	count := t.stripes[v.stripe].Load()
	for i := 0; i < len(v.others) && v.others[i] != 0; i++ {
		count += t.stripes[v.others[i]].Load()
	}
	return now < v.until && v.epoch == t.epoch.Load() && v.count == count
}

// Touch reads a version's stripe, only to bring it into the processor's cache.
func (t *VersionTable) Touch(v *Version) byte { return byte(t.stripes[v.stripe].Load()) }

// Bump invalidates a key's versions.
func (t *VersionTable) Bump(keyHash uint64) { t.stripes[t.stripeOf(keyHash)].Add(1) }

// BumpAll invalidates every version.
func (t *VersionTable) BumpAll() { t.epoch.Add(1) }
