package btree

import (
	"encoding/binary"
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A node is up to maxItems items. A leaf's item is a score and its member's address. An inner node's is a copy
// of the lowest item under a child, with that child's address and the number of members under it.
type node struct {
	members  *pairs // the number of items, then each one's score and member
	children *pairs // each one's child and count; nil in a leaf
	height   int
}

// pairs is an array of two words for each item, after two for the node itself. Its fixed length spares bounds checks.
type pairs [pairsSize]byte

const (
	maxItems  = 31
	pairSize  = 16
	pairsSize = (1 + maxItems) * pairSize

	header        = -1   // the index of the pair before the items
	first, second = 0, 8 // the offsets of the words in a pair
)

func (p *pairs) word(i int, offset uint) []byte {
	return p[uint(i+1)*pairSize&(pairsSize-pairSize)+offset:]
}
func (p *pairs) get(i int, offset uint) uint64 { return binary.LittleEndian.Uint64(p.word(i, offset)) }
func (p *pairs) set(i int, offset uint, to uint64) {
	binary.LittleEndian.PutUint64(p.word(i, offset), to)
}
func (p *pairs) items(from, count int) []byte { return p[(from+1)*pairSize:][:count*pairSize] }

func (s *Set) node(r arena.Ref, height int) node {
	block := s.arena.Bytes(r)
	n := node{members: (*pairs)(block), height: height}
	if height > 0 {
		n.children = (*pairs)(block[pairsSize:])
	}
	return n
}

func (s *Set) below(parent node, i int) node { return s.node(parent.child(i), parent.height-1) }

func (s *Set) newNode(height int) (arena.Ref, node) {
	r := s.arena.Alloc(pairsSize * min(1+height, 2))
	s.nodeBytes += s.arena.Size(r)
	n := s.node(r, height)
	n.setLen(0)
	return r, n
}

func (s *Set) freeNode(r arena.Ref) {
	s.nodeBytes -= s.arena.Size(r)
	s.arena.Free(r)
}

func (s *Set) name(n node, i int) []byte { return hashtable.EntryAt(s.arena, n.member(i)).Key() }

func (n node) len() int               { return int(n.members.get(header, first)) }
func (n node) score(i int) float64    { return math.Float64frombits(n.members.get(i, first)) }
func (n node) member(i int) arena.Ref { return arena.Ref(n.members.get(i, second)) }
func (n node) child(i int) arena.Ref  { return arena.Ref(n.children.get(i, first)) }
func (n node) count(i int) int        { return int(n.children.get(i, second)) }

func (n node) setLen(items int)                { n.members.set(header, first, uint64(items)) }
func (n node) setChild(i int, child arena.Ref) { n.children.set(i, first, uint64(child)) }
func (n node) setCount(i, members int)         { n.children.set(i, second, uint64(members)) }

func (n node) setMember(i int, score float64, member arena.Ref) {
	n.members.set(i, first, math.Float64bits(score))
	n.members.set(i, second, uint64(member))
}

// endWith replaces the items from at on with count items of a node, which may be this one, from an index on.
func (n node) endWith(at int, source node, from, count int) {
	copy(n.members.items(at, count), source.members.items(from, count))
	if n.height > 0 {
		copy(n.children.items(at, count), source.children.items(from, count))
	}
	n.setLen(at + count)
}

// scoresBelow counts the items whose score is less. It looks at every fourth and then at three more,
// with loads that do not wait for each other and without a branch to mispredict.
func (n node) scoresBelow(score float64) (count int) {
	length := n.len()
	isBelow := func(i int) (one int) {
		if n.score(i) < score {
			one = 1
		}
		return one & ((i - length) >> 63) // past the end there is only rubbish
	}
	count = 4 * (isBelow(3) + isBelow(7) + isBelow(11) + isBelow(15) + isBelow(19) + isBelow(23) + isBelow(27))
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
func (n node) open(i int) { n.endWith(i+1, n, i, n.len()-i) }

func (n node) drop(from, to int) { n.endWith(from, n, to, n.len()-to) }

// take moves another node's items, from one index up to another, to the end of this one.
func (n node) take(other node, from, to int) {
	n.endWith(n.len(), other, from, to-from)
	other.drop(from, to)
}

// copyLowest makes item i name the lowest member under a child.
func (n node) copyLowest(i int, child node) { n.setMember(i, child.score(0), child.member(0)) }

// describe fills in all of a parent's item i.
func (s *Set) describe(parent node, i int, child arena.Ref) {
	n := s.node(child, parent.height-1)
	parent.copyLowest(i, n)
	parent.setChild(i, child)
	parent.setCount(i, n.countBefore(n.len()))
}
