package stream

import (
	"iter"
	"maps"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
)

// Node is the entries of one block. It is good until the stream changes.
type Node struct {
	// Len is at least 1, but for the place of a long block in Freeze.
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
		if !yield(Node{int(b.value.live), int(b.value.start), s.reader(b)}) {
			return
		}
	}
}

// Freeze returns a function that gives the blocks as they are now, whatever happens to the stream
// meanwhile. There must be one, and it must be called until the last before the next Freeze.
// Long blocks go to long at once, which may pin them, and have no entries in their turn. Texts never change in place.
func (s *Stream) Freeze(long func(arena.Ref, Node)) func() (n Node, last bool) {
	type outline struct {
		live, start int
		baseMillis  uint64
	}
	s.frozen = arena.Freeze(int(s.blocks.count))
	outlines := make([]outline, 0, int(s.blocks.count))
	for b := range s.blocks.from(ID{}) {
		if !s.frozen.Add(b.value.ref, s.arena.Bytes(b.value.ref)[:b.value.end]) {
			long(b.value.ref, Node{int(b.value.live), int(b.value.start), s.reader(b)})
		}
		outlines = append(outlines, outline{int(b.value.live), int(b.value.start), b.id.Millis})
	}
	return func() (Node, bool) {
		bytes, i, last := s.frozen.Next()
		if last {
			s.frozen = nil
		}
		if bytes == nil {
			return Node{}, last
		}
		names, _ := listpack.List(bytes).At(0)
		return Node{outlines[i].live, outlines[i].start, reader{bytes, names, outlines[i].baseMillis}}, last
	}
}

// AllGroups yields the groups in no order, which unlike Groups takes no memory.
func (s *Stream) AllGroups() iter.Seq[*Group] { return maps.Values(s.groups) }

// AllConsumers is the same for a group's consumers.
func (g *Group) AllConsumers() iter.Seq[*Consumer] { return maps.Values(g.consumers) }

// Deliveries yields what is pending, without its owners. If frozen, that is what is pending now,
// and another goroutine may read it while the group changes.
func (g *Group) Deliveries(frozen bool) iter.Seq[Pending] {
	pending := g.pending.view(frozen)
	return func(yield func(Pending) bool) {
		for d := range pending.from(ID{}) {
			if !yield(Pending{ID: d.id, Time: d.value.time, Count: d.value.count}) {
				return
			}
		}
	}
}

// PendingIDs is Deliveries for one consumer.
func (c *Consumer) PendingIDs(frozen bool) iter.Seq[ID] {
	pending := c.pending.view(frozen)
	return func(yield func(ID) bool) {
		for owned := range pending.from(ID{}) {
			if !yield(owned.id) {
				return
			}
		}
	}
}
