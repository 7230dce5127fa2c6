package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A copy's tag holds, from its lowest bit up: the tick at which it was made, its policy's slot,
// its group's stripe (0 for none), and whether it is provisional.
const (
	tickBits   = 33
	slotBits   = 12
	stripeBits = 18

	lastTick       = 1<<tickBits - 1
	stripeShift    = tickBits + slotBits
	provisionalTag = 1 << (stripeShift + stripeBits)
)

func slotOf(tag uint64) uint64   { return tag >> tickBits & (1<<slotBits - 1) }
func stripeOf(tag uint64) uint64 { return tag >> stripeShift & (1<<stripeBits - 1) }

func stripeFor(group uint64) uint64 { return group%(1<<stripeBits-1) + 1 }

func isGrouped(tag uint64) bool     { return stripeOf(tag) != 0 }
func isProvisional(tag uint64) bool { return tag&provisionalTag != 0 }

// generations lets all copies of a policy, or of a group, be voided at once: each has a floor,
// and a copy made at an earlier tick is dead.
type generations struct {
	tick uint64
	// voided says that some floor is above tick, so that the next copy needs a new one.
	voided bool

	slotOf  map[cache.PolicyID]uint64
	slots   []policySlot
	free    []uint64
	stripes []uint64 // their floors; nil until a copy has a group

	// The sweep frees voided copies that nobody asks for again.
	sweepDue    bool
	sweepsLeft  int // one database's keys or nulls each
	sweepCursor uint64
	sweepBegan  int64
	sweepRests  int64 // until then
}

type policySlot struct {
	id    cache.PolicyID
	floor uint64
}

// newTag returns the tag for a copy or lease that is made now.
func (e *Engine) newTag(policy cache.PolicyID, group uint64) uint64 {
	g := &e.generations
	slot, known := g.slotOf[policy]
	if g.tick == lastTick || !known && len(g.free) == 0 && len(g.slots) == 1<<slotBits {
		e.restartGenerations()
		known = false
	}
	if g.voided || g.tick == 0 {
		g.tick, g.voided = g.tick+1, false
	}
	if !known {
		slot = g.assign(policy)
	}
	tag := slot<<tickBits | g.tick
	if group != 0 {
		if g.stripes == nil {
			g.stripes = make([]uint64, 1<<stripeBits)
		}
		tag |= stripeFor(group) << stripeShift
	}
	return tag
}

func (g *generations) assign(policy cache.PolicyID) (slot uint64) {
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
func (e *Engine) restartGenerations() {
	const deadTag = 1 << tickBits // tick 0 of slot 1
	for _, db := range e.dbs {
		clear(db.leases)
		for _, table := range []*packed.Table{db.keys, db.nulls} {
			for entry := range table.All() {
				if entry.Tag() != 0 {
					table.SetLifetime(entry, entry.Deadline(), deadTag) // in place, as its size stays
				}
			}
		}
	}
	e.generations = generations{slots: []policySlot{{floor: 1}, {floor: 1}}, free: []uint64{0, 1}, sweepDue: true}
	e.versions.BumpAll()
}

func (g *generations) isCurrent(tag uint64) bool {
	tick, stripe := tag&lastTick, stripeOf(tag)
	return tick >= g.slots[slotOf(tag)].floor && (stripe == 0 || tick >= g.stripes[stripe])
}

// policyOf takes a tag that is current.
func (g *generations) policyOf(tag uint64) cache.PolicyID { return g.slots[slotOf(tag)].id }

func (g *generations) nextFloor() uint64 {
	g.voided, g.sweepDue = true, true
	return g.tick + 1
}

// void reports whether the policy may have had copies.
func (g *generations) void(policy cache.PolicyID) bool {
	slot, known := g.slotOf[policy]
	if known {
		g.slots[slot].floor = g.nextFloor()
		g.free = append(g.free, slot)
		delete(g.slotOf, policy)
	}
	return known
}

func (g *generations) voidGroup(group uint64) {
	if g.stripes != nil {
		g.stripes[stripeFor(group)] = g.nextFloor()
	}
}

func (g *generations) voidAll() {
	for policy := range g.slotOf {
		g.void(policy)
	}
}

// sweepVoidedCopies takes one step. Drops may never pause, so each sweep is followed by a rest.
func (e *Engine) sweepVoidedCopies() (more bool) {
	const shortestRestMillis, restsPerSweep = 1000, 10
	g := &e.generations
	if g.sweepsLeft == 0 {
		if !g.sweepDue || e.now < g.sweepRests {
			return false
		}
		g.sweepDue, g.sweepsLeft, g.sweepBegan = false, 2*store.Databases, e.now
	}
	db := e.dbs[(g.sweepsLeft-1)/2]
	table, remove := db.keys, db.bury
	if g.sweepsLeft%2 == 1 {
		table, remove = db.nulls, db.nulls.Remove
	}
	var entries []packed.Entry
	entries, g.sweepCursor = table.Scan(nil, g.sweepCursor, entriesPerStep)
	for _, entry := range entries {
		if e.isDead(entry) {
			remove(entry)
		}
	}
	if g.sweepCursor == 0 {
		g.sweepsLeft--
		g.sweepRests = e.now + max(shortestRestMillis, restsPerSweep*(e.now-g.sweepBegan))
	}
	return g.sweepsLeft > 0
}
