package l1

import (
	"math/bits"
	"sync/atomic"
)

// A request's heat rises by one each time it comes. From hotAt on it is looked up and stored.
const (
	newHeatLevel = 14
	hotAt        = 16
	hottest      = 40
	// staleCost is about how many hits pay for storing a reply again.
	staleCost = 4
	levelMask = 0xff
)

// heat keeps cold and fast-changing requests away from ristretto, which costs more than the engine.
// Each cell holds part of one request's hash and its level. Updates may race; it is only a guide.
type heat []atomic.Uint32

func newHeat(cells int64) heat { return make(heat, 1<<bits.Len64(uint64(min(cells, 1<<22)-1))) }

func (h heat) cell(hash uint64) (cell *atomic.Uint32, owner uint32) {
	return &h[hash&uint64(len(h)-1)], uint32(hash>>32) &^ levelMask
}

// warm counts a request and reports whether it is hot.
func (h heat) warm(hash uint64) bool {
	cell, owner := h.cell(hash)
	old := cell.Load()
	level := old & levelMask
	switch {
	case old-level == owner:
		if level < hottest {
			cell.Store(old + 1)
		}
		return level+1 >= hotAt
	case level > newHeatLevel:
		cell.Store(old - 1) // a rival wears the owner down before it takes the cell
	default:
		cell.Store(owner | newHeatLevel)
	}
	return false
}

// cool counts a reply gone stale, and reports whether the request is still hot.
func (h heat) cool(hash uint64) bool {
	cell, owner := h.cell(hash)
	if old := cell.Load(); old&^levelMask == owner && old&levelMask >= hotAt+staleCost {
		cell.Store(old - staleCost)
		return true
	}
	h.chill(hash)
	return false
}

// chill makes a request earn its place again from nothing.
func (h heat) chill(hash uint64) {
	cell, owner := h.cell(hash)
	cell.Store(owner)
}
