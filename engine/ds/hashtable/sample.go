package hashtable

import (
	"math/rand/v2"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

// EntryClass names the entries that a sample is drawn from.
type EntryClass uint8

const (
	WithTTL EntryClass = iota
	WithTag
	Any

	indexedClasses = int(Any)
	classFlags     = flagExpiring | flagTagged
)

func (class EntryClass) isIn(flags byte) bool {
	return class == Any || flags&(flagExpiring<<class) != 0
}

func (e Entry) Has(class EntryClass) bool { return class.isIn(e.bytes[0]) }

// A sampleIndex knows which segments have entries of a class, so that even rare ones are found at once.
type sampleIndex struct {
	entries  int
	segments []*segment
}

// A share is a segment's part in a sampleIndex.
type share struct{ entries, index int32 }

// countClasses adds or takes away an entry that has these flags.
func (t *Table) countClasses(s *segment, flags byte, sign int32) {
	for class := range EntryClass(indexedClasses) {
		if class.isIn(flags) {
			t.addShare(s, class, sign)
		}
	}
}

func (t *Table) addShare(s *segment, class EntryClass, entries int32) {
	if entries == 0 {
		return
	}
	c, own := &t.sampleIndexes[class], &s.shares[class]
	if own.entries == 0 {
		own.index, c.segments = int32(len(c.segments)), append(c.segments, s)
	}
	c.entries += int(entries)
	own.entries += entries
	if own.entries == 0 {
		end := len(c.segments) - 1
		last := c.segments[end]
		c.segments[own.index], last.shares[class].index = last, own.index
		c.segments[end], c.segments = nil, c.segments[:end]
	}
}

func (t *Table) Count(class EntryClass) int {
	if class == Any {
		return t.count
	}
	return t.sampleIndexes[class].entries
}

// Sample appends at least one entry of a class, which must not be empty. They lie side by side
// from a random place on, which says nothing about them but their hashes. A fuller segment gives more,
// so that evicting them keeps the segments level.
func (t *Table) Sample(dst []Entry, class EntryClass) []Entry {
	segments := t.segments
	if class != Any {
		segments = t.sampleIndexes[class].segments
	}
	s := segments[rand.IntN(len(segments))]
	for s.count == 0 {
		s = segments[rand.IntN(len(segments))]
	}
	var batch slotBatch
	run := min(32, s.slots.len()) // their cache misses overlap
	had, start := len(dst), rand.IntN(s.slots.len()/run)*run
	for passed := 0; passed < s.slots.len() && len(dst) == had; passed += run {
		from := (start + passed) % s.slots.len()
		for _, found := range t.gather(&batch, s.slots.slice(from, from+run)) {
			if e := t.entry(found); e.Has(class) {
				dst = append(dst, e)
			}
		}
	}
	return dst
}

// Bookmark leads back to an entry, and unlike an Entry is safe to keep whatever happens to that.
type Bookmark struct {
	hash uint64
	ref  arena.Ref
}

func (e Entry) Bookmark() Bookmark { return Bookmark{Hash(e.Key()), e.Ref()} }

// Resolve returns the zero Entry unless the entry is in this table and has not moved.
func (t *Table) Resolve(b Bookmark) Entry {
	if t.count > 0 {
		s, want := t.segmentOf(b.hash), newSlot(b.hash, b.ref)
		for i := s.home(want); s.slots.at(i) != 0; i = s.after(i) {
			if s.slots.at(i) == want {
				return t.entry(want)
			}
		}
	}
	return Entry{}
}
