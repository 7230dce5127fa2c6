package hashtable

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// Relocate is Arena.Relocate for an entry's address.
func (t *Table) Relocate(r arena.Ref) arena.Ref {
	if !t.arena.IsLeaving(r) {
		return r
	}
	hash, moved := Hash(EntryAt(t.arena, r).Key()), t.arena.Relocate(r)
	s := t.segmentOf(hash)
	s.slots[s.indexOf(newSlot(hash, r))] = uint64(newSlot(hash, moved))
	return moved
}

// Compact relocates one segment with its entries, and returns the next cursor; 0 is both the first and the last.
func (t *Table) Compact(cursor uint64) (next uint64) {
	if len(t.segments) > 0 {
		t.relocateEntries(t.segmentOf(cursor).slots)
	}
	return t.CompactIndex(cursor)
}

// relocateEntries finds all that must move before it moves any, so that their cache misses overlap.
func (t *Table) relocateEntries(slots []uint64) {
	var words [maxSlots]uint64
	var places [maxSlots]uint16
	n, a := 0, t.arena
	for i, word := range slots {
		if a.IsLeaving(slot(word).ref()) {
			words[n], places[n] = word, uint16(i)
			n++
		}
	}
	t.touchEntries(words[:n])
	for i, word := range words[:n] {
		r := slot(word).ref()
		slots[places[i]] = word - uint64(r) + uint64(t.arena.Relocate(r))
	}
}

// CompactIndex is Compact without the entries, for a caller who keeps their addresses.
func (t *Table) CompactIndex(cursor uint64) (next uint64) {
	if len(t.segments) == 0 {
		return 0
	}
	s := t.segmentOf(cursor)
	if t.arena.IsLeaving(s.block) {
		t.replace(len(s.slots), s.prefix, s.depth, s)
	}
	return uint64(s.prefix)<<32 + 1<<(64-s.depth)
}
