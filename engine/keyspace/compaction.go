package keyspace

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A compactable owns blocks in the arena. Compact moves a few of them out of the pages that are being
// emptied, and returns the next cursor; 0 is both the first and the last.
type compactable interface {
	Compact(cursor uint64) (next uint64)
}

// A compaction passes over every table and object, between commands, so that pages which deletions
// have left sparse can serve other sizes. What it misses as things change waits for the next.
type compaction struct {
	underWay bool
	place    int // counts the databases' tables, then the objects
	owner    compactable
	cursor   uint64 // within the owner
}

// CompactFor begins or continues a compaction, and reports whether it has more to do after that long.
func (m *Memory) CompactFor(span time.Duration) (more bool) {
	const stepsPerLook = 8 // at the clock
	c := &m.compaction
	if !c.underWay {
		c.underWay = true
		m.arena.BeginCompaction()
	}
	for began := time.Now(); c.underWay && time.Since(began) < span; {
		for i := 0; i < stepsPerLook && c.underWay; i++ {
			m.compactStep(c)
		}
	}
	return c.underWay
}

func (m *Memory) compactStep(c *compaction) {
	owner, exists := m.compactableAt(c.place)
	if !exists {
		m.arena.EndCompaction()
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

func (m *Memory) compactableAt(place int) (_ compactable, exists bool) {
	var tables [3]**hashtable.Table
	if db := place / len(tables); db < len(m.ks.DBs) {
		tables = m.ks.DBs[db].tables()
		return *tables[place%len(tables)], true
	}
	place -= len(m.ks.DBs) * len(tables)
	if place < len(m.ks.Objects.byIndex) {
		return m.ks.Objects.byIndex[place], true
	}
	return nil, false
}
