package hashtable

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// Relocate is Arena.Relocate for an entry's address.
func (t *Table) Relocate(r arena.Ref) arena.Ref {
	if !t.arena.IsLeaving(r) {
		return r
	}
	hash, moved := Hash(EntryAt(t.arena, r).Key()), t.arena.Relocate(r)
	s := t.segmentOf(hash)
	s.slots.set(s.indexOf(newSlot(hash, r)), newSlot(hash, moved))
	return moved
}

// Compact relocates one segment with its entries, and returns the next cursor; 0 is both the first and the last.
func (t *Table) Compact(cursor uint64) (next uint64) {
	if len(t.segments) > 0 {
		t.relocateEntries(t.segmentOf(cursor))
	}
	return t.CompactIndex(cursor)
}

// relocateEntries finds all that must move before it moves any, so that their cache misses overlap.
func (t *Table) relocateEntries(s *segment) {
	var leaving [maxSlots]slot
	var places [maxSlots]uint16
	n := 0
	for i := range s.slots.len() {
		if found := s.slots.at(i); t.arena.IsLeaving(found.ref()) {
			leaving[n], places[n] = found, uint16(i)
			n++
		}
	}
	t.touchEntries(leaving[:n])
	for i, old := range leaving[:n] {
		s.slots.set(int(places[i]), old-slot(old.ref())+slot(t.arena.Relocate(old.ref())))
	}
}

// CompactIndex is Compact without the entries, for a caller who keeps their addresses.
func (t *Table) CompactIndex(cursor uint64) (next uint64) {
	if len(t.segments) == 0 {
		return 0
	}
	s := t.segmentOf(cursor)
	if t.arena.IsLeaving(s.block) {
		t.replace(s.slots.len(), s.prefix, s.depth, s)
	}
	return uint64(s.prefix)<<32 + 1<<(64-s.depth)
}
