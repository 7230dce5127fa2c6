package stream

import (
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
)

// Node is the entries of one block. It is good until the stream changes.
type Node struct {
	// Len is at least 1.
	Len   int
	start int
	reader
}

func (n Node) All(yield func(Entry) bool) {
	for offset := n.start; offset < len(n.bytes); {
		e, next := n.at(offset)
		if n.isLive(offset) && !yield(e) {
			return
		}
		offset = next
	}
}

// Nodes yields each block.
func (s *Stream) Nodes(yield func(Node) bool) {
	for b := range s.blocks.from(ID{}) {
		if !yield(Node{int(b.value.live), b.value.start, s.reader(b)}) {
			return
		}
	}
}

// Freeze returns a function that gives the blocks as they are now, whatever happens to the stream
// meanwhile. There must be one, and it must be called until the last before the next Freeze.
func (s *Stream) Freeze() func() (n Node, last bool) {
	type outline struct {
		live, start int
		baseMillis  uint64
	}
	s.frozen = arena.Freeze(s.blocks.count)
	outlines := make([]outline, 0, s.blocks.count)
	for b := range s.blocks.from(ID{}) {
		s.frozen.Add(b.value.ref, s.arena.Bytes(b.value.ref)[:b.value.end])
		outlines = append(outlines, outline{int(b.value.live), b.value.start, b.id.Millis})
	}
	return func() (Node, bool) {
		bytes, i, last := s.frozen.Next()
		if last {
			s.frozen = nil
		}
		names, _ := listpack.List(bytes).At(0)
		return Node{outlines[i].live, outlines[i].start, reader{bytes, names, outlines[i].baseMillis}}, last
	}
}

// FreezeGroups returns the groups as they are now, in order of name. They belong to no stream,
// and another goroutine may read their consumers and pending entries while the stream changes.
func (s *Stream) FreezeGroups() []*Group {
	groups := s.Groups()
	for i, g := range groups {
		groups[i] = g.cloneFor(nil)
	}
	return groups
}
