package hashtable

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

const (
	refBits  = 40
	homeBits = 10
	// maxSlots is the size of every segment, but for a table's only one, which may be smaller.
	maxSlots = 1 << homeBits
	minSlots = 8

	zoneBits = 4
	zones    = 1 << zoneBits
	never    = math.MaxInt64
)

// A slot is the low 24 bits of a key's hash above its entry's address, or 0 when empty.
// The top homeBits say where in a segment it belongs, and the rest spare most false matches a look at the key.
type slot uint64

func newSlot(hash uint64, r arena.Ref) slot { return slot(hash<<refBits) | slot(r) }
func (s slot) ref() arena.Ref               { return arena.Ref(s & (1<<refBits - 1)) }
func (s slot) sameHash(other slot) bool     { return (s^other)>>refBits == 0 }

// rank orders slots by their home, whatever the segment's size. It is below maxSlots.
func (s slot) rank() int { return int(s >> (64 - homeBits)) }

// A slotArray is slots in the arena's memory.
type slotArray []byte

const slotSize = 8

func (a slotArray) len() int                     { return len(a) / slotSize }
func (a slotArray) slice(from, to int) slotArray { return a[slotSize*from : slotSize*to] }
func (a slotArray) bytesOf(i int) []byte {
	return a[slotSize*i : slotSize*i+slotSize : slotSize*i+slotSize]
}
func (a slotArray) at(i int) slot      { return slot(binary.LittleEndian.Uint64(a.bytesOf(i))) }
func (a slotArray) set(i int, to slot) { binary.LittleEndian.PutUint64(a.bytesOf(i), uint64(to)) }

// fullSegment is the slots of a segment of the largest size. Its fixed length spares Prefetch the bounds checks.
type fullSegment [maxSlots * slotSize]byte

func (f *fullSegment) at(i uint) slot {
	return slot(binary.LittleEndian.Uint64(f[i%maxSlots*slotSize:]))
}

// A segment holds, by linear probing, the keys whose hashes start with the same depth bits.
type segment struct {
	slots slotArray
	shift uint8 // from a slot to its home
	depth uint8
	count int

	prefix uint32 // those bits, at the top
	block  arena.Ref
	index  int // in Table.segments
	// No entry expires before soonest, and none in a zone of ranks before its own bound.
	soonest int64
	byZone  *[zones]int64
	shares  [indexedClasses]share
}

func (s *segment) home(of slot) int { return int(of >> (s.shift & 63)) }
func (s *segment) after(i int) int  { return (i + 1) & (s.slots.len() - 1) }

func (s *segment) add(added slot) {
	i := s.home(added)
	for s.slots.at(i) != 0 {
		i = s.after(i)
	}
	s.slots.set(i, added)
	s.count++
}

func (s *segment) indexOf(present slot) int {
	i := s.home(present)
	for s.slots.at(i) != present {
		if s.slots.at(i) == 0 {
			panic("hashtable: entry is not in this table")
		}
		i = s.after(i)
	}
	return i
}

// remove closes the gap by moving later slots back, so that no tombstones build up.
func (s *segment) remove(present slot) {
	gap, mask := s.indexOf(present), s.slots.len()-1
	for i := s.after(gap); s.slots.at(i) != 0; i = s.after(i) {
		if later := s.slots.at(i); (i-s.home(later))&mask >= (i-gap)&mask {
			s.slots.set(gap, later)
			gap = i
		}
	}
	s.slots.set(gap, 0)
	s.count--
}

// appendRanks appends the slots whose rank is at least from and below to.
func (s *segment) appendRanks(dst []slot, from, to int) []slot {
	first, last := s.home(slot(from)<<(64-homeBits)), s.home(slot(to-1)<<(64-homeBits))
	for i := first; i < first+s.slots.len(); i++ {
		found := s.slots.at(i & (s.slots.len() - 1))
		if found == 0 && i >= last {
			break
		}
		if rank := found.rank(); found != 0 && from <= rank && rank < to {
			dst = append(dst, found)
		}
	}
	return dst
}

func (s *segment) expectExpiry(of slot, expireAt int64) {
	if s.byZone == nil {
		s.byZone = new([zones]int64)
		for zone := range s.byZone {
			s.byZone[zone] = never
		}
	}
	zone := of >> (64 - zoneBits)
	s.byZone[zone] = min(s.byZone[zone], expireAt)
	s.soonest = min(s.soonest, expireAt)
}

// absorb adds another segment's slots and expiry bounds.
func (s *segment) absorb(other *segment) {
	for i := range other.slots.len() {
		if found := other.slots.at(i); found != 0 {
			s.add(found)
		}
	}
	if other.byZone != nil {
		for zone, expireAt := range other.byZone {
			s.expectExpiry(slot(zone)<<(64-zoneBits), expireAt)
		}
	}
}

// openSegment makes an empty segment and points its share of the directory at it.
func (t *Table) openSegment(size int, prefix uint32, depth uint8) *segment {
	s := &segment{
		shift: uint8(64 - bits.TrailingZeros(uint(size))), depth: depth, prefix: prefix,
		block: t.alloc(slotSize * size), index: len(t.segments), soonest: never,
	}
	s.slots = slotArray(t.arena.Bytes(s.block)).slice(0, size)
	clear(s.slots)
	t.segments = append(t.segments, s)
	if depth == 0 {
		t.directory, t.fullSlots, t.depth = []*segment{s}, nil, 0
		return s
	}
	first := t.directoryIndex(uint64(prefix) << 32)
	for i := first; i < first+1<<(t.depth-depth); i++ {
		t.directory[i], t.fullSlots[i] = s, (*fullSegment)(s.slots)
	}
	return s
}

func (t *Table) closeSegment(s *segment) {
	if f := t.queue; f != nil && f.table == t {
		f.count = 0
	}
	for class, own := range s.shares {
		t.addShare(s, EntryClass(class), -own.entries)
	}
	last := t.segments[len(t.segments)-1]
	t.segments[s.index], last.index = last, s.index
	t.segments[len(t.segments)-1] = nil
	t.segments = t.segments[:len(t.segments)-1]
	t.free(s.block)
}

// replace moves the given segments into one new one.
func (t *Table) replace(size int, prefix uint32, depth uint8, old ...*segment) {
	s := t.openSegment(size, prefix, depth)
	for _, o := range old {
		s.absorb(o)
		for class, own := range o.shares {
			t.addShare(s, EntryClass(class), own.entries)
		}
		t.closeSegment(o)
	}
}

// roomFor returns the segment for a hash, first growing it if it is 13/16 full, or splitting it at 7/8.
func (t *Table) roomFor(hash uint64) *segment {
	if len(t.segments) == 0 {
		return t.openSegment(minSlots, 0, 0)
	}
	s := t.segmentOf(hash)
	switch {
	case s.count < s.slots.len()*13/16, s.slots.len() == maxSlots && s.count < maxSlots*7/8:
		return s
	case s.slots.len() < maxSlots:
		t.replace(2*s.slots.len(), 0, 0, s)
	default:
		t.split(s)
	}
	return t.roomFor(hash)
}

func (t *Table) split(s *segment) {
	if s.depth == t.depth {
		doubled := make([]*segment, 0, 2*len(t.directory))
		t.fullSlots = make([]*fullSegment, 0, cap(doubled))
		for _, each := range t.directory {
			slots := (*fullSegment)(each.slots)
			doubled, t.fullSlots = append(doubled, each, each), append(t.fullSlots, slots, slots)
		}
		t.directory = doubled
		t.depth++
	}
	t.openSegment(maxSlots, s.prefix, s.depth+1)
	t.openSegment(maxSlots, s.prefix|1<<(31-s.depth), s.depth+1)
	for e := range t.entriesIn(s) {
		half := t.segmentOf(Hash(e.Key()))
		half.add(e.slot)
		if e.HasTTLOrTag() {
			t.countClasses(half, e.bytes[0], 1)
		}
		if expireAt := e.ExpireAt(); expireAt != 0 {
			half.expectExpiry(e.slot, expireAt)
		}
	}
	t.closeSegment(s)
}

// shrink halves a nearly empty segment, or joins a sparse one with the one that it was split from.
// Counts waver as keys come and go, so without early joins every segment would end up split.
func (t *Table) shrink(s *segment) {
	const joined, removalsPerLook = maxSlots * 3 / 4, 8 // at the sibling
	if s.count > joined/2 {
		return
	}
	if s.depth == 0 {
		if s.count <= s.slots.len()/8 && s.slots.len() > 4*minSlots {
			t.replace(s.slots.len()/2, 0, 0, s)
		}
		return
	}
	if s.count > maxSlots/8 && s.count%removalsPerLook != 0 {
		return
	}
	lastBit := uint32(1) << (32 - s.depth)
	sibling := t.segmentOf(uint64(s.prefix^lastBit) << 32)
	if sibling.depth == s.depth && s.count+sibling.count <= joined {
		t.replace(maxSlots, s.prefix&^lastBit, s.depth-1, s, sibling)
	}
}
