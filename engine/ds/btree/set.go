// Package btree is a large sorted set: a table from members to scores, and a counted B+ tree that
// orders them by score, then by name. Both lie in an arena, out of the collector's sight.
package btree

import (
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// Set is a sorted set. Ranks count from 0, and no score is NaN.
type Set struct {
	arena     *arena.Arena
	members   *hashtable.Table
	root      arena.Ref
	height    int // 0 when the root is a leaf
	nodeBytes int
	unfreed   []subtree // what Release has yet to free
	touched   byte      // keeps the compiler from removing Walk's early loads
}

type subtree struct {
	root   arena.Ref
	height int
}

// New returns an empty set, which holds memory until it is released.
func New(a *arena.Arena) *Set {
	s := &Set{arena: a, members: hashtable.New(a)}
	s.root, _ = s.newNode(0)
	return s
}

func (s *Set) Len() int { return s.members.Len() }

// Bytes is the arena memory that the set takes.
func (s *Set) Bytes() int { return s.members.Bytes() + s.nodeBytes }

// Members is the table, only to be read. Score decodes its values.
func (s *Set) Members() *hashtable.Table { return s.members }

// Add adds a member that is not in the set.
func (s *Set) Add(member []byte, score float64) {
	s.link(s.members.Insert(member, hashtable.Shape{}, ScoreSize), score)
}

// Rescore changes the score of an entry of Members.
func (s *Set) Rescore(member hashtable.Entry, score float64) {
	s.members.WillChange(member)
	s.unlink(member)
	s.link(member, score)
}

// Remove removes an entry of Members.
func (s *Set) Remove(member hashtable.Entry) {
	s.unlink(member)
	s.members.Remove(member)
}

// RemoveRange removes the members whose rank is at least from and below to.
func (s *Set) RemoveRange(from, to int) {
	s.cut(s.node(s.root, s.height), from, to)
	s.lowerRoot()
}

func (s *Set) link(member hashtable.Entry, score float64) {
	putScore(member.Value(), score)
	sibling := s.insert(s.node(s.root, s.height), &position{score, member.Key(), member.Ref()})
	if sibling == 0 {
		return
	}
	ref, root := s.newNode(s.height + 1)
	for i, child := range [...]arena.Ref{s.root, sibling} {
		root.open(i)
		s.describe(root, i, child)
	}
	s.root, s.height = ref, root.height
}

func (s *Set) unlink(member hashtable.Entry) {
	s.remove(s.node(s.root, s.height), positionOf(member))
	s.lowerRoot()
}

func (s *Set) lowerRoot() {
	for s.height > 0 {
		old, root := s.root, s.node(s.root, s.height)
		switch root.len() {
		case 0:
			s.root, _ = s.newNode(0)
			s.height = 0
		case 1:
			s.root = root.child(0)
			s.height--
		default:
			return
		}
		s.freeNode(old)
	}
}

// Rank returns the rank of an entry of Members.
func (s *Set) Rank(member hashtable.Entry) (rank int) {
	p, n := positionOf(member), s.node(s.root, s.height)
	for n.height > 0 {
		i := s.childFor(n, p)
		rank += n.countBefore(i)
		n = s.below(n, i)
	}
	return rank + n.indexOf(p.ref)
}

// CountScores returns how many scores are below a limit, or equal to it too.
func (s *Set) CountScores(limit float64, orEqual bool) int {
	return s.countWhile(func(n node, i int) bool { return n.score(i) < limit || orEqual && n.score(i) == limit })
}

// CountNames is CountScores for the members themselves. It makes sense only if all scores are equal.
func (s *Set) CountNames(limit []byte, orEqual bool) int {
	return s.countWhile(func(n node, i int) bool {
		name := s.name(n, i)
		return string(name) < string(limit) || orEqual && string(name) == string(limit)
	})
}

// Walk visits the ranks from one up to another, or those backward, until visit returns false.
// The members stay valid until they are removed.
func (s *Set) Walk(from, to int, backward bool, visit func(member []byte, score float64) bool) {
	if from < to {
		s.walk(s.node(s.root, s.height), s.Len(), from, to, backward, visit)
	}
}

// Clone returns a copy that shares nothing.
func (s *Set) Clone() *Set {
	return FromOrdered(s.arena, s.Len(), func(yield func([]byte, float64) bool) { s.Walk(0, s.Len(), false, yield) })
}

// Release frees about limit members, and reports whether none is left.
// From its first call the set is good for nothing else.
func (s *Set) Release(limit int) (done bool) {
	if s.root != 0 {
		s.unfreed, s.root = []subtree{{s.root, s.height}}, 0
	}
	for ; limit > 0 && len(s.unfreed) > 0; limit-- {
		last := s.unfreed[len(s.unfreed)-1]
		s.unfreed = s.unfreed[:len(s.unfreed)-1]
		if n := s.node(last.root, last.height); n.height > 0 {
			for i := range n.len() {
				s.unfreed = append(s.unfreed, subtree{n.child(i), n.height - 1})
			}
		}
		s.freeNode(last.root)
	}
	return len(s.unfreed) == 0 && s.members.Release(limit, nil)
}
