package engine

import (
	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/l2"
)

// A tag is a policy's index above the number of its generation.
const generationBits = 44

// generations lets all of a policy's copies be voided at once: each carries a tag, and is dead
// from the moment that its policy has another.
type generations struct {
	indexOf  map[l2.PolicyID]int
	policies []policyGeneration

	// The sweep frees voided copies that nobody asks for again.
	sweepsLeft  int // one database's keys or nulls each
	sweepTable  int
	sweepCursor uint64
}

type policyGeneration struct {
	id  l2.PolicyID
	tag uint64
	// used says that a copy may carry the tag.
	used bool
}

// current returns the tag for a policy's new copies.
func (g *generations) current(policy l2.PolicyID) uint64 {
	index, known := g.indexOf[policy]
	if !known {
		if index = len(g.policies); index == 0 {
			g.indexOf = map[l2.PolicyID]int{}
		}
		g.indexOf[policy] = index
		g.policies = append(g.policies, policyGeneration{id: policy, tag: uint64(index)<<generationBits | 1})
	}
	g.policies[index].used = true
	return g.policies[index].tag
}

func (g *generations) isCurrent(tag uint64) bool { return g.policies[tag>>generationBits].tag == tag }

func (g *generations) policyOf(tag uint64) l2.PolicyID { return g.policies[tag>>generationBits].id }

func (g *generations) void(policy l2.PolicyID) {
	if index, known := g.indexOf[policy]; known && g.policies[index].used {
		g.policies[index].tag++
		g.policies[index].used = false
		g.sweepsLeft = 2*l2.Databases + 1 // the table under way is swept again from its start
	}
}

func (g *generations) voidAll() {
	for policy := range g.indexOf {
		g.void(policy)
	}
}

func (e *Engine) sweepVoidedCopies() (more bool) {
	g := &e.generations
	if g.sweepsLeft == 0 {
		return false
	}
	db := e.dbs[g.sweepTable/2]
	table, remove := db.keys, db.bury
	if g.sweepTable%2 == 1 {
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
		g.sweepTable = (g.sweepTable + 1) % (2 * l2.Databases)
		g.sweepsLeft--
	}
	return g.sweepsLeft > 0
}
