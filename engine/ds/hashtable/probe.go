package hashtable

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// A Probe is a lookup in steps, so that those of a batch can overlap their cache misses though each
// is in another table. It is valid until the table changes.
type Probe struct {
	segment *segment
	want    slot
}

// Probe needs a table that has entries.
func (t *Table) Probe(key []byte) Probe {
	hash := Hash(key)
	return Probe{t.segmentOf(hash), newSlot(hash, 0)}
}

// Touch loads the first slot.
func (p Probe) Touch() uint64 { return uint64(p.segment.slots.at(p.segment.home(p.want))) }

// Guess returns the address of what is very likely the key's entry, or 0, without a look at it.
func (p Probe) Guess() arena.Ref {
	s := p.segment
	i := s.home(p.want)
	for s.slots.at(i) != 0 && !s.slots.at(i).sameHash(p.want) {
		i = s.after(i)
	}
	return s.slots.at(i).ref()
}
