package keyspace

import (
	"fmt"
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Memory keeps the arena within the budget's room for data. Eviction holds the arena's load a
// little below that room. The slack between the two is for holes in pages, which compaction closes.
type Memory struct {
	ks         *Keyspace
	arena      *arena.Arena
	Budget     *memory.Budget
	compaction compaction
	// refusedAt is the load at which a write was last refused, or 0 once memory has been freed since.
	refusedAt int64
	// held is what the budget has been told that the arena may keep resident.
	held int64
	// replayed is what the budget has been charged for the records that are being replayed.
	replayed int64
}

const slackShare, leastSlack = 48, 512 << 10

func slackOf(room int64) int64 { return max(room, 0)/slackShare + leastSlack }

// roomAt is the room that a load just fills.
func roomAt(load int64) int64 { return (load + leastSlack) * slackShare / (slackShare - 1) }

// HasRoom reports whether the data can grow by so much with nothing done first.
func (m *Memory) HasRoom(bytes int64) bool {
	return m.isWithin(bytes, m.Budget.DataRoom()) && m.arena.Footprint()+bytes <= m.arena.Ceiling && m.refusedAt == 0
}

// MakeRoom evicts what it must and may, and reports whether the data can then grow by so much.
// Entries move, so it runs only between commands.
func (m *Memory) MakeRoom(bytes int64) bool { return m.HasRoom(bytes) || m.FindRoom(bytes) }

// MakeRoomWithoutGrowing is MakeRoom within the memory that the data already has. A garbage collection does not
// always return the heap's free pages to the system.
func (m *Memory) MakeRoomWithoutGrowing(bytes int64) bool {
	return m.fit(bytes, m.held, m.ks.Eviction.EvictAny)
}

// MustVerify reports whether the data lacks room for so many bytes and garbage may be the cause. The caller should then
// give up the lock for Budget.VerifyRoom before it makes room, since nothing here collects but UseReserveNow and loading.
func (m *Memory) MustVerify(bytes int64) bool {
	return !m.isWithin(bytes, m.Budget.DataRoom()) && m.Budget.IsRoomUnverified()
}

// IsCrowded reports whether the data could grow by so many bytes only into memory that garbage holds.
func (m *Memory) IsCrowded(bytes int64) bool {
	growth := min(m.arena.Footprint()+bytes, m.Budget.DataRoom()) - m.held
	return growth > 0 && m.Budget.IsCrowded(growth)
}

// GrowthFor is how much the heap may have to give way by, for the data to grow by so many bytes.
func (m *Memory) GrowthFor(bytes int64) int64 {
	if m.arena.Footprint()+bytes <= m.arena.Ceiling {
		return 0
	}
	room := m.Budget.DataRoom()
	return max(0, min(room, m.ceilingFor(bytes, room))-m.held)
}

func (m *Memory) isWithin(bytes, bound int64) bool {
	return m.arena.Load()+bytes <= bound-slackOf(bound)
}

// FindRoom is MakeRoom without the quick check, so it also ends the refusal of writes if it can.
func (m *Memory) FindRoom(bytes int64) bool {
	load, room := m.arena.Load(), m.Budget.VerifiedRoom()
	slack := slackOf(room)
	// The room wavers with the heap. Once writes are refused, they stay so until there is a reason.
	const wavering = 2 << 20
	if m.refusedAt > 0 && load >= m.refusedAt && load+2*slack+wavering > room && !m.shed(m.ks.Eviction.EvictAny) {
		return false
	}
	// After the room has shrunk, a command pays only for its own share, and maintenance for the rest.
	const ownShare = 64 << 10
	if paid := roomAt(load - ownShare); paid > room && bytes < room-slack && m.ks.Eviction.canEvict() {
		room = paid
	}
	fits := m.fit(bytes, room, m.ks.Eviction.EvictAny)
	m.refusedAt = 0
	if !fits && (bytes <= slack || load > room-slack) {
		m.refusedAt = max(1, m.arena.Load())
		m.Budget.Remeasure()
	}
	if full := m.refusedAt > 0; full != m.Budget.Full.Load() {
		m.Budget.Full.Store(full)
	}
	return fits
}

// UseReserve is MakeRoom for work that Redis would not refuse.
func (m *Memory) UseReserve(bytes int64) bool {
	return m.HasRoom(bytes) || m.fit(bytes, m.ceiling(), m.ks.Eviction.EvictAny)
}

// ceiling is the bound for work that should not be refused. A little is left for that however the program has grown
// since the store filled, as it does with its first script.
func (m *Memory) ceiling() int64 {
	const least = 256 << 10
	if m.refusedAt == 0 || m.arena.Load() < m.refusedAt-least { // what has been freed may have gone to others
		return m.Budget.DataCeiling()
	}
	return max(m.Budget.DataCeiling(), roomAt(m.refusedAt+least))
}

// UseReserveWithoutCollecting is UseReserve for a command of a transaction. What only the transaction's garbage
// seems to take costs no keys, and a large value does not grow into it.
func (m *Memory) UseReserveWithoutCollecting(bytes int64) bool {
	switch {
	case m.HasRoom(bytes):
		return true
	case bytes > BulkyBytes && m.IsCrowded(bytes):
		return m.MakeRoomWithoutGrowing(bytes)
	}
	return m.fit(bytes, max(m.ceiling(), m.Budget.VerifiedRoom()), m.ks.Eviction.EvictAny)
}

// UseReserveNow is UseReserve for the rest of a script, which cannot give up the lock and so collects under it.
func (m *Memory) UseReserveNow(bytes int64) bool {
	if m.HasRoom(bytes) {
		return true
	}
	if !m.isWithin(bytes, m.ceiling()) {
		m.Budget.VerifyCeiling()
	}
	held, fits := m.held, m.UseReserve(bytes)
	if m.held > held {
		m.Budget.CollectIfCrowded()
	}
	return fits
}

// RoomForCopy is MakeRoom for a copy of a row, to which only other copies give way.
func (m *Memory) RoomForCopy(f *cache.Fill) bool {
	bytes := BytesFor(f.Value.Fields) + BytesFor([][]byte{unsafex.Bytes(f.Lease.Key.Name), f.Value.Text})
	if bytes > BulkyBytes && m.IsCrowded(bytes) { // the row answers its read even if it is not stored
		m.Budget.Remeasure()
		return false
	}
	return m.HasRoom(bytes) || m.fit(bytes, m.Budget.DataRoom(), m.ks.Eviction.EvictCopy)
}

// fit brings the arena so many bytes below a bound, if it can.
func (m *Memory) fit(bytes, bound int64, evict func() bool) bool {
	// A little more is evicted than needed, so that the next commands have nothing to do.
	const surplus = 4 << 10
	a, slack := m.arena, slackOf(bound)
	if bytes > max(0, bound-slack) {
		return false
	}
	if a.Load()+bytes > bound-slack {
		a.CloseEmptyPages()
		for a.Load()+bytes+surplus > bound-slack && m.shed(evict) { //nolint:revive // shed is the work
		}
		if a.Load()+bytes > bound-slack {
			return false
		}
	}
	// Writers keep a compaction ahead of them, so that it ends before the slack is used up and one of
	// them has to wait for all the rest. How long it is cannot be known, so they hurry as the slack runs out.
	const workPerByte, mostHurry = 10 * time.Nanosecond, 12
	if left := bound - a.Footprint() - bytes; left < slack/2 && (m.compaction.underWay || a.Waste() > slack/2) {
		hurry := min(mostHurry, slack/2/max(left, 1))
		m.CompactFor(time.Duration((min(bytes, slack)+surplus)*hurry) * workPerByte)
	}
	// A compaction cannot move what is waiting to be freed, such as the keys of a flush.
	for a.Footprint()+bytes > bound && len(m.ks.Objects.garbage) > 0 {
		m.ks.Objects.Collect(EntriesPerStep)
	}
	for passes := 0; a.Footprint()+bytes > bound; passes++ {
		if passes == 2 {
			return false
		}
		m.CompactFor(math.MaxInt64)
	}
	if a.Footprint()+bytes > a.Ceiling || m.held > bound {
		m.hold(bytes, bound)
	}
	return true
}

// shed frees something, and what costs nothing first.
func (m *Memory) shed(evict func() bool) bool {
	if len(m.ks.Objects.garbage) > 0 {
		m.ks.Objects.Collect(EntriesPerStep)
		return true
	}
	for _, db := range m.ks.DBs {
		if soonest := db.Keys.Soonest(); soonest != 0 && soonest < m.ks.Now && !m.ks.Replaying {
			before := m.arena.Used()
			db.ExpireSome()
			if m.arena.Used() < before {
				return true
			}
		}
	}
	return evict()
}

// hold tells the budget what the arena may keep resident: what it needs for so many more bytes and,
// within a bound, some more, so that this is seldom called.
func (m *Memory) hold(bytes, bound int64) {
	m.held = m.arena.Limit(m.ceilingFor(bytes, bound), min(bound, m.Budget.DataRoom()))
	m.Budget.Hold(m.held)
}

// ceilingFor takes the slack only as holes fill it, so that replies may have it meanwhile.
func (m *Memory) ceilingFor(bytes, bound int64) int64 {
	needed, slack := m.arena.Footprint()+bytes, slackOf(bound)
	return max(needed, min(bound, needed+needed/16+1<<20, max(needed, bound-slack)+slack/8))
}

// tend takes one step of the background work: it follows a room that has shrunk, closes holes,
// and gives back what is no longer needed.
func (m *Memory) tend() (more bool) {
	const worthCompacting = 4 << 20
	m.Budget.TendCache()
	m.ks.ForgetPrefetched()
	a, room := m.arena, m.Budget.DataRoom()
	slack := slackOf(room)
	if a.Load() > room-slack || m.refusedAt > 0 {
		more = m.FindRoom(0) && a.Load() > room-slack
	}
	if waste := a.Waste(); m.compaction.underWay || waste > max(worthCompacting, a.Footprint()/8) || waste > slack/2 && a.Footprint() > room-slack/2 {
		more = m.CompactFor(MaintenanceSlice/4) || more
	}
	if a.Trim(pagesPerStep) {
		return true
	}
	if reserved := a.Reserved(); reserved > a.Ceiling || m.held > room || a.Ceiling > reserved+reserved/8+2<<20 {
		m.hold(0, room)
	}
	return more
}

// CheckLoaded stops a load that outgrows the memory. Nothing may be evicted meanwhile, since the rest
// of the log may depend on it. What is being read lies on the heap only for a moment, so it does not count.
func (m *Memory) CheckLoaded(reading int) error {
	budget := m.Budget
	if m.arena.Footprint() > budget.LoadCeiling()+int64(reading) {
		m.arena.CloseEmptyPages()
		budget.MeasureNow()
	}
	ceiling := budget.LoadCeiling()
	if m.arena.Footprint() > ceiling+int64(reading) {
		return fmt.Errorf("the data does not fit in max_memory, %d MB; the files are unchanged, so start again with a larger --max-memory "+
			"(CONFIG SET maxmemory does not outlast a restart)", budget.Limit()>>20)
	}
	if m.arena.Footprint() > m.arena.Ceiling {
		m.hold(0, ceiling)
		budget.CollectIfCrowded()
	}
	return nil
}

// CompactLoaded comes between the keys of a snapshot and the commands of a replay, which both leave holes.
// The data is about to grow by so many bytes.
func (m *Memory) CompactLoaded(bytes int64) {
	if room := m.Budget.DataRoom(); m.arena.Footprint()+bytes > room {
		m.arena.CloseEmptyPages()
		if m.arena.Waste() > slackOf(room) {
			m.CompactFor(math.MaxInt64)
		}
	}
}

// ReserveForReplay comes before so many bytes of records take the place of the last. A large request had the data
// give way, and so must its record.
func (m *Memory) ReserveForReplay(bytes int64) {
	if bytes <= m.Budget.Reserve()/2 {
		bytes = 0
	}
	m.Budget.Charge(bytes - m.replayed)
	if m.replayed = bytes; bytes > 0 {
		m.CompactLoaded(0)
		m.hold(0, 0)
		m.Budget.ForceGCForBuffers(bytes)
	}
}

// AffordRestoring stops a payload that holds much more than its size made room for.
func (m *Memory) AffordRestoring(bytes int) error {
	if m.arena.Load()+int64(bytes) > m.Budget.DataCeiling() || bytes > BulkyBytes && !m.ks.Running.AdmitHeap(2*int64(bytes)) {
		return memory.ErrFull
	}
	return nil
}

// BytesFor is about what arguments take once they are stored.
func BytesFor(args [][]byte) (bytes int64) {
	const perArgument = 24 // a header, a slot and a place in an index
	for _, arg := range args {
		bytes += int64(len(arg) + perArgument)
	}
	return bytes
}

// IsFull reports whether commands that need memory were being refused when room was last made.
func (m *Memory) IsFull() bool { return m.refusedAt > 0 }

// Relieve evicts down to the data's room, and gives back the rest, for a budget that has run short.
func (m *Memory) Relieve() {
	m.fit(0, m.Budget.VerifiedRoom(), m.ks.Eviction.EvictAny)
	m.hold(0, 0)
}

// EvictForHeap is Relieve within a script, whose values have just been measured, for so many more bytes of them.
func (m *Memory) EvictForHeap(bytes int64) {
	m.Budget.EvictWith(bytes, func() {
		if room := m.Budget.DataRoom(); !m.fit(0, room, m.ks.Eviction.EvictAny) && m.arena.Waste() > slackOf(room)/2 {
			m.CompactFor(math.MaxInt64) // what the script has removed pays for a part
		}
		m.hold(0, 0)
	})
}
