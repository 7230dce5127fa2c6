package resp

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// A Guard keeps a Writer's memory in check.
type Guard interface {
	// Grant comes before Buf becomes large, when it must hold least bytes and would grow to size.
	// It returns the capacity to take, or 0 to refuse.
	Grant(least, size int) (capacity int)
}

// overflow is the state of a Writer that has been refused room. Until Truncate it only counts what it is given.
// Buf has no spare capacity meanwhile, so that the quick ways need no check of their own.
type overflow struct {
	overflowed bool
	dropped    int
	whole      []byte // Buf with its capacity
}

// Counter returns a Writer that has overflowed from the start, and so measures a reply without building it.
func Counter(resp3 bool) Writer { return Writer{RESP3: resp3, overflow: overflow{overflowed: true}} }

// Overflowed reports whether a part of the reply was dropped, since the Guard refused room for it.
func (w *Writer) Overflowed() bool { return w.overflowed }

// Wanted is what Len would be had nothing been dropped.
func (w *Writer) Wanted() int { return len(w.Buf) + w.dropped }

// HasRoom reports whether so many more bytes fit in Buf, with its Headroom.
func (w *Writer) HasRoom(bytes int) bool { return bytes+w.Headroom < cap(w.Buf)-len(w.Buf) }

// Reserve makes room for so many more bytes. If it cannot, they count as dropped.
func (w *Writer) Reserve(bytes int) bool { return w.HasRoom(bytes) || w.grow(bytes) }

// Expect says that about so many more bytes follow, so that Buf grows once and not by half at a time.
// It is only a hint: if that much is refused, Buf grows as usual. EndExpected must follow the reply.
func (w *Writer) Expect(bytes int) { w.expected = len(w.Buf) + bytes }

// EndExpected keeps a hint that was too high from enlarging Buf for a later reply.
func (w *Writer) EndExpected() { w.expected = 0 }

func (w *Writer) grow(bytes int) bool {
	const large, slack = 512 << 10, 128
	least, expected := len(w.Buf)+bytes, w.expected
	w.expected = 0
	switch {
	case w.overflowed:
	case w.Guard != nil && expected > max(least, large) && w.growTo(expected, expected+w.Headroom+slack):
		return true
	case w.Guard == nil || least+w.Headroom <= large && bytes <= large/2:
		w.Buf = bulk.Grow(w.Buf, bytes+w.Headroom+1)
		return true
	case w.growTo(least, max(least+slack, len(w.Buf)/2*3)+w.Headroom):
		return true
	default:
		w.overflowed, w.whole, w.Buf = true, w.Buf, slices.Clip(w.Buf)
	}
	w.dropped += bytes
	return false
}

func (w *Writer) growTo(least, size int) (granted bool) {
	capacity := w.Guard.Grant(least, size)
	if capacity > 0 {
		w.Buf = bulk.Append(make([]byte, 0, capacity), w.Buf)
	}
	return capacity > 0
}

// put is Raw for a part of a reply, which the Guard may refuse.
func (w *Writer) put(encoded []byte) {
	if len(encoded) <= cap(w.Buf)-len(w.Buf) || w.grow(len(encoded)) {
		w.Buf = append(w.Buf, encoded...)
	}
}
