package hashtable

// Reserve gives a new table room for so many entries, which spares it moving them as it grows.
func (t *Table) Reserve(entries int) {
	size, depth := minSlots, uint8(0)
	for entries > size<<depth*13/16 {
		if size < maxSlots {
			size *= 2
		} else {
			depth++
		}
	}
	t.directory, t.fullSlots, t.depth = make([]*segment, 1<<depth), make([]*fullSegment, 1<<depth), depth
	for i := range uint32(1) << depth {
		t.openSegment(size, i<<(32-depth), depth)
	}
}
