package quicklist

// Compact takes a step in the arena's compaction, and returns the next cursor; 0 is both the first and the last.
func (d *Quicklist) Compact(cursor uint64) (next uint64) {
	if cursor < uint64(len(d.chunks)) {
		if c := &d.chunks[cursor]; d.arena.IsLeaving(c.block) {
			d.frozen.WillChange(c.block)
			c.block = d.arena.Relocate(c.block)
		}
	}
	if cursor+1 >= uint64(len(d.chunks)) {
		return 0
	}
	return cursor + 1
}
