package keyspace

import (
	"iter"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A copy's tag holds, from its lowest bit up: the tick at which it was made, its policy's slot,
// its first group's stripe (0 for none), and whether it is TTL-capped. Its tail holds the stripes of any further groups.
const (
	tickBits   = 33
	slotBits   = 12
	stripeBits = 18

	lastTick     = 1<<tickBits - 1
	stripeShift  = tickBits + slotBits
	TTLCappedTag = 1 << (stripeShift + stripeBits)
)

func slotOf(tag uint64) uint64   { return tag >> tickBits & (1<<slotBits - 1) }
func stripeOf(tag uint64) uint64 { return tag >> stripeShift & (1<<stripeBits - 1) }

func stripeFor(group uint64) uint64 { return group%(1<<stripeBits-1) + 1 }

func stripesOf(tag, tail uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for stripe := stripeOf(tag); stripe != 0 && yield(stripe); {
			stripe, tail = tail&(1<<stripeBits-1), tail>>stripeBits
		}
	}
}

func IsGrouped(tag uint64) bool   { return stripeOf(tag) != 0 }
func IsTTLCapped(tag uint64) bool { return tag&TTLCappedTag != 0 }

// Generations invalidates all cached rows of a policy, or of a group, in constant time. Each has a floor
// on a logical clock, and a row tagged with an earlier tick is dead.
type Generations struct {
	tick uint64
	// invalidated says that some floor is above tick, so that the next copy needs a new one.
	invalidated bool

	slotOf  map[cache.PolicyID]uint64
	slots   []policySlot
	free    []uint64
	stripes []uint64 // their floors; nil until a copy has a group

	// The sweep frees invalidated copies that nobody asks for again.
	sweepDue    bool
	sweepsLeft  int // one database's keys or negative entries each
	sweepCursor uint64
	sweepBegan  int64
	nextSweepAt int64 // Unix milliseconds
}

type policySlot struct {
	id    cache.PolicyID
	floor uint64
}

// NewTag returns the tag for a copy or lease that is made now.
func (ks *Keyspace) NewTag(policy cache.PolicyID, groups cache.Groups) (tag, tail uint64) {
	g := &ks.Generations
	slot, known := g.slotOf[policy]
	if g.tick == lastTick || !known && len(g.free) == 0 && len(g.slots) == 1<<slotBits {
		ks.restartGenerations()
		known = false
	}
	if g.invalidated || g.tick == 0 {
		g.tick, g.invalidated = g.tick+1, false
	}
	if !known {
		slot = g.assign(policy)
	}
	tag = slot<<tickBits | g.tick
	if groups.IsEmpty() {
		return tag, 0
	}
	if g.stripes == nil {
		g.stripes = make([]uint64, 1<<stripeBits)
	}
	for _, group := range groups.List()[1:] {
		tail = tail<<stripeBits | stripeFor(group)
	}
	return tag | stripeFor(groups[0])<<stripeShift, tail
}

func (g *Generations) assign(policy cache.PolicyID) (slot uint64) {
	if n := len(g.free); n > 0 {
		slot, g.free = g.free[n-1], g.free[:n-1]
	} else {
		slot, g.slots = uint64(len(g.slots)), append(g.slots, policySlot{})
	}
	if g.slotOf == nil {
		g.slotOf = map[cache.PolicyID]uint64{}
	}
	g.slotOf[policy], g.slots[slot].id = slot, policy
	return slot
}

// restartGenerations makes room for new tags, after billions of drops. It gives every copy a tag
// that is dead for good, and leaves the removal to the sweep, since a command may be under way.
func (ks *Keyspace) restartGenerations() {
	const deadTag = 1 << tickBits // tick 0 of slot 1
	for _, db := range ks.DBs {
		db.endLeases()
		for _, table := range []*hashtable.Table{db.Keys, db.Negatives} {
			for entry := range table.All() {
				if entry.Tag() != 0 {
					table.SetLifetime(entry, entry.ExpireAt(), deadTag, entry.TagTail()) // in place, as its size stays
				}
			}
		}
	}
	ks.Generations = Generations{slots: []policySlot{{floor: 1}, {floor: 1}}, free: []uint64{0, 1}, sweepDue: true}
	ks.Versions.BumpAll()
}

func (g *Generations) IsCurrent(tag, tail uint64) bool {
	for stripe := range stripesOf(tag, tail) {
		if tag&lastTick < g.stripes[stripe] {
			return false
		}
	}
	return tag&lastTick >= g.slots[slotOf(tag)].floor
}

// PolicyOf takes a tag that is current.
func (g *Generations) PolicyOf(tag uint64) cache.PolicyID { return g.slots[slotOf(tag)].id }

func (g *Generations) nextFloor() uint64 {
	g.invalidated, g.sweepDue = true, true
	return g.tick + 1
}

func (g *Generations) Invalidate(policy cache.PolicyID) {
	if slot, known := g.slotOf[policy]; known {
		g.slots[slot].floor = g.nextFloor()
		g.free = append(g.free, slot)
		delete(g.slotOf, policy)
	}
}

// InvalidateGroup ends the group's copies and leases, and the replies that L1 has of them.
func (ks *Keyspace) InvalidateGroup(group uint64) {
	if g := &ks.Generations; g.stripes != nil {
		ks.Versions.Bump(stripeFor(group))
		g.stripes[stripeFor(group)] = g.nextFloor()
	}
}

func (g *Generations) invalidateAll() {
	for policy := range g.slotOf {
		g.Invalidate(policy)
	}
}

// sweepInvalidatedCopies takes one step. Drops may never pause, so it backs off after each sweep.
func (ks *Keyspace) sweepInvalidatedCopies() (more bool) {
	const minBackoffMillis, backoffFactor = 1000, 10
	g := &ks.Generations
	if g.sweepsLeft == 0 {
		if !g.sweepDue || ks.Now < g.nextSweepAt {
			return false
		}
		g.sweepDue, g.sweepsLeft, g.sweepBegan = false, 2*store.Databases, ks.Now
	}
	db := ks.DBs[(g.sweepsLeft-1)/2]
	table, remove := db.Keys, db.DeleteExpired
	if g.sweepsLeft%2 == 1 {
		table, remove = db.Negatives, db.Negatives.Remove
	}
	var entries []hashtable.Entry
	entries, g.sweepCursor = table.Scan(nil, g.sweepCursor, EntriesPerStep)
	for _, entry := range entries {
		if ks.IsDead(entry) {
			remove(entry)
		}
	}
	if g.sweepCursor == 0 {
		g.sweepsLeft--
		g.nextSweepAt = ks.Now + max(minBackoffMillis, backoffFactor*(ks.Now-g.sweepBegan))
	}
	return g.sweepsLeft > 0
}
