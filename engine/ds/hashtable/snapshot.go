package hashtable

// SnapshotIterator visits each entry that a table had when the iterator began, once and as it was then, while the
// table goes on changing. An entry that is about to change has its visit early.
//
// An entry is behind the iterator when its Visited mark agrees with the table's. Beginning an iterator flips
// the table's, so one must be stepped to its end before the next begins.
type SnapshotIterator struct {
	table *Table
	// visit reports whether the step has done enough. It may not change this table.
	visit   func(Entry) (enough bool)
	cursor  uint64
	entries []Entry
}

// BeginSnapshot takes constant time.
func (t *Table) BeginSnapshot(visit func(Entry) (enough bool)) *SnapshotIterator {
	t.visited ^= Visited
	t.iterator = &SnapshotIterator{table: t, visit: visit}
	return t.iterator
}

// WillChange must come before a write to an entry's value, or to an object that it refers to.
// It must also come before Reshape and its kin, which are too hot to check. Remove calls it.
func (t *Table) WillChange(e Entry) {
	if t.iterator != nil {
		t.iterator.reach(e)
	}
}

func (p *SnapshotIterator) reach(e Entry) (enough bool) {
	if Mark(e.bytes[1])&Visited == p.table.visited {
		return false
	}
	e.Flip(Visited)
	return p.visit(e)
}

// Step visits some entries, and reports whether none is left.
func (p *SnapshotIterator) Step() (done bool) {
	const entriesPerStep = 128
	t := p.table
	if t.iterator != p {
		return true
	}
	var next uint64
	p.entries, next = t.Scan(p.entries[:0], p.cursor, entriesPerStep)
	for _, e := range p.entries {
		if p.reach(e) {
			return false // the next step skips those that are marked
		}
	}
	p.cursor = next
	if next == 0 {
		t.iterator = nil
	}
	return next == 0
}
