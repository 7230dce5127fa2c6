package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A compactable owns blocks in the arena. Compact moves a few of them out of the pages that are being
// emptied, and returns the next cursor; 0 is both the first and the last.
type compactable interface {
	Compact(cursor uint64) (next uint64)
}

// Compact implements compactable.
func (b bloomObject) Compact(uint64) uint64 {
	b.Filter.Compact()
	return 0
}

// A compaction passes over every table and object, between commands, so that pages which deletions
// have left sparse can serve other sizes. What it misses as things change waits for the next.
type compaction struct {
	underWay bool
	place    int // counts the databases' tables, then the objects
	owner    compactable
	cursor   uint64 // within the owner
}

// compactFor begins or continues a compaction, and reports whether it has more to do after that long.
func (e *Engine) compactFor(span time.Duration) (more bool) {
	const stepsPerLook = 8 // at the clock
	c := &e.memory.compaction
	if !c.underWay {
		c.underWay = true
		e.arena.BeginCompaction()
	}
	for began := time.Now(); c.underWay && time.Since(began) < span; {
		for i := 0; i < stepsPerLook && c.underWay; i++ {
			e.compactStep(c)
		}
	}
	return c.underWay
}

func (e *Engine) compactStep(c *compaction) {
	owner, exists := e.compactableAt(c.place)
	if !exists {
		e.arena.EndCompaction()
		*c = compaction{}
		return
	}
	if owner != c.owner {
		c.owner, c.cursor = owner, 0
	}
	if owner != nil {
		c.cursor = owner.Compact(c.cursor)
	}
	if c.cursor == 0 {
		c.place++
	}
}

func (e *Engine) compactableAt(place int) (_ compactable, exists bool) {
	var tables [3]**hashtable.Table
	if db := place / len(tables); db < len(e.dbs) {
		tables = e.dbs[db].tables()
		return *tables[place%len(tables)], true
	}
	if place -= len(e.dbs) * len(tables); place < len(e.objects.byIndex) {
		return e.objects.byIndex[place], true
	}
	return nil, false
}
