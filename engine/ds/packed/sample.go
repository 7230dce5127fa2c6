package packed

import "math/rand/v2"

// Trait names the entries that a sample is drawn from.
type Trait uint8

const (
	WithDeadline Trait = iota
	WithTag
	Any

	countedTraits = int(Any)
	traitFlags    = flagExpiring | flagTagged
)

func (trait Trait) isIn(flags byte) bool { return trait == Any || flags&(flagExpiring<<trait) != 0 }

// Has reports whether the entry has a trait.
func (e Entry) Has(trait Trait) bool { return trait.isIn(e.bytes[0]) }

// A census knows which segments have entries with a trait, so that even rare ones are found at once.
type census struct {
	entries  int
	segments []*segment
}

// A share is a segment's part in a census.
type share struct{ entries, index int32 }

// countTraits adds or takes away an entry that has these flags.
func (t *Table) countTraits(s *segment, flags byte, sign int32) {
	for trait := range Trait(countedTraits) {
		if trait.isIn(flags) {
			t.addShare(s, trait, sign)
		}
	}
}

func (t *Table) addShare(s *segment, trait Trait, entries int32) {
	if entries == 0 {
		return
	}
	c, own := &t.censuses[trait], &s.shares[trait]
	if own.entries == 0 {
		own.index, c.segments = int32(len(c.segments)), append(c.segments, s)
	}
	c.entries += int(entries)
	if own.entries += entries; own.entries == 0 {
		end := len(c.segments) - 1
		last := c.segments[end]
		c.segments[own.index], last.shares[trait].index = last, own.index
		c.segments[end], c.segments = nil, c.segments[:end]
	}
}

// Count is the number of entries with a trait.
func (t *Table) Count(trait Trait) int {
	if trait == Any {
		return t.count
	}
	return t.censuses[trait].entries
}

// Sample appends at least one entry with a trait, which some entry must have. They lie side by side
// from a random place on, which says nothing about them but their hashes. A fuller segment gives more,
// so that evicting them keeps the segments level.
func (t *Table) Sample(dst []Entry, trait Trait) []Entry {
	segments := t.segments
	if trait != Any {
		segments = t.censuses[trait].segments
	}
	s := segments[rand.IntN(len(segments))]
	for s.count == 0 {
		s = segments[rand.IntN(len(segments))]
	}
	run := min(32, len(s.slots)) // their cache misses overlap
	had, start := len(dst), rand.IntN(len(s.slots)/run)*run
	for passed := 0; passed < len(s.slots) && len(dst) == had; passed += run {
		slots := s.slots[(start+passed)%len(s.slots):][:run]
		t.touchEntries(slots)
		for _, word := range slots {
			if word != 0 && t.entry(slot(word)).Has(trait) {
				dst = append(dst, t.entry(slot(word)))
			}
		}
	}
	return dst
}

// Bookmark leads back to an entry, and unlike an Entry is safe to keep whatever happens to that.
type Bookmark struct {
	hash uint64
	ref  Ref
}

// Bookmark returns the entry's bookmark.
func (e Entry) Bookmark() Bookmark { return Bookmark{Hash(e.Key()), e.Ref()} }

// Recall returns the zero Entry unless the entry is in this table and has not moved.
func (t *Table) Recall(b Bookmark) Entry {
	if t.count > 0 {
		s, want := t.segmentOf(b.hash), newSlot(b.hash, b.ref)
		for i := s.home(want); s.slots[i] != 0; i = s.after(i) {
			if slot(s.slots[i]) == want {
				return t.entry(want)
			}
		}
	}
	return Entry{}
}
