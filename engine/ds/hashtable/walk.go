package hashtable

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// All yields every entry. Nothing may be inserted or removed meanwhile.
func (t *Table) All() iter.Seq[Entry] { return t.entriesIn(t.segments...) }

func (t *Table) entriesIn(segments ...*segment) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var batch slotBatch
		for _, s := range segments {
			for slots := range slices.Chunk(s.slots, batchBytes) {
				for _, found := range t.gather(&batch, slots) {
					if !yield(t.entry(found)) {
						return
					}
				}
			}
		}
	}
}

// A slotBatch is room for slots whose entries are read together, so that their cache misses overlap.
type slotBatch [batchSlots]slot

const batchSlots, batchBytes = 64, batchSlots * slotSize

// gather returns the slots that are not empty, without a branch to mispredict for each, and prefetches their entries.
func (t *Table) gather(batch *slotBatch, slots slotArray) []slot {
	var n uint64
	for i := range slots.len() {
		found := slots.at(i)
		batch[n%batchSlots] = found
		n += uint64(found|-found) >> 63
	}
	t.touchEntries(batch[:n])
	return batch[:n]
}

// Random returns any entry with equal chance, or the zero Entry if there is none.
func (t *Table) Random() Entry {
	for t.count > 0 {
		s := t.segments[rand.IntN(len(t.segments))]
		if found := s.slots.at(rand.IntN(s.slots.len())); found != 0 {
			return t.entry(found)
		}
	}
	return Entry{}
}

// Scan appends about count entries from the cursor on, and returns the next cursor; 0 is both the
// first and the last. An entry that is in the table from start to end comes at least once.
//
// The cursor names a segment and a rank within it. If that segment has since split, the rank holds
// for its first half and the others start afresh. If it has been joined, the whole starts afresh.
// So entries can repeat, but none is passed over.
func (t *Table) Scan(dst []Entry, cursor uint64, count int) (_ []Entry, next uint64) {
	if t.count == 0 {
		return dst, 0
	}
	prefix, depth, rank := splitCursor(cursor)
	s := t.segmentOf(uint64(prefix) << 32)
	if s.depth < depth {
		rank = 0
	}
	var scratch slotBatch
	for want := len(dst) + min(count, t.count+1); len(dst) < want; {
		end := min(maxSlots, rank+1+(want-len(dst))*maxSlots/max(s.count, 1))
		dst = t.appendEntries(dst, s.appendRanks(scratch[:0], rank, end))
		rank = end
		if rank < maxSlots {
			continue
		}
		prefix = s.prefix + uint32(uint64(1)<<(32-s.depth))
		if prefix == 0 {
			return dst, 0
		}
		s, rank = t.segmentOf(uint64(prefix)<<32), 0
	}
	return dst, s.cursorAt(rank)
}

// cursorAt numbers the segments as the nodes of a binary heap, so a cursor is at most a few times
// the table's size. Clients pass cursors through floating-point numbers, and Lua prints only 14 digits.
func (s *segment) cursorAt(rank int) uint64 {
	node := (1<<32 | uint64(s.prefix)) >> (32 - s.depth)
	return (node-1)<<homeBits | uint64(rank)
}

// splitCursor takes any number.
func splitCursor(cursor uint64) (prefix uint32, depth uint8, rank int) {
	node := cursor>>homeBits + 1
	depth = uint8(bits.Len64(node) - 1)
	return uint32(node << (64 - depth) >> 32), depth, int(cursor % maxSlots)
}

func (t *Table) appendEntries(dst []Entry, slots []slot) []Entry {
	t.touchEntries(slots)
	for _, found := range slots {
		dst = append(dst, t.entry(found))
	}
	return dst
}

// AppendExpired appends entries whose expiry time is before now, which the caller must then remove or Reschedule.
// It looks only where one may be, and stops after about limit looks; more says that it did.
func (t *Table) AppendExpired(dst []Entry, now int64, limit int) (_ []Entry, more bool) {
	if t.expiring == 0 || t.soonest >= now {
		return dst, false
	}
	soonest := int64(never)
	for range t.segments {
		t.sweep %= len(t.segments)
		s := t.segments[t.sweep]
		if s.soonest < now {
			if limit <= 0 {
				return dst, true
			}
			dst = t.sweepSegment(dst, s, now, &limit)
		}
		soonest = min(soonest, s.soonest)
		t.sweep++
	}
	t.soonest = soonest
	return dst, false
}

// Reschedule gives an entry that AppendExpired has returned a new expiry time, at which it will be returned again.
func (t *Table) Reschedule(e Entry, expireAt int64) {
	hash := Hash(t.SetExpireAt(e, expireAt).Key())
	t.segmentOf(hash).expectExpiry(newSlot(hash, 0), expireAt)
	t.soonest = min(t.soonest, expireAt)
}

func (t *Table) sweepSegment(dst []Entry, s *segment, now int64, limit *int) []Entry {
	const ranks = maxSlots / zones
	var scratch [2 * ranks]slot
	for zone, soonest := range s.byZone {
		if soonest >= now {
			continue
		}
		slots := s.appendRanks(scratch[:0], zone*ranks, (zone+1)*ranks)
		t.touchEntries(slots)
		*limit -= len(slots)
		s.byZone[zone] = never
		for _, found := range slots {
			switch e := t.entry(found); {
			case e.ExpireAt() >= now:
				s.byZone[zone] = min(s.byZone[zone], e.ExpireAt())
			case e.ExpireAt() != 0:
				dst = append(dst, e)
			}
		}
	}
	s.soonest = slices.Min(s.byZone[:])
	return dst
}

// Soonest returns a time before which no entry expires, or 0 if none ever does.
func (t *Table) Soonest() int64 {
	if t.expiring == 0 {
		return 0
	}
	return t.soonest
}
