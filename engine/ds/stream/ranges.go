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
	for b := s.blocks.floor(to); b != nil && !b.value.last.Before(from); b = s.blockBefore(b) {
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
	}
}

func (s *Stream) blockBefore(b *item[block]) *item[block] {
	before, _ := b.id.Previous() // no entry has the least ID
	return s.blocks.floor(before)
}

// Weigh returns about how many entries follow one, up to an ID on either side of it and up to a limit, and
// the bytes of their names and values. It counts whole blocks, and reads no entry.
func (s *Stream) Weigh(at, end ID, limit int64) (entries, bytes int) {
	add := func(b *item[block]) (more bool) {
		live := int(b.value.live)
		entries += live
		bytes += int(b.value.end-b.value.start) + live*len(s.reader(b).names)
		return int64(entries) < limit
	}
	first := s.blocks.floor(at)
	if end.Before(at) {
		for b := first; b != nil && !b.value.last.Before(end) && add(b); {
			b = s.blockBefore(b)
		}
		return entries, bytes
	}
	for b := range s.blocks.from(first.id) {
		if end.Before(b.id) || !add(b) {
			break
		}
	}
	return entries, bytes
}
