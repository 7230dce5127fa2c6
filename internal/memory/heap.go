package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// heap is what is known of the Go runtime's memory.
type heap struct {
	enforced  bool
	remeasure syncx.Signal
	// code is the program's own pages, and expectedCode the least that is set aside for them.
	code, expectedCode int64
	// untouched is what the runtime counts and is not resident.
	untouched int64
	// latest is what was in use at the last collection, L1 and buffers aside. steady leaves out
	// what lasts less than a second, such as a script's tables or a large reply.
	latest, steady int64
	least          int64 // since the time below
	since          time.Time
	// Both may count garbage that was made while the collector ran, and much that has gone since.
	// verified was measured while writes and scripts waited, and settled while no script was under way.
	verified, settled int64
	backoffUntil      time.Time // until then, clients are closed without another look
	// refused is the size for which Admit last collected in vain. Until refusedUntil, none as large gets another look.
	refused      int64
	refusedUntil time.Time
	// The collector's limit as it is now, and as it was found.
	softLimit, ownLimit int64
	// The same for GOGC.
	percent, ownPercent int
}

// readRuntime returns what the runtime holds from the system, and how much of that is not garbage or free.
func (h *heap) readRuntime() (resident, inUse int64) {
	samples := [...]metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples[:])
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	resident = value(0) - value(1) - h.untouched
	return resident, resident - value(2) - value(3) + value(4)
}

// untouchedTables is how much the runtime counts as its own that the system does not count as resident. It maps
// tables for a far larger heap, and for profiles, and writes to little of them. The parts of the heap that are
// not in use may be untouched too, but will not stay so, and are left out.
func untouchedTables() int64 {
	samples := [...]metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples[:])
	resident, code, known := readProcess()
	if !known {
		return 0
	}
	untouched := int64(samples[0].Value.Uint64()) - (resident - code)
	for _, sample := range samples[1:] {
		untouched -= int64(sample.Value.Uint64())
	}
	return min(max(0, untouched), mostUntouched)
}

// mostUntouched keeps a large allocation that has yet to be written from passing for such a table.
const mostUntouched = 3 << 20

// Enforce applies the budget to the whole process, by tuning the Go collector, until stop.
func (b *Budget) Enforce() (stop func()) {
	collected, remeasure := syncx.NewSignal(), syncx.NewSignal()
	ctx, cancel := context.WithCancel(context.Background())
	b.change(func() {
		b.heap = heap{enforced: true, remeasure: remeasure, least: Unlimited, ownLimit: debug.SetMemoryLimit(-1)}
		b.heap.percent, b.heap.ownPercent = usualPercent, debug.SetGCPercent(usualPercent)
	})
	debug.FreeOSMemory()
	b.change(func() { b.heap.untouched = untouchedTables() })
	b.measure()
	b.change(func() { b.heap.settled, b.heap.verified = b.heap.latest, b.heap.latest })
	var running sync.WaitGroup
	running.Go(func() {
		for {
			// An object that nothing refers to is cleaned up after the next collection.
			runtime.AddCleanup(new(*int), syncx.Signal.Wake, collected)
			if !collected.Await(ctx) {
				return
			}
			b.measure()
		}
	})
	running.Go(func() { collectWhenAsked(ctx, remeasure) })
	return func() {
		cancel()
		running.Wait()
		b.change(func() {
			b.heap.enforced = false
			debug.SetMemoryLimit(b.heap.ownLimit)
			debug.SetGCPercent(b.heap.ownPercent)
		})
	}
}

// Remeasure asks for a collection soon. A heap that has shrunk may otherwise not be looked at for minutes.
func (b *Budget) Remeasure() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heap.remeasure.Wake()
}

func collectWhenAsked(ctx context.Context, asked syncx.Signal) {
	for asked.Await(ctx) {
		began := time.Now()
		debug.FreeOSMemory()
		syncx.Sleep(ctx, max(minBackoff, backoffFactor*time.Since(began)))
	}
}

// heapRoom is what the runtime may hold beside so much data.
func (b *Budget) heapRoom(data int64) int64 { return b.working() - b.heap.code - b.margin() - data }

// setMemoryLimit sets GOMEMLIMIT, a little ahead of data that may still grow. It always leaves some room for
// garbage, since collecting without pause would free nothing more.
func (b *Budget) setMemoryLimit() {
	const leastLead = 6 << 20
	h := &b.heap
	if !h.enforced {
		return
	}
	data := max(b.data, min(b.DataRoom(), b.data+b.data/4+leastLead))
	// The limit is soft, and a large heap overshoots it by more, so garbage does not get all of the room.
	goal := b.heapRoom(data) - b.heapRoom(data)/8
	limit := min(h.ownLimit, h.untouched+max(goal, h.latest+b.cache.bytes()+b.buffers.Load()+b.garbageRoom()))
	if limit != h.softLimit {
		h.softLimit = limit
		debug.SetMemoryLimit(limit)
	}
}

// usualPercent is Go's own GOGC.
const usualPercent = 100

// setGCPercent raises GOGC, unless one was chosen, while the heap is small. The data lies outside
// the heap, which would otherwise be collected every few megabytes.
func (b *Budget) setGCPercent() {
	const smallestHeap, mostGrowth = 4 << 20, 16 << 20 // the first is the runtime's, which it scales by GOGC
	live := [...]metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live[:])
	h, percent := &b.heap, b.heap.ownPercent
	if percent == usualPercent {
		percent *= int(max(1, min(b.garbageRoom(), mostGrowth)/max(smallestHeap, int64(live[0].Value.Uint64()))))
	}
	if h.enforced && percent != h.percent {
		h.percent = percent
		debug.SetGCPercent(percent)
	}
}

// forceGCFor frees garbage at once if the runtime has no room to grow by so much. The collector's own
// limit is soft: it would let the allocation through and catch up afterwards.
func (b *Budget) forceGCFor(bytes int64) {
	if !b.lockGCIf(func() bool { return b.isCrowdedLocked(bytes) }) {
		return
	}
	defer b.gcMu.Unlock()
	b.forcingGC.Store(true)
	defer b.forcingGC.Store(false)
	b.collect()
}

// CollectIfCrowded frees garbage if the heap has outgrown its room, or Hold has given that to the data.
func (b *Budget) CollectIfCrowded() { b.forceGCFor(0) }

// IsCrowded reports whether garbage may keep the process from growing by so much.
func (b *Budget) IsCrowded(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isCrowdedLocked(bytes)
}

// CanAllocate reports whether the live heap leaves room for a buffer that has been charged. Spare may not show a lack,
// since a measure that comes between the charge and the allocation takes as much of a script's values for that buffer.
func (b *Budget) CanAllocate(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, inUse := b.heap.readRuntime()
	return !b.heap.enforced || inUse+bytes <= b.heapRoom(b.data) || b.buffers.Load() <= b.assured.Load()
}

// isCrowdedLocked reports whether garbage may keep the runtime from growing by so much.
func (b *Budget) isCrowdedLocked(bytes int64) bool {
	if !b.heap.enforced {
		return false
	}
	resident, inUse := b.heap.readRuntime()
	return resident+bytes > b.heapRoom(b.data) && bytes+resident-inUse > b.garbageRoom()/2
}

func (b *Budget) collect() {
	debug.FreeOSMemory()
	b.measure()
}

// Admit comes before a large allocation on the heap, and reports whether it fits. It may take a collection.
func (b *Budget) Admit(bytes int64) bool {
	if bytes <= b.Spare() {
		b.forceGCFor(bytes)
	} else {
		b.collectFor(bytes)
	}
	return bytes <= b.Spare()
}

// AdmitLasting is Admit for something small that stays on the heap, and so must leave the whole reserve free.
// It counts from now on, since many may be admitted before the next measure.
func (b *Budget) AdmitLasting(bytes int64) (fits bool) {
	needed := bytes + b.Reserve()
	b.collectFor(needed)
	b.change(func() {
		fits = needed <= b.spare()
		if fits && b.heap.enforced {
			b.heap.latest += bytes
		} else if !fits {
			b.heap.remeasure.Wake()
		}
	})
	b.forceGCFor(bytes)
	return fits
}

// Fits is Admit for one who holds the engine's lock: it says no where Admit would collect.
func (b *Budget) Fits(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes <= b.spare() && !b.isCrowdedLocked(bytes)
}

// WouldCollectFor reports whether Admit would take a collection.
func (b *Budget) WouldCollectFor(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes <= b.spare() {
		return b.isCrowdedLocked(bytes)
	}
	return b.mayComeFreeLocked(bytes)
}

func (b *Budget) mayComeFreeLocked(bytes int64) bool {
	h, short := &b.heap, bytes-b.spare()
	return 0 < short && short < h.latest && h.mayLookFor(bytes)
}

// collectFor collects if the room that is lacking may have come free since the last measure. After doing so in
// vain it backs off, or each command of a pipeline would wait for a collection of its own.
// Something smaller still gets one: the measure may count what the refused command had built so far.
func (b *Budget) collectFor(bytes int64) {
	b.collectIf(bytes, func() bool { return b.mayComeFreeLocked(bytes) }, func() bool { return bytes <= b.spare() })
}

// VerifyBufferCeiling comes before so many more bytes of buffers are refused for BufferCeiling. It collects if only
// a passing use of the heap, such as that of a script which may have ended, has lowered the ceiling that far.
func (b *Budget) VerifyBufferCeiling(bytes int64) {
	short := func() int64 { return b.buffers.Load() + bytes - b.bufferCeiling.Load() }
	if h := &b.heap; short() > 0 {
		b.collectIf(bytes,
			func() bool { return 0 < short() && short() <= h.latest-h.steady && h.mayLookFor(bytes) },
			func() bool { return short() <= 0 })
	}
}

func (h *heap) mayLookFor(bytes int64) bool {
	return bytes < h.refused || !time.Now().Before(h.refusedUntil)
}

// collectIf calls both functions with mu held.
func (b *Budget) collectIf(bytes int64, mayHelp, fits func() bool) {
	const refusalBackoffFactor, shortest, longest = 10, 10 * time.Millisecond, time.Second
	h := &b.heap
	if !b.lockGCIf(mayHelp) {
		return
	}
	defer b.gcMu.Unlock()
	began := time.Now()
	b.collect()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !fits() {
		h.refused, h.refusedUntil = bytes, time.Now().Add(min(max(refusalBackoffFactor*time.Since(began), shortest), longest))
	}
}

// Usage is a budget's figures, in bytes.
type Usage struct {
	Limit, DataRoom int64
	// Used is the data and all that the runtime has in use, and Peak the most that was seen.
	Used, Peak int64
	// Resident is what the system counts for the process.
	Resident int64
}

// Usage takes the size of the engine's data.
func (b *Budget) Usage(data int64) Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, inUse := b.heap.readRuntime()
	b.peak = max(b.peak, data+inUse)
	resident, _, known := readProcess()
	if !known {
		resident = b.heap.code + b.data + held
	}
	return Usage{Limit: b.limit, DataRoom: max(0, b.DataRoom()), Used: data + inUse, Peak: b.peak, Resident: resident}
}
