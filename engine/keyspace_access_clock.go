package engine

import (
	"math"
	"math/rand/v2"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// accessClock says what an entry's access record holds: the second of its last use or, under an LFU policy,
// the minute of its last use above a logarithmic count of uses, which wears off with time.
type accessClock struct {
	counted                 bool
	logFactor, decayMinutes int
}

const (
	countBits = 8
	// firstCount keeps a new key from being the first to go.
	firstCount = 5

	policySwitchNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."
)

// touch records a use of the entry.
func (e *Engine) touch(entry hashtable.Entry) {
	if e.accessClock.counted {
		e.countUse(entry)
	} else {
		entry.SetAccess(e.second)
	}
}

func (e *Engine) countUse(entry hashtable.Entry) {
	count := firstCount
	if isNew := entry.Access() == 0; !isNew {
		count = e.frequencyOf(entry)
		if count < math.MaxUint8 && rand.IntN(max(count-firstCount, 0)*e.accessClock.logFactor+1) == 0 {
			count++
		}
	}
	e.setFrequency(entry, count)
}

func (e *Engine) minute() uint32 { return uint32(e.now / 60_000) }

func (e *Engine) setFrequency(entry hashtable.Entry, count int) {
	entry.SetAccess(e.minute()<<countBits | uint32(count))
}

func (e *Engine) frequencyOf(entry hashtable.Entry) int {
	count := int(entry.Access() % (1 << countBits))
	if e.accessClock.decayMinutes == 0 {
		return count
	}
	minutes := (e.minute() - entry.Access()>>countBits) % (1 << (hashtable.AccessBits - countBits))
	return max(0, count-int(minutes)/e.accessClock.decayMinutes)
}

func (e *Engine) idleSeconds(entry hashtable.Entry) int {
	return int((e.second - entry.Access()) % (1 << hashtable.AccessBits))
}

func (e *Engine) restoreUse(entry hashtable.Entry, o restoreOptions) {
	switch {
	case e.accessClock.counted && o.use >= 0:
		e.setFrequency(entry, int(o.use))
	case !e.accessClock.counted && o.idle >= 0:
		entry.SetAccess(uint32(e.now/1000 - min(o.idle, 1<<hashtable.AccessBits-1)))
	}
}

func (c *session) objectIdleTime(e hashtable.Entry) error {
	if c.engine.accessClock.counted {
		return resp.Error("ERR An LFU maxmemory policy is selected, idle time not tracked." + policySwitchNote)
	}
	c.out.Int(c.engine.idleSeconds(e))
	return nil
}

func (c *session) objectFreq(e hashtable.Entry) error {
	if !c.engine.accessClock.counted {
		return resp.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policySwitchNote)
	}
	c.out.Int(c.engine.frequencyOf(e))
	return nil
}
