package stream

// Compact takes a step in the arena's compaction, and returns the next cursor; 0 is both the first and the last.
func (s *Stream) Compact(cursor uint64) (next uint64) {
	leaves := s.blocks.leaves
	if cursor < uint64(len(leaves)) {
		for i := range leaves[cursor] {
			if b := &leaves[cursor][i].value; s.arena.IsLeaving(b.ref) {
				s.frozen.WillChange(b.ref)
				b.ref = s.arena.Relocate(b.ref)
			}
		}
	}
	if cursor+1 >= uint64(len(leaves)) {
		return 0
	}
	return cursor + 1
}
