// Package hashtable is the table of the keyspace and of large collections, with its entries in an arena.
// It knows nothing of commands, and is not safe for concurrent use.
package hashtable

import (
	"hash/maphash"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// The seed is secret, so that nobody can choose keys that collide.
var seed = maphash.MakeSeed()

// Hash is the hash by which every Table places a key.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// Table is a hash table of entries, by extendible hashing: a hash's top bits pick a segment, and
// its low bits a slot there. It grows and shrinks one segment at a time, so no call takes long.
type Table struct {
	arena     *arena.Arena
	queue     *PrefetchQueue // nil unless it prefetches
	directory []*segment     // by the top depth bits of a hash
	// fullSlots mirrors a directory of several segments, and spares Prefetch a cache miss.
	fullSlots []*fullSegment
	depth     uint8
	segments  []*segment // each once

	sampleIndexes   [indexedClasses]sampleIndex
	count, expiring int
	bytes           int
	expireAtSum     int64             // in seconds, for the average
	soonest         int64             // no entry expires before it
	sweep           int               // the segment at which AppendExpired goes on
	visited         Mark              // the state of the Visited mark in entries that no iterator has yet to visit
	iterator        *SnapshotIterator // nil unless one is under way
	touched         byte              // keeps the compiler from removing Prefetch's loads
	longest         uint32            // the length of the longest value that it has ever had
}

// New returns an empty table, which holds none of the arena's memory until its first Insert.
func New(a *arena.Arena) *Table { return &Table{arena: a} }

// NewPrefetching is New for a table on which AddPrefetch and Prefetch may be called. Tables can share a queue.
func NewPrefetching(a *arena.Arena, queue *PrefetchQueue) *Table {
	return &Table{arena: a, queue: queue}
}

func (t *Table) Len() int { return t.count }

// Longest is a length that no value exceeds.
func (t *Table) Longest() int { return int(t.longest) }

// Bytes is the arena memory that the table and its entries take.
func (t *Table) Bytes() int { return t.bytes }

// Expiring is the number of entries with an expiry time.
func (t *Table) Expiring() int { return t.expiring }

// AverageTTL is the mean time that entries with an expiry time have left, to the second.
func (t *Table) AverageTTL(now int64) time.Duration {
	if t.expiring == 0 {
		return 0
	}
	return time.Duration(max(0, t.expireAtSum/int64(t.expiring)-now/1000)) * time.Second
}

func (t *Table) directoryIndex(hash uint64) uint64 { return hash >> 32 << (t.depth & 31) >> 32 }
func (t *Table) segmentOf(hash uint64) *segment    { return t.directory[t.directoryIndex(hash)] }

// Find returns the entry for a key, or the zero Entry. It does not look at expiry times.
func (t *Table) Find(key []byte) Entry {
	if t.count == 0 {
		return Entry{}
	}
	if found := t.prefetched(key); found != 0 {
		if e := t.entry(found); e.hasKey(key) {
			return e
		}
	}
	hash := Hash(key)
	s, want := t.segmentOf(hash), newSlot(hash, 0)
	for i := s.home(want); s.slots.at(i) != 0; i = s.after(i) {
		if found := s.slots.at(i); found.sameHash(want) {
			if e := t.entry(found); e.hasKey(key) {
				return e
			}
		}
	}
	return Entry{}
}

func (t *Table) entry(s slot) Entry { return Entry{t.arena.Bytes(s.ref()), s} }

// Insert adds a key that is not in the table. The caller fills the value.
func (t *Table) Insert(key []byte, shape Shape, valueLen int) Entry {
	return t.insert(key, shape, valueLen, Entry{})
}

// insert takes over the block and the value of an unlinked entry, if it is given one.
func (t *Table) insert(key []byte, shape Shape, valueLen int, unlinked Entry) Entry {
	hash := Hash(key)
	flags := shape.flags(len(key), valueLen)
	start, block := keyOffset(flags, valueLen), unlinked.Ref()
	if unlinked.Exists() {
		start = unlinked.ValueOffset() - len(key)
		t.bytes += t.arena.Size(block)
		if old := unlinked.Key(); len(old) >= arena.MinPinned {
			t.arena.WillWrite(block, old)
		}
	} else {
		block = t.alloc(start + len(key) + valueLen)
	}
	e := t.entry(newSlot(hash, block))
	clear(e.bytes[:4])
	e.Flip(t.visited)
	e.format(flags, shape, start, len(key), valueLen)
	t.longest = max(t.longest, uint32(valueLen))
	t.arena.Copy(e.bytes[start:], key)

	s := t.roomFor(hash)
	s.add(e.slot)
	t.count++
	if flags&classFlags != 0 {
		t.countClasses(s, flags, 1)
	}
	if shape.ExpireAt != 0 {
		t.countTTL(shape.ExpireAt, 1)
		s.expectExpiry(e.slot, shape.ExpireAt)
	}
	return e
}

// Remove deletes an entry. Slices of its key and value must not be used afterwards.
func (t *Table) Remove(e Entry) {
	t.Unlink(e)
	t.arena.Free(e.Ref())
}

// Move gives an entry's value to a key that is not in the table to, which has the same arena, and removes the entry.
func (t *Table) Move(e Entry, to *Table, key []byte, shape Shape) Entry {
	value := e.Value()
	if e.HasRoomFor(key) {
		t.Unlink(e)
		return to.insert(key, shape, len(value), e)
	}
	moved := to.Insert(key, shape, len(value))
	bulk.Copy(moved.Value(), value)
	t.Remove(e)
	return moved
}

// Unlink is Remove, but leaves the entry's block for the caller to free.
func (t *Table) Unlink(e Entry) {
	t.WillChange(e)
	hash := Hash(e.Key())
	s := t.segmentOf(hash)
	s.remove(newSlot(hash, e.Ref()))
	if e.HasTTLOrTag() {
		t.countClasses(s, e.bytes[0], -1)
	}
	t.uncount(e)
	t.shrink(s)
}

func (t *Table) uncount(e Entry) {
	t.count--
	t.countTTL(e.ExpireAt(), -1)
	t.bytes -= t.arena.Size(e.Ref())
}

// Reshape gives an entry another shape and a new value of valueLen bytes, which the caller fills.
func (t *Table) Reshape(e Entry, shape Shape, valueLen int) Entry {
	if shape == (Shape{Kind: shape.Kind}) && e.isPlain(shape.Kind, valueLen) && valueLen < arena.MinPinned {
		return e
	}
	return t.rebuild(e, shape, 0, 0, valueLen)
}

// SetExpireAt changes only when an entry expires; 0 is never.
func (t *Table) SetExpireAt(e Entry, expireAt int64) Entry {
	return t.SetLifetime(e, expireAt, e.Tag(), e.TagTail())
}

// SetLifetime changes only an entry's expiry time and tag.
func (t *Table) SetLifetime(e Entry, expireAt int64, tag, tagTail uint64) Entry {
	shape, valueLen := e.Shape(), len(e.Value())
	shape.ExpireAt, shape.Tag, shape.TagTail = expireAt, tag, tagTail
	return t.rebuild(e, shape, valueLen, 0, valueLen)
}

// Splice replaces cut bytes of the value, from at on, with a gap that the caller fills.
func (t *Table) Splice(e Entry, at, cut, gap int) Entry {
	if cut == gap {
		return e
	}
	valueLen := len(e.Value())
	return t.rebuild(e, e.Shape(), at, valueLen-at-cut, valueLen-cut+gap)
}

// rebuild keeps the key, and the first head and last tail bytes of the value.
func (t *Table) rebuild(old Entry, shape Shape, head, tail, valueLen int) Entry {
	oldStart, keyLen, oldValueLen := old.layout()
	oldEnd, oldExpireAt := oldStart+keyLen+oldValueLen, old.ExpireAt()
	flags := shape.flags(keyLen, valueLen)
	start := keyOffset(flags, valueLen)
	if flags&old.bytes[0]&flagWide != 0 {
		start = oldStart // the padding has room for any header
	}
	end := start + keyLen + valueLen

	if (flags^old.bytes[0])&classFlags != 0 {
		s := t.segmentOf(Hash(old.Key()))
		t.countClasses(s, old.bytes[0], -1)
		t.countClasses(s, flags, 1)
	}

	e := old
	switch {
	case start != oldStart && tail > 0 || end != oldEnd && !t.arena.Suits(old.Ref(), end):
		start = keyOffset(flags, valueLen)
		end = start + keyLen + valueLen
		size := end
		if end > oldEnd && end > arena.MaxSlot && head+tail > 0 {
			size = RoomToGrow(oldValueLen, end)
		}
		hash := Hash(old.Key())
		e = t.entry(newSlot(hash, t.alloc(size)))
		copy(e.bytes, old.bytes[:4])
		bulk.Copy(e.bytes[start:], old.bytes[oldStart:oldStart+keyLen+head])
		s := t.segmentOf(hash)
		s.slots.set(s.indexOf(newSlot(hash, old.Ref())), e.slot)
		t.free(old.Ref())
	case start != oldStart:
		t.arena.WillWrite(old.Ref(), old.bytes[oldEnd-oldValueLen:oldEnd])
		copy(e.bytes[start:], e.bytes[oldStart:oldStart+keyLen+head])
	case oldValueLen >= arena.MinPinned:
		t.arena.WillWrite(old.Ref(), old.bytes[oldEnd-oldValueLen+head:oldEnd])
	}
	if tail > 0 {
		copy(e.bytes[end-tail:end], old.bytes[oldEnd-tail:oldEnd])
	}
	e.format(flags, shape, start, keyLen, valueLen)
	t.longest = max(t.longest, uint32(valueLen))

	if shape.ExpireAt != oldExpireAt {
		t.countTTL(oldExpireAt, -1)
		t.countTTL(shape.ExpireAt, 1)
		if shape.ExpireAt != 0 && (oldExpireAt == 0 || shape.ExpireAt < oldExpireAt) {
			hash := Hash(e.Key())
			t.segmentOf(hash).expectExpiry(newSlot(hash, 0), shape.ExpireAt)
		}
	}
	return e
}

// RoomToGrow is what a large value is given as it grows, so that it is copied only now and then.
func RoomToGrow(old, size int) int { return size + min(size/4, 4*old) }

func (t *Table) countTTL(expireAt int64, sign int) {
	const latestSecond = 1 << 33 // keeps the sum, and the average as a Duration, from overflowing
	if expireAt != 0 {
		if sign > 0 && (t.expiring == 0 || expireAt < t.soonest) {
			t.soonest = expireAt
		}
		t.expiring += sign
		t.expireAtSum += int64(sign) * min(expireAt/1000, latestSecond)
	}
}

func (t *Table) alloc(size int) arena.Ref {
	r := t.arena.Alloc(size)
	t.bytes += t.arena.Size(r)
	return r
}

func (t *Table) free(r arena.Ref) {
	t.bytes -= t.arena.Size(r)
	t.arena.Free(r)
}

// Clone returns a table with a copy of each entry.
func (t *Table) Clone() *Table {
	clone := New(t.arena)
	clone.Reserve(t.count)
	for e := range t.All() {
		bulk.Copy(clone.Insert(e.Key(), e.Shape(), len(e.Value())).Value(), e.Value())
	}
	return clone
}

// Release frees about limit entries, showing each to visit first unless that is nil, and reports
// whether none is left. From its first call the table is good for nothing else.
func (t *Table) Release(limit int, visit func(Entry)) (done bool) {
	if t.iterator != nil { // it needs the entries first
		t.iterator.Step()
		return false
	}
	for limit > 0 && len(t.segments) > 0 {
		s := t.segments[len(t.segments)-1]
		for e := range t.entriesIn(s) {
			if visit != nil {
				visit(e)
			}
			t.uncount(e)
			t.arena.Free(e.Ref())
		}
		limit -= s.count
		t.closeSegment(s)
	}
	return len(t.segments) == 0
}
