package stream

import "iter"

// Range yields the entries from one ID to another, both included.
func (s *Stream) Range(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { s.walkForward(from, to, yield) }
}

// Backward yields what Range does, last first.
func (s *Stream) Backward(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { s.walkBackward(from, to, yield) }
}

func (s *Stream) walkForward(from, to ID, yield func(Entry) bool) {
	start := from
	if b := s.blocks.floor(from); b != nil && !b.value.last.Before(from) {
		start = b.id
	}
	for b := range s.blocks.from(start) {
		r := s.reader(b)
		for offset := r.seek(int(b.value.start), from); offset < int(b.value.end); {
			e, next := r.at(offset)
			if to.Before(e.ID) || r.isLive(offset) && !yield(e) {
				return
			}
			offset = next
		}
	}
}

func (s *Stream) walkBackward(from, to ID, yield func(Entry) bool) {
	for b := s.blocks.floor(to); b != nil && !b.value.last.Before(from); {
		r := s.reader(b)
		// The last entry is often all that is wanted, and the only one found without reading those before it.
		if e, _ := r.at(int(b.value.lastAt)); r.isLive(int(b.value.lastAt)) && !to.Before(e.ID) && !yield(e) {
			return
		}
		offsets := make([]int, 0, 128)
		for offset := r.seek(int(b.value.start), from); offset < int(b.value.lastAt); {
			id, _, next := r.headAt(offset)
			if to.Before(id) {
				break
			}
			if r.isLive(offset) {
				offsets = append(offsets, offset)
			}
			offset = next
		}
		for i := len(offsets) - 1; i >= 0; i-- {
			if e, _ := r.at(offsets[i]); !yield(e) {
				return
			}
		}
		before, _ := b.id.Previous() // no entry has the least ID
		b = s.blocks.floor(before)
	}
}
