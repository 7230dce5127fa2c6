package memory

import (
	"runtime"
	"sync/atomic"
	"time"
)

// backoffFactor keeps the collections that are made only to measure to a small part of the time.
const backoffFactor, minBackoff, maxBackoff = 50, time.Second, 5 * time.Second

// sampleLocked returns what heap.latest would be now, if buffers took so much at the last collection.
// Some of many buffers may have been charged ahead, and be no part of the heap yet, so then it has a floor.
func (b *Budget) sampleLocked(buffers, floor int64) int64 {
	_, inUse := b.heap.readRuntime()
	if buffers <= b.reserve.Load()/2 {
		floor = 0
	}
	return max(floor, inUse-buffers-b.cache.bytes())
}

// isAlarming reports whether a measure would suddenly cost the data some room.
func (b *Budget) isAlarming() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sampleLocked(b.buffers.Load(), b.heap.steady)-b.heap.latest > max(b.spare(), b.garbageRoom()/2)
}

// measure follows a collection.
func (b *Budget) measure() {
	if b.isAlarming() {
		collectPools()
	}
	_, code, _ := readProcess()
	b.change(func() {
		b.heap.code = max(code, leastCode, b.heap.expectedCode)
		b.setGCPercent()
		b.noteLocked(b.sampleLocked(b.buffers.Load(), b.heap.steady))
	})
}

// ExpectCode sets memory aside for so many more bytes of the program, or fewer near the least limit. Data that
// has filled the room before those pages come in may not be able to give way to them.
func (b *Budget) ExpectCode(bytes int64) {
	b.change(func() {
		b.heap.code += min(bytes, (b.working()-Minimum)/2)
		b.heap.expectedCode = b.heap.code
	})
}

// collectPools also frees the buffers that lie in pools, which outlast one collection.
func collectPools() {
	runtime.GC()
	runtime.GC()
}

func (b *Budget) noteLocked(sample int64) {
	h := &b.heap
	h.latest, h.verified, h.settled = sample, min(h.verified, sample), min(h.settled, sample)
	h.least = min(h.least, sample)
	if time.Since(h.since) >= time.Second {
		h.steady, h.least, h.since = h.least, sample, time.Now()
	}
	h.steady = min(h.steady, sample)
	if sample-h.steady > b.reserve.Load()/4 {
		h.remeasure.Wake()
	}
}

// VerifyRoom comes before keys are evicted or a write is refused for lack of DataRoom. If the heap
// seems to have taken some of it, it collects and looks again. No script may be under way.
func (b *Budget) VerifyRoom() {
	b.verify(b.unverifiedRoom, func(h *heap, backoffUntil time.Time) { h.settled, h.since = h.latest, backoffUntil })
}

// IsRoomUnverified reports whether VerifyRoom would collect.
func (b *Budget) IsRoomUnverified() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isWorthVerifying(b.unverifiedRoom(&b.heap))
}

// VerifiedRoom is DataRoom without any loss that VerifyRoom has yet to look at.
func (b *Budget) VerifiedRoom() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if lost := b.unverifiedRoom(&b.heap); b.isWorthVerifying(lost) {
		return b.DataRoom() + lost
	}
	return b.DataRoom()
}

func (b *Budget) unverifiedRoom(h *heap) int64 {
	return b.taken(h.steady, h.latest) - b.taken(h.settled, h.settled)
}

func (b *Budget) isWorthVerifying(bytes int64) bool {
	return b.heap.enforced && bytes > b.garbageRoom()/4
}

// VerifyCeiling is VerifyRoom for DataCeiling, and may come in the middle of a script.
func (b *Budget) VerifyCeiling() {
	b.verify(func(h *heap) int64 { return h.latest - h.verified }, func(*heap, time.Time) {})
}

// VerifiedExcess is Excess for one who will close clients for it, less what is leaving already.
func (b *Budget) VerifiedExcess(leaving *atomic.Int64) int64 {
	if b.Excess() > leaving.Load() {
		b.verify(func(h *heap) int64 {
			if time.Now().Before(h.backoffUntil) || b.excessLocked() <= leaving.Load() {
				return 0
			}
			return h.latest - h.settled
		}, func(h *heap, backoffUntil time.Time) {
			b.divide()
			if b.excessLocked() > leaving.Load() { // it was in vain, and would be again
				h.backoffUntil = backoffUntil
			}
		})
	}
	return b.Excess() - leaving.Load()
}

// verify measures the heap afresh if enough of it is unverified. Both functions run with mu.
func (b *Budget) verify(unverified func(*heap) int64, then func(h *heap, backoffUntil time.Time)) {
	h := &b.heap
	if !b.lockGCIf(func() bool { return b.isWorthVerifying(unverified(h)) }) {
		return
	}
	defer b.gcMu.Unlock()
	b.forcingGC.Store(true)
	defer b.forcingGC.Store(false)
	began, buffers := time.Now(), b.buffers.Load()
	collectPools()
	b.change(func() {
		b.noteLocked(b.sampleLocked(max(buffers, b.buffers.Load()), h.settled))
		h.verified = h.latest
		then(h, time.Now().Add(min(backoffFactor*time.Since(began), maxBackoff)))
	})
}

// lockGCIf takes gcMu if a collection is worth it, and still is once any that is under way has ended.
// worthIt runs with mu.
func (b *Budget) lockGCIf(worthIt func() bool) (locked bool) {
	ask := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return worthIt()
	}
	if !ask() {
		return false
	}
	b.gcMu.Lock()
	locked = ask()
	if !locked {
		b.gcMu.Unlock()
	}
	return locked
}

// MeasureNow collects and waits for it, so that buffers which have just been let go no longer cost the data any room.
func (b *Budget) MeasureNow() {
	b.mu.Lock()
	enforced := b.heap.enforced
	b.mu.Unlock()
	if enforced {
		b.collect()
	}
}

// MeasureTransient collects, and returns how much of the heap is new, such as a script's values. Without Enforce, any amount may be.
func (b *Budget) MeasureTransient() int64 {
	b.MeasureNow()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.heap.enforced {
		return Unlimited
	}
	return b.heap.latest - min(b.heap.steady, b.heap.settled)
}
