package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// memoryState keeps the arena within the budget's room for data. Eviction holds the arena's load a
// little below that room. The slack between the two is for holes in pages, which compaction closes.
type memoryState struct {
	budget     *memory.Budget
	compaction compaction
	// refusedAt is the load at which a write was last refused, or 0 once memory has been freed since.
	refusedAt int64
	// abortingReply is set while a reply that outgrew the memory is being aborted.
	abortingReply bool
}

const slackShare, leastSlack = 32, 512 << 10

func slackOf(room int64) int64 { return max(room, 0)/slackShare + leastSlack }

// roomAt is the room that a load just fills.
func roomAt(load int64) int64 { return (load + leastSlack) * slackShare / (slackShare - 1) }

func (e *Engine) initMemory(options Options) {
	if e.memory.budget = options.Memory; options.Memory == nil {
		e.memory.budget = memory.New(memory.Unlimited)
	}
	e.arena.Ceiling, e.eviction.samples, e.accessClock = 0, 5, accessClock{logFactor: 10, decayMinutes: 1}
	e.setEvictionPolicy(cmp.Or(options.Eviction, "noeviction"))
	const trackedKeyBytes, trackingShare = 256, 16
	e.tracker.maxKeys = int(min(defaultTrackedKeys, memory.Usable(e.memory.budget.Limit())/trackingShare/trackedKeyBytes))
	e.memory.budget.OnShortage(func() {
		e.lock()
		defer e.unlock()
		defer e.serveWaiters()
		e.fit(0, e.roomFor(0), e.evictAny)
		e.hold(0, 0)
	})
}

type limitVariable struct{ *memory.Budget }

func (v limitVariable) Load() int64   { return v.Limit() }
func (v limitVariable) Store(n int64) { v.SetLimit(n) }

func (e *Engine) memorySettings() []setting.Setting {
	review := func() {
		e.memory.refusedAt = 0
		e.memory.budget.Full.Store(false)
		e.makeRoom(0)
	}
	return []setting.Setting{
		setting.Size("maxmemory", limitVariable{e.memory.budget}, 0, math.MaxInt64).Then(review),
		setting.Int("maxmemory-samples", setting.At(&e.eviction.samples), 1, 64),
		setting.Int("lfu-log-factor", setting.At(&e.accessClock.logFactor), 0, math.MaxInt32),
		setting.Int("lfu-decay-time", setting.At(&e.accessClock.decayMinutes), 0, math.MaxInt32),
		setting.Setting{
			Name: "maxmemory-policy",
			Get:  func() string { return e.eviction.policy },
			Parse: func(name string) (apply func(), err error) {
				if name = strings.ToLower(name); !slices.Contains(memory.Policies, name) {
					return nil, errors.New("argument(s) must be one of the following: " + strings.Join(memory.Policies, ", "))
				}
				return func() { e.setEvictionPolicy(name) }, nil
			},
		}.Then(review),
	}
}

// hasRoom reports whether the data can grow by so much with nothing done first.
func (e *Engine) hasRoom(bytes int64) bool {
	return e.isWithin(bytes, e.memory.budget.DataRoom()) && e.arena.Footprint()+bytes <= e.arena.Ceiling && e.memory.refusedAt == 0
}

// makeRoom evicts what it must and may, and reports whether the data can then grow by so much.
// Entries move, so it runs only between commands.
func (e *Engine) makeRoom(bytes int64) bool { return e.hasRoom(bytes) || e.findRoom(bytes) }

// roomFor returns the data's room. If that lacks so many bytes, it first makes sure that garbage is not the cause.
func (e *Engine) roomFor(bytes int64) int64 {
	if room := e.memory.budget.DataRoom(); e.isWithin(bytes, room) {
		return room
	}
	e.memory.budget.VerifyRoom()
	return e.memory.budget.DataRoom()
}

func (e *Engine) isWithin(bytes, bound int64) bool {
	return e.arena.Load()+bytes <= bound-slackOf(bound)
}

func (e *Engine) findRoom(bytes int64) bool {
	m, load, room := &e.memory, e.arena.Load(), e.roomFor(bytes)
	slack := slackOf(room)
	// The room wavers with the heap. Once writes are refused, they stay so until there is a reason.
	const wavering = 2 << 20
	if m.refusedAt > 0 && load >= m.refusedAt && load+2*slack+wavering > room && !e.shed(e.evictAny) {
		return false
	}
	// After the room has shrunk, a command pays only for its own share, and maintenance for the rest.
	const shareOfArrears = 64 << 10
	if paid := roomAt(load - shareOfArrears); paid > room && bytes < room-slack && e.canEvict() {
		room = paid
	}
	fits := e.fit(bytes, room, e.evictAny)
	if m.refusedAt = 0; !fits && (bytes <= slack || load > room-slack) {
		m.refusedAt = max(1, e.arena.Load())
		m.budget.Remeasure()
	}
	if full := m.refusedAt > 0; full != m.budget.Full.Load() {
		m.budget.Full.Store(full)
	}
	return fits
}

func (e *Engine) canEvict() bool {
	for from := range e.keyTables {
		if table := from.table(); table.Count(hashtable.WithTag) > 0 || e.eviction.evicts && table.Count(e.eviction.among) > 0 {
			return true
		}
	}
	return false
}

// useReserve is makeRoom for work that Redis would not refuse, such as the rest of a script.
func (e *Engine) useReserve(bytes int64) bool {
	if e.hasRoom(bytes) {
		return true
	}
	ceiling := e.memory.budget.DataCeiling()
	if !e.isWithin(bytes, ceiling) {
		e.memory.budget.VerifyCeiling()
		ceiling = e.memory.budget.DataCeiling()
	}
	return e.fit(bytes, ceiling, e.evictAny)
}

// roomForCopy is makeRoom for a copy of a row, to which only other copies give way.
func (e *Engine) roomForCopy(f *cache.Fill) bool {
	bytes := bytesFor(f.Value.Fields) + bytesFor([][]byte{unsafex.Bytes(f.Lease.Key.Name), f.Value.Text})
	return e.hasRoom(bytes) || e.fit(bytes, e.memory.budget.DataRoom(), e.evictCopy)
}

// fit brings the arena so many bytes below a bound, if it can.
func (e *Engine) fit(bytes, bound int64, evict func() bool) bool {
	// A little more is evicted than needed, so that the next commands have nothing to do.
	const surplus = 4 << 10
	a, slack := e.arena, slackOf(bound)
	if bytes > max(0, bound-slack) {
		return false
	}
	if a.Load()+bytes > bound-slack {
		a.CloseEmptyPages()
		for a.Load()+bytes+surplus > bound-slack && e.shed(evict) { //nolint:revive // shed is the work
		}
		if a.Load()+bytes > bound-slack {
			return false
		}
	}
	// Writers keep a compaction ahead of them, so that it ends before the slack is used up and one of
	// them has to wait for all the rest. How long it is cannot be known, so they hurry as the slack runs out.
	const workPerByte, mostHurry = 10 * time.Nanosecond, 12
	if left := bound - a.Footprint() - bytes; left < slack/2 && (e.memory.compaction.underWay || a.Waste() > slack/2) {
		hurry := min(mostHurry, slack/2/max(left, 1))
		e.compactFor(time.Duration((min(bytes, slack)+surplus)*hurry) * workPerByte)
	}
	// A compaction cannot move what is waiting to be freed, such as the keys of a flush.
	for a.Footprint()+bytes > bound && len(e.objects.garbage) > 0 {
		e.objects.collect(entriesPerStep)
	}
	for passes := 0; a.Footprint()+bytes > bound; passes++ {
		if passes == 2 {
			return false
		}
		e.compactFor(math.MaxInt64)
	}
	if a.Footprint()+bytes > a.Ceiling || a.Ceiling > bound {
		e.hold(bytes, bound)
	}
	return true
}

// shed frees something, and what costs nothing first.
func (e *Engine) shed(evict func() bool) bool {
	if len(e.objects.garbage) > 0 {
		e.objects.collect(entriesPerStep)
		return true
	}
	for _, db := range e.dbs {
		if soonest := db.keys.Soonest(); soonest != 0 && soonest < e.now && !e.replaying {
			before := e.arena.Used()
			if db.expireSome(); e.arena.Used() < before {
				return true
			}
		}
	}
	return evict()
}

// hold tells the budget what the arena may keep resident: what it needs for so many more bytes and,
// within a bound, some more, so that this is seldom called.
func (e *Engine) hold(bytes, bound int64) {
	a := e.arena
	needed := a.Footprint() + bytes
	a.Ceiling = max(needed, min(bound, needed+needed/16+1<<20))
	a.TrimFor(0)
	e.memory.budget.Hold(a.Ceiling)
}

// tendMemory takes one step of the background work: it follows a room that has shrunk, closes holes,
// and gives back what is no longer needed.
func (e *Engine) tendMemory() (more bool) {
	const worthCompacting = 4 << 20
	a, room := e.arena, e.memory.budget.DataRoom()
	slack := slackOf(room)
	if a.Load() > room-slack || e.memory.refusedAt > 0 {
		more = e.findRoom(0) && a.Load() > room-slack
	}
	if waste := a.Waste(); e.memory.compaction.underWay || waste > max(worthCompacting, a.Footprint()/8) || waste > slack/2 && a.Footprint() > room-slack/2 {
		more = e.compactFor(maintenanceSlice/4) || more
	}
	if a.Trim(pagesPerStep) {
		return true
	}
	if reserved := a.Reserved(); reserved > a.Ceiling || a.Ceiling > min(room, reserved+reserved/8+2<<20) {
		e.hold(0, room)
	}
	return more
}

// checkLoaded stops a load that outgrows the memory. Nothing may be evicted meanwhile, since the rest
// of the log may depend on it. What is being read lies on the heap only for a moment, so it does not count.
func (e *Engine) checkLoaded(reading int) error {
	budget := e.memory.budget
	if e.arena.Footprint() > budget.LoadCeiling()+int64(reading) {
		e.arena.CloseEmptyPages()
		budget.MeasureNow()
	}
	ceiling := budget.LoadCeiling()
	if e.arena.Footprint() > ceiling+int64(reading) {
		return fmt.Errorf("the data does not fit in max_memory, %d MB; the files are unchanged, so start again with a larger --max-memory "+
			"(CONFIG SET maxmemory does not outlast a restart)", budget.Limit()>>20)
	}
	if e.arena.Footprint() > e.arena.Ceiling {
		e.hold(0, ceiling)
	}
	return nil
}

// compactLoaded comes between the keys of a snapshot and the commands of a replay, which both leave holes.
func (e *Engine) compactLoaded() {
	if room := e.memory.budget.DataRoom(); e.arena.Footprint() > room {
		if e.arena.CloseEmptyPages(); e.arena.Waste() > slackOf(room) {
			e.compactFor(math.MaxInt64)
		}
	}
}
