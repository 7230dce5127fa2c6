package btree

import (
	"sort"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A position is where a member belongs in the order.
type position struct {
	score float64
	name  []byte
	ref   arena.Ref
}

func positionOf(member hashtable.Entry) *position {
	return &position{Score(member.Value()), member.Key(), member.Ref()}
}

// itemsUpTo counts the items at or before a position. Each name costs a cache miss, so ties are bisected.
func (s *Set) itemsUpTo(n node, p *position) int {
	low := n.scoresBelow(p.score)
	high := low
	for high < n.len() && n.score(high) == p.score {
		high++
	}
	for low < high {
		if middle := (low + high) / 2; string(s.name(n, middle)) <= string(p.name) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (s *Set) childFor(n node, p *position) int { return max(s.itemsUpTo(n, p)-1, 0) }

// insert adds a member under a node. If that splits the node, it returns the upper half.
func (s *Set) insert(n node, p *position) (sibling arena.Ref) {
	if n.height == 0 {
		leaf, i, sibling := s.openItem(n, s.itemsUpTo(n, p))
		leaf.setMember(i, p.score, p.ref)
		return sibling
	}
	i := s.childFor(n, p)
	child := s.below(n, i)
	upper := s.insert(child, p)
	if upper == 0 {
		n.copyLowest(i, child)
		n.setCount(i, n.count(i)+1)
		return 0
	}
	s.describe(n, i, n.child(i))
	parent, i, sibling := s.openItem(n, i+1)
	s.describe(parent, i, upper)
	return sibling
}

// openItem makes room for an item at i, splitting a full node, and returns where that room is.
func (s *Set) openItem(n node, i int) (_ node, _ int, sibling arena.Ref) {
	if n.len() == maxItems {
		kept := maxItems / 2
		if i == maxItems { // members that come in order, as timestamps do, leave nearly full nodes behind
			kept = orderlyItems
		}
		var upper node
		sibling, upper = s.newNode(n.height)
		upper.take(n, kept, maxItems)
		if i > kept {
			n, i = upper, i-kept
		}
	}
	n.open(i)
	return n, i, sibling
}

func (s *Set) remove(n node, p *position) {
	if n.height == 0 {
		i := n.indexOf(p.ref)
		n.drop(i, i+1)
		return
	}
	i := s.childFor(n, p)
	s.remove(s.below(n, i), p)
	n.setCount(i, n.count(i)-1)
	s.mend(n, i)
}

// cut removes a range of ranks under a node, from the table too. The range may reach past either end.
func (s *Set) cut(n node, from, to int) {
	if n.height == 0 {
		from, to = max(from, 0), min(to, n.len())
		for i := from; i < to; i++ {
			s.members.Remove(hashtable.EntryAt(s.arena, n.member(i)))
		}
		n.drop(from, to)
		return
	}
	i, start := 0, 0
	for ; i < n.len() && start < to; i++ {
		count := n.count(i)
		if overlap := min(to, start+count) - max(from, start); overlap > 0 {
			s.cut(s.below(n, i), from-start, to-start)
			n.setCount(i, count-overlap)
		}
		start += count
	}
	for i--; i >= 0; i-- {
		s.mend(n, i)
	}
}

// mend follows a removal under child i: it frees an empty child, and joins a sparse one to its neighbour.
func (s *Set) mend(n node, i int) {
	child := s.below(n, i)
	if child.len() == 0 {
		s.freeNode(n.child(i))
		n.drop(i, i+1)
		return
	}
	n.copyLowest(i, child)
	if child.len() > maxItems/3 || n.len() == 1 {
		return
	}
	i = min(i, n.len()-2)
	if lower, upper := s.below(n, i), s.below(n, i+1); lower.len()+upper.len() <= orderlyItems {
		lower.take(upper, 0, upper.len())
		n.setCount(i, n.count(i)+n.count(i+1))
		s.freeNode(n.child(i + 1))
		n.drop(i+1, i+2)
	}
}

// countWhile counts the leading members for which a condition holds.
func (s *Set) countWhile(holds func(n node, i int) bool) (count int) {
	for n := s.node(s.root, s.height); ; {
		i := sort.Search(n.len(), func(i int) bool { return !holds(n, i) })
		if n.height == 0 || i == 0 {
			return count + i
		}
		count += n.countBefore(i - 1)
		n = s.below(n, i-1)
	}
}

// walk is Walk under a node that has size members. The range may reach past either end.
func (s *Set) walk(n node, size, from, to int, backward bool, visit func([]byte, float64) bool) (more bool) {
	if n.height == 0 {
		return s.walkLeaf(n, max(from, 0), min(to, size), backward, visit)
	}
	for step, passed := 0, 0; step < n.len(); step++ {
		i, start := step, passed
		if backward {
			i = n.len() - 1 - step
			start = size - passed - n.count(i)
		}
		count := n.count(i)
		if start < to && from < start+count && !s.walk(s.below(n, i), count, from-start, to-start, backward, visit) {
			return false
		}
		passed += count
	}
	return true
}

func (s *Set) walkLeaf(n node, from, to int, backward bool, visit func([]byte, float64) bool) (more bool) {
	var touched byte
	for i := from; i < to; i++ { // overlaps the cache misses
		touched += s.arena.Bytes(n.member(i))[0]
	}
	s.touched = touched
	i, step := from, 1
	if backward {
		i, step = to-1, -1
	}
	for ; from <= i && i < to; i += step {
		if !visit(s.name(n, i), n.score(i)) {
			return false
		}
	}
	return true
}
