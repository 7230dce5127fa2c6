package l1

import (
	"math/bits"
	"sync/atomic"
)

// A request's heat rises by one each time it comes. From hotAt on it is looked up and stored.
const (
	newHeat = 8
	hotAt   = 16
	hottest = 40
	// staleCost is about how many hits pay for storing a reply again.
	staleCost = 4
	heatMask  = 0xff
)

// hotFilter is a direct-mapped admission filter before ristretto, a lookup in which costs more than one in
// the engine. It turns cold and fast-changing requests away, and points hot ones straight to their entries.
// Its updates may race: the heat is only a guide, and an entry is checked before use.
type hotFilter []cell

type cell struct {
	heat  atomic.Uint32 // part of the owning request's hash, above its heat
	entry atomic.Pointer[entry]
}

func newHotFilter(cells int64) hotFilter {
	return make(hotFilter, 1<<bits.Len64(uint64(min(cells, 1<<22)-1)))
}

func (f hotFilter) cell(hash uint64) *cell { return &f[hash&uint64(len(f)-1)] }

// forget lets go of an entry that ristretto has evicted, refused or replaced.
func (f hotFilter) forget(e *entry) {
	if e != nil {
		e.evicted.Store(true)
		f.cell(e.hash).entry.CompareAndSwap(e, nil)
	}
}

func (c *cell) publish(e *entry) {
	c.entry.Store(e)
	if e.evicted.Load() { // forget came first
		c.entry.CompareAndSwap(e, nil)
	}
}

func ownerOf(hash uint64) uint32 { return uint32(hash>>32) &^ heatMask }

// warm counts a request and reports whether it is hot.
func (c *cell) warm(hash uint64) bool {
	old := c.heat.Load()
	switch heat := old & heatMask; {
	case old-heat == ownerOf(hash):
		if heat < hottest {
			c.heat.Store(old + 1)
		}
		return heat+1 >= hotAt
	case heat > newHeat:
		c.heat.Store(old - 1) // a colliding request must bring the heat down before it takes the cell
	default:
		c.heat.Store(ownerOf(hash) | newHeat)
	}
	return false
}

// cool counts a reply gone stale, and reports whether the request is still hot.
func (c *cell) cool(hash uint64) bool {
	if old := c.heat.Load(); old&^heatMask == ownerOf(hash) && old&heatMask >= hotAt+staleCost {
		c.heat.Store(old - staleCost)
		return true
	}
	c.resetHeat(hash)
	return false
}

// resetHeat makes a request cold, so that it must become hot again from zero.
func (c *cell) resetHeat(hash uint64) { c.heat.Store(ownerOf(hash)) }
