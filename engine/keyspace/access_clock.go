package keyspace

import (
	"math"
	"math/rand/v2"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// AccessClock says what an entry's access record holds: the second of its last use or, under an LFU policy,
// the minute of its last use above a logarithmic count of uses, which wears off with time.
type AccessClock struct {
	Counted                 bool
	logFactor, decayMinutes int
}

const (
	countBits = 8
	// firstCount keeps a new key from being the first to go.
	firstCount = 5
)

// Touch records a use of the entry.
func (ks *Keyspace) Touch(entry hashtable.Entry) {
	if ks.AccessClock.Counted {
		ks.countUse(entry)
	} else {
		entry.SetAccess(ks.second)
	}
}

func (ks *Keyspace) countUse(entry hashtable.Entry) {
	count := firstCount
	if isNew := entry.Access() == 0; !isNew {
		count = ks.FrequencyOf(entry)
		if count < math.MaxUint8 && rand.IntN(max(count-firstCount, 0)*ks.AccessClock.logFactor+1) == 0 {
			count++
		}
	}
	ks.setFrequency(entry, count)
}

func (ks *Keyspace) minute() uint32 { return uint32(ks.Now / 60_000) }

func (ks *Keyspace) setFrequency(entry hashtable.Entry, count int) {
	entry.SetAccess(ks.minute()<<countBits | uint32(count))
}

func (ks *Keyspace) FrequencyOf(entry hashtable.Entry) int {
	count := int(entry.Access() % (1 << countBits))
	if ks.AccessClock.decayMinutes == 0 {
		return count
	}
	minutes := (ks.minute() - entry.Access()>>countBits) % (1 << (hashtable.AccessBits - countBits))
	return max(0, count-int(minutes)/ks.AccessClock.decayMinutes)
}

func (ks *Keyspace) IdleSeconds(entry hashtable.Entry) int {
	return int((ks.second - entry.Access()) % (1 << hashtable.AccessBits))
}

// RestoreUse sets the record of use that the policy keeps, unless that argument is negative.
func (ks *Keyspace) RestoreUse(entry hashtable.Entry, idleSeconds, frequency int64) {
	switch {
	case ks.AccessClock.Counted && frequency >= 0:
		ks.setFrequency(entry, int(frequency))
	case !ks.AccessClock.Counted && idleSeconds >= 0:
		entry.SetAccess(uint32(ks.Now/1000 - min(idleSeconds, 1<<hashtable.AccessBits-1)))
	}
}
