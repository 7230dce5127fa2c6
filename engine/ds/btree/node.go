package btree

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A node is an array of items, the first of which holds only the number of the others.
// A leaf's item is a score and its member's address. An inner node's is a copy of the lowest item
// under a child, then that child's address and the number of members under it.
type node struct {
	words  []uint64
	height int // with a field more, the compiler would not keep a node in registers
}

const (
	maxItems = 31

	scoreWord, memberWord, childWord, countWord = 0, 1, 2, 3
)

// strideAt is the number of words to an item.
func strideAt(height int) int {
	if height == 0 {
		return 2
	}
	return 4
}

func (s *Set) node(r arena.Ref, height int) node {
	return node{unsafex.Words(s.arena.Bytes(r)), height}
}

func (s *Set) below(parent node, i int) node { return s.node(parent.child(i), parent.height-1) }

func (s *Set) newNode(height int) (arena.Ref, node) {
	r := s.arena.Alloc(8 * strideAt(height) * (1 + maxItems))
	s.nodeBytes += s.arena.Size(r)
	n := s.node(r, height)
	n.words[0] = 0
	return r, n
}

func (s *Set) freeNode(r arena.Ref) {
	s.nodeBytes -= s.arena.Size(r)
	s.arena.Free(r)
}

func (s *Set) name(n node, i int) []byte { return hashtable.EntryAt(s.arena, n.member(i)).Key() }

func (n node) len() int                 { return int(n.words[0]) }
func (n node) word(i, word int) *uint64 { return &n.words[(i+1)*strideAt(n.height)+word] }
func (n node) score(i int) float64      { return math.Float64frombits(*n.word(i, scoreWord)) }
func (n node) member(i int) arena.Ref   { return arena.Ref(*n.word(i, memberWord)) }
func (n node) child(i int) arena.Ref    { return arena.Ref(*n.word(i, childWord)) }
func (n node) count(i int) int          { return int(*n.word(i, countWord)) }

func (n node) items(from, to int) []uint64 {
	return n.words[(from+1)*strideAt(n.height) : (to+1)*strideAt(n.height)]
}

// scoresBelow counts the items whose score is less. It looks at every fourth and then at three more,
// with loads that do not wait for each other and without a branch to mispredict.
func (n node) scoresBelow(score float64) (count int) {
	const group = 4
	length, words, stride := n.len(), n.words, strideAt(n.height)
	isBelow := func(i int) (one int) {
		if math.Float64frombits(words[(i+1)*stride]) < score {
			one = 1
		}
		return one & ((i - length) >> 63) // past the end there is only rubbish
	}
	for i := group - 1; i < maxItems; i += group {
		count += isBelow(i)
	}
	count *= group
	return count + isBelow(count) + isBelow(count+1) + isBelow(count+2)
}

// countBefore is the number of members under the first i items.
func (n node) countBefore(i int) (count int) {
	if n.height == 0 {
		return i
	}
	for j := range i {
		count += n.count(j)
	}
	return count
}

// indexOf finds a member that is in this leaf, without a look at any name.
func (n node) indexOf(member arena.Ref) (i int) {
	for n.member(i) != member {
		i++
	}
	return i
}

// open makes room for an item at i.
func (n node) open(i int) {
	copy(n.items(i+1, n.len()+1), n.items(i, n.len()))
	n.words[0]++
}

func (n node) drop(from, to int) {
	copy(n.items(from, n.len()), n.items(to, n.len()))
	n.words[0] -= uint64(to - from)
}

// take moves another node's items, from one on, to the end of this one.
func (n node) take(other node, from int) {
	moved := other.len() - from
	copy(n.items(n.len(), n.len()+moved), other.items(from, other.len()))
	n.words[0] += uint64(moved)
	other.words[0] = uint64(from)
}

// copyLowest makes item i name the lowest member under a child.
func (n node) copyLowest(i int, child node) {
	*n.word(i, scoreWord), *n.word(i, memberWord) = *child.word(0, scoreWord), *child.word(0, memberWord)
}

// describe fills in all of a parent's item i.
func (s *Set) describe(parent node, i int, child arena.Ref) {
	n := s.node(child, parent.height-1)
	parent.copyLowest(i, n)
	*parent.word(i, childWord), *parent.word(i, countWord) = uint64(child), uint64(n.countBefore(n.len()))
}
