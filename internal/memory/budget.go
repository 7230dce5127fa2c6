// Package memory shares one limit among all that a process keeps resident: the engine's data, L1,
// clients' buffers, and whatever else is on the Go heap.
//
// Data and buffers are reported by their owners. The rest is measured after each collection, so
// nothing has to be remembered to be counted. Data gets what is left, and the collector is told to
// keep garbage within what the data does not take.
package memory

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	// Minimum is the least that the process can work in. A lower limit only leaves no room for data.
	Minimum = 48 << 20
	// Unlimited is a limit that is never reached.
	Unlimited = math.MaxInt64 / 4
	// MaxBufferWaits is how often a client waits for overdrawn buffers before it goes on. Some cannot be closed.
	MaxBufferWaits = 8

	// program is about what is set aside before the process holds anything: its file, its heap and the margins.
	program = 32 << 20
	// leastCode is set aside for the program's file, whose pages come in as features are first used.
	// The margin covers more of it until the next measure.
	leastCode = 18 << 20
	// leastCeiling lets a script finish a small write when the program and its heap fill the least limit. The margin covers it.
	leastCeiling = 1 << 20
)

// ErrFull refuses a command for lack of memory.
const ErrFull resp.Error = "OOM command not allowed when used memory > 'maxmemory'."

// Policies are the names of the ways to choose a key to evict.
var Policies = []string{
	"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "allkeys-lru", "allkeys-lfu", "allkeys-random", "noeviction",
}

// Budget is safe for concurrent use. Without Enforce it knows only what it is told.
type Budget struct {
	// Full is set by the engine while it refuses commands that need memory.
	Full atomic.Bool

	buffers atomic.Int64
	// turnover is what small buffers have been charged since the last look at the garbage.
	turnover atomic.Int64
	// Derived from what mu guards, for paths that cannot take it. assured is the part of the reserve that data has not taken.
	dataRoom, dataCeiling, bufferCeiling, reserve, assured atomic.Int64
	reclaim                                                atomic.Pointer[func()]

	// gcMu is held, and forcingGC set, while garbage is freed to make room.
	gcMu      sync.Mutex
	forcingGC atomic.Bool

	mu           sync.Mutex
	limit, first int64
	data         int64 // what the engine may keep resident
	awaited      int64 // buffers that Reclaim is making room for
	cache        cacheShare
	heap         heap
	peak         int64
}

// New returns a budget for so many bytes.
func New(limit int64) *Budget {
	b := &Budget{first: limit}
	b.SetLimit(limit)
	return b
}

// Usable is the part of a limit that is left once the program itself is loaded.
func Usable(limit int64) int64 { return max(limit, Minimum) - program }

// ClientShare is the default for maxmemory-clients.
func ClientShare(limit int64) int64 { return Usable(limit) / 2 }

// Limit is the bound on the process.
func (b *Budget) Limit() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit
}

// SetLimit changes the bound; 0 is the one that the budget began with.
func (b *Budget) SetLimit(limit int64) {
	if limit == 0 {
		limit = b.first
	}
	b.change(func() {
		b.limit = min(limit, Unlimited)
		if b.cache.Cache != nil {
			b.cache.full = b.cache.sizeFor(b.limit)
		}
	})
}

func (b *Budget) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	b.divide()
}

// working is the limit by which all but the data lives.
func (b *Budget) working() int64 { return max(b.limit, Minimum) }

// margin covers what no figure shows in time: the collector's overshoot, and pages of the program that come in.
// The larger the heap, the longer a collection and the more is allocated meanwhile. A large limit allows large requests.
func (b *Budget) margin() int64 {
	const smallHeap, smallLimit = 10 << 20, 128 << 20
	return 2<<20 + (b.working()+max(0, b.working()-smallLimit))/128 + max(0, b.heap.steady-smallHeap)/16
}

// garbageRoom is the least that the heap may grow by between collections. It also has what buffers leave of their reserve.
func (b *Budget) garbageRoom() int64 { return 2<<20 + b.working()/96 }

// overhead is all but data and buffers, given a measure of the heap.
func (b *Budget) overhead(heap int64) int64 {
	return b.heap.code + b.margin() + b.garbageRoom() + b.cache.held() + heap
}

func (b *Budget) divide() {
	reserve := 4<<20 + max(2<<20, b.working()/64)
	b.reserve.Store(reserve)
	own := b.cache.held()
	b.cache.resize(b.limit-b.taken(b.heap.steady, b.heap.latest)+own-b.data, b.working()-b.overhead(b.heap.steady)+own-reserve)
	// Clients, with what passes through the heap on their behalf, must not empty the cache.
	share := b.working() - b.overhead(b.heap.steady) - reserve
	b.assured.Store(reserve - min(reserve/2, max(0, b.data-share)))
	if b.reclaim.Load() != nil {
		share /= 2
	}
	b.bufferCeiling.Store(reserve + max(0, share-(b.heap.latest-b.heap.steady)))
	b.dataRoom.Store(b.limit - b.taken(b.heap.steady, b.heap.latest) - max(0, b.cache.claim-b.cache.held()))
	b.dataCeiling.Store(max(leastCeiling, b.working()-b.overhead(b.heap.latest)-max(b.buffers.Load(), reserve/2)))
	b.setMemoryLimit()
}

// taken is all but the data's room, given measures of the heap.
func (b *Budget) taken(steady, latest int64) int64 {
	buffers := min(b.buffers.Load()+b.awaited, b.bufferCeiling.Load()) // any more are about to go
	return max(b.overhead(steady)+b.reserve.Load(), b.overhead(latest)+buffers)
}

// DataRoom is how much the engine's data may take. It leaves a reserve for requests and replies.
func (b *Budget) DataRoom() int64 { return b.dataRoom.Load() }

// DataCeiling is DataRoom for work that should not be refused halfway. It takes half of the reserve.
func (b *Budget) DataCeiling() int64 { return b.dataCeiling.Load() }

// LoadCeiling is DataCeiling for saved data, which may have filled that and must fit again beside the
// load's own buffers. It takes the other half of the reserve, since no client is served yet.
func (b *Budget) LoadCeiling() int64 { return b.DataCeiling() + b.reserve.Load()/2 }

// Reserve is what clients' buffers may take however much data there is.
func (b *Budget) Reserve() int64 { return b.reserve.Load() }

// BufferCeiling is the most that clients' buffers may take.
func (b *Budget) BufferCeiling() int64 { return b.bufferCeiling.Load() }

// ClientRoom is how much more clients' buffers may take before one of them would be closed, were the memory free.
func (b *Budget) ClientRoom() int64 {
	return min(b.bufferCeiling.Load(), ClientShare(b.Limit())) - b.buffers.Load()
}

// Hold says how much the engine may keep resident from now on. It does not wait for the heap to give way:
// one who will fill much of it at once calls Admit first, or CollectIfCrowded afterwards.
func (b *Budget) Hold(data int64) {
	b.change(func() {
		grows := data > b.data
		b.data = data
		if grows && b.isCrowdedLocked(0) {
			go b.CollectIfCrowded()
		}
	})
}

// OnShortage names what brings the data back within DataRoom.
func (b *Budget) OnShortage(reclaim func()) { b.change(func() { b.reclaim.Store(&reclaim) }) }

// Spare is how much more the heap can take as things are. It is negative in a shortage.
func (b *Budget) Spare() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spare()
}

func (b *Budget) spare() int64 {
	return b.working() - b.overhead(b.heap.latest) - b.data - b.buffers.Load()
}

// Charge accounts for clients' buffers that grew or shrank.
func (b *Budget) Charge(bytes int64) {
	if total := b.buffers.Add(bytes); max(total, total-bytes) > b.assured.Load() {
		b.change(func() {})
	}
}

// Excess is how much of the buffers is too much.
func (b *Budget) Excess() int64 {
	if b.buffers.Load() <= b.assured.Load() {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.excessLocked()
}

func (b *Budget) excessLocked() int64 {
	total := b.buffers.Load()
	return max(0, min(-b.spare(), total-b.assured.Load()), total-b.bufferCeiling.Load())
}

// IsOverdrawn reports whether buffers hold memory that has yet to be freed for them. None should grow meanwhile.
func (b *Budget) IsOverdrawn() bool {
	return b.buffers.Load() > b.reserve.Load()/2 && (b.forcingGC.Load() || b.Excess() > 0)
}

func (b *Budget) hasHalfItsReserve() bool { return b.Spare() >= b.reserve.Load()/2 }

// IsTight reports whether buffers have taken so much that clients who can wait should.
func (b *Budget) IsTight() bool {
	return b.buffers.Load() > b.reserve.Load()/2 && !b.hasHalfItsReserve()
}

// RestoreReserve reports whether half of the reserve is free, after evicting data if need be.
// The engine may not be locked.
func (b *Budget) RestoreReserve() bool {
	if !b.hasHalfItsReserve() {
		b.evictFor(b.reserve.Load())
	}
	return b.hasHalfItsReserve()
}

// Reclaim has data evicted, if need be, for the buffers and so many more bytes. The engine may not be locked.
func (b *Budget) Reclaim(bytes int64) {
	if b.buffers.Load()+bytes > b.reserve.Load() && bytes > b.Spare() {
		b.evictFor(bytes)
	}
}

// ForceGCForBuffers frees garbage, if need be, for a buffer that has just been charged and may be yet to come.
func (b *Budget) ForceGCForBuffers(bytes int64) {
	const large = 512 << 10
	switch total := b.buffers.Load(); {
	case bytes >= large: // so may any of the others
		b.forceGCFor(total)
	case total > b.reserve.Load()/2:
		b.forceGCFor(bytes)
	case b.turnover.Add(bytes) >= large: // a few that come and go can outrun the collector too
		b.turnover.Store(0)
		b.forceGCFor(bytes)
	}
}

func (b *Budget) evictFor(bytes int64) {
	if reclaim := b.reclaim.Load(); reclaim != nil {
		b.EvictWith(bytes, *reclaim)
	}
}

// EvictWith calls evict while DataRoom is less by so many bytes, unless that is more than clients may take.
func (b *Budget) EvictWith(bytes int64, evict func()) {
	if b.buffers.Load()+bytes <= b.bufferCeiling.Load() {
		b.change(func() { b.awaited += bytes })
		defer b.change(func() { b.awaited -= bytes })
		evict()
	}
}
