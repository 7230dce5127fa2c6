package btree

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// Compact takes a step in the arena's compaction, and returns the next cursor; 0 is both the first and
// the last. An odd cursor is a rank, and an even one is the table's own, whose turn comes first.
func (s *Set) Compact(cursor uint64) (next uint64) {
	if cursor%2 == 0 {
		return max(1, s.members.CompactIndex(cursor))
	}
	var end int
	s.root, end = s.relocate(s.root, s.height, int(cursor/2))
	if end >= s.Len() {
		return 0
	}
	return uint64(2*end + 1)
}

// relocate moves the leaf that holds a rank, its members and the nodes above it. It returns the
// subtree's address, and the rank after that leaf.
func (s *Set) relocate(r arena.Ref, height, rank int) (_ arena.Ref, end int) {
	r = s.arena.Relocate(r)
	n := s.node(r, height)
	if height == 0 {
		for i := range n.len() {
			n.setMember(i, n.score(i), s.members.Relocate(n.member(i)))
		}
		return r, n.len()
	}
	i, start := 0, 0
	for ; i < n.len()-1 && start+n.count(i) <= rank; i++ {
		start += n.count(i)
	}
	child, end := s.relocate(n.child(i), height-1, rank-start)
	n.setChild(i, child)
	n.copyLowest(i, s.below(n, i))
	return r, start + end
}
