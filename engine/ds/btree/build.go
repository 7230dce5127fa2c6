package btree

import (
	"iter"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// FromOrdered returns a set of count distinct members that come in order. It builds the tree from its leaves up.
func FromOrdered(a *arena.Arena, count int, members iter.Seq2[[]byte, float64]) *Set {
	s := New(a)
	s.members.Reserve(count)
	level, leaf := []arena.Ref{s.root}, s.node(s.root, 0)
	for member, score := range members {
		if leaf.len() > orderlyItems {
			var ref arena.Ref
			ref, leaf = s.newNode(0)
			level = append(level, ref)
		}
		e, i := s.members.Insert(member, hashtable.Shape{}, ScoreSize), leaf.len()
		putScore(e.Value(), score)
		leaf.setMember(i, score, e.Ref())
		leaf.setLen(i + 1)
	}
	for len(level) > 1 {
		s.height++
		parents := level[:0]
		for children := range slices.Chunk(level, orderlyItems+1) {
			ref, parent := s.newNode(s.height)
			for i, child := range children {
				parent.open(i)
				s.describe(parent, i, child)
			}
			parents = append(parents, ref)
		}
		level = parents
	}
	s.root = level[0]
	return s
}
