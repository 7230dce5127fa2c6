// Package stream is a log of entries in order of ID, with its consumer groups and the entries that
// they have yet to acknowledge. Entries lie in arena blocks. It knows nothing of commands, replies
// or the clock, and is not safe for concurrent use.
package stream

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

// Stream is one log. Its whole state is its exported fields, its entries and its groups.
type Stream struct {
	// LastID is at least the greatest ID ever added.
	LastID ID
	// MaxDeletedID is the greatest ID given to Delete. Trimming does not move it.
	MaxDeletedID ID
	// Added counts the entries ever added.
	Added int64

	arena  *arena.Arena
	blocks index[block]
	length int
	bytes  int
	groups map[string]*Group
	frozen *arena.Frozen // nil unless Freeze is under way
}

// Limits says when a block is full, as Redis's stream-node-max-entries and -bytes do. 0 is no limit.
type Limits struct{ Entries, Bytes int64 }

// What the parts of a stream take on the Go heap, roughly.
const (
	streamBytes   = 128
	blockBytes    = 64
	groupBytes    = 192
	consumerBytes = 128
	pendingBytes  = 56
)

func New(a *arena.Arena) *Stream { return &Stream{arena: a, bytes: streamBytes} }

func (s *Stream) Len() int { return s.length }

// Blocks is the number of blocks that hold the entries.
func (s *Stream) Blocks() int { return int(s.blocks.count) }

// IndexNodes is the number of nodes in the index of blocks.
func (s *Stream) IndexNodes() int { return 1 + len(s.blocks.leaves) }

// Bytes is the memory that the stream takes, groups included.
func (s *Stream) Bytes() int { return s.bytes }

// Add appends an entry with names and values in turn. Its ID must be greater than LastID.
func (s *Stream) Add(id ID, fields [][]byte, limits Limits) {
	tail := s.blocks.last()
	opens := tail == nil || !tail.value.takes(fields, limits)
	if opens {
		tail = s.openBlock(id, fields)
	}
	b, millis := &tail.value, id.Millis-tail.id.Millis
	flags, body, step, counted := byte(0), fields[1:], 2, int64(len(fields)/2)
	if !opens && !hasNames(fields, s.reader(tail).names) {
		b.weight += uint32(numberWeight(counted))
		flags, body, step, counted = flagOwnNames, fields, 1, int64(len(fields)+1)
	}
	size, weight := measure(body, step)
	b.weight += uint32(weight + numberWeight(0) + numberWeight(int64(millis)) + numberWeight(int64(id.Seq-tail.id.Seq)) + numberWeight(counted+3))

	end := int(b.end) + 1 + varintSize(millis) + varintSize(id.Seq) + varintSize(uint64(size)) + size
	if end > s.arena.Size(b.ref) {
		s.resize(b, end+min(end/2, int(b.end)))
	}
	filled := s.arena.Bytes(b.ref)[:b.end]
	s.appendNested(binary.AppendUvarint(binary.AppendUvarint(append(filled, flags), millis), id.Seq), size, body, step)
	b.lastAt, b.end, b.last, s.LastID = b.end, uint32(end), id, id
	b.live++
	s.length++
	s.Added++
}

func (b *block) takes(fields [][]byte, limits Limits) bool {
	const heaviest = 1 << 30
	weight := int64(b.weight)
	for _, field := range fields {
		weight += int64(len(field))
	}
	return weight < heaviest && (limits.Bytes == 0 || weight < limits.Bytes) &&
		(limits.Entries == 0 || int64(b.live+b.dead) < limits.Entries)
}

// openBlock closes the last block and adds an empty one, which is likely to grow as large.
func (s *Stream) openBlock(id ID, fields [][]byte) *item[block] {
	const emptyWeight = 13
	expected := 0
	if tail := s.blocks.last(); tail != nil {
		b, filled := &tail.value, int(tail.value.end)
		if s.arena.Size(b.ref) > filled+filled/8 {
			s.resize(b, filled)
		}
		expected = min(filled+filled/64, arena.MaxSlot)
	}
	size, weight := measure(fields, 2)
	end := varintSize(uint64(size)) + size
	if end > arena.MaxSlot { // long names must not be copied to make room for their values
		values, _ := measure(fields[1:], 2)
		expected = end + 1 + 3*binary.MaxVarintLen64 + values
	}
	ref := s.alloc(max(end, expected))
	s.appendNested(s.arena.Bytes(ref)[:0], size, fields, 2)
	s.blocks.put(id, block{ref: ref, start: uint32(end), end: uint32(end), weight: uint32(emptyWeight + numberWeight(int64(len(fields)/2)) + weight)})
	return s.blocks.last()
}

func (s *Stream) alloc(size int) arena.Ref {
	ref := s.arena.Alloc(size)
	s.bytes += s.arena.Size(ref) + blockBytes
	return ref
}

func (s *Stream) free(ref arena.Ref) {
	s.frozen.WillChange(ref)
	s.bytes -= s.arena.Size(ref) + blockBytes
	s.arena.Free(ref)
}

func (s *Stream) resize(b *block, size int) {
	old := b.ref
	b.ref = s.alloc(size)
	copy(s.arena.Bytes(b.ref), s.arena.Bytes(old)[:b.end])
	s.free(old)
}

func (s *Stream) dropBlock(b *item[block]) {
	s.length -= int(b.value.live)
	s.free(b.value.ref)
	s.blocks.delete(b.id)
}

func (s *Stream) Get(id ID) (e Entry, found bool) {
	for e := range s.Range(id, id) {
		return e, true
	}
	return Entry{}, false
}

// FirstID returns the ID of the first entry, or the zero ID if there is none.
func (s *Stream) FirstID() ID {
	head := s.blocks.first()
	if head == nil {
		return ID{}
	}
	r := s.reader(head)
	e, _ := r.at(int(head.value.start))
	return e.ID
}

// TopID returns the ID of the last entry, or the zero ID if there is none.
func (s *Stream) TopID() ID {
	if tail := s.blocks.last(); tail != nil && tail.value.dead == 0 {
		return tail.value.last
	}
	for e := range s.Backward(ID{}, MaxID) {
		return e.ID
	}
	return ID{}
}

// Delete removes an entry. Groups that have it pending keep its ID.
func (s *Stream) Delete(id ID) (found bool) {
	b := s.blocks.floor(id)
	if b == nil {
		return false
	}
	r := s.reader(b)
	offset := r.seek(int(b.value.start), id)
	if offset == int(b.value.end) {
		return false
	}
	if e, _ := r.at(offset); e.ID != id {
		return false
	}
	if s.MaxDeletedID.Before(id) {
		s.MaxDeletedID = id
	}
	s.deleteAt(b, offset)
	return true
}

func (s *Stream) deleteAt(b *item[block], offset int) {
	if b.value.live == 1 {
		s.dropBlock(b)
		return
	}
	s.frozen.WillChange(b.value.ref)
	r := s.reader(b)
	r.bytes[offset] |= flagDeleted
	b.value.start = uint32(r.seek(int(b.value.start), ID{}))
	b.value.live--
	b.value.dead++
	s.length--
}

// Trimming says which of the oldest entries to remove: those beyond MaxLen and those before MinID.
type Trimming struct {
	MaxLen int
	MinID  ID
	// Approximate removes only whole blocks, and no more than Limit entries unless that is 0.
	Approximate bool
	Limit       int
}

func (s *Stream) Trim(t Trimming) (removed int) {
	before := s.length
	for head := s.blocks.first(); head != nil; head = s.blocks.first() {
		after := s.length - int(head.value.live)
		if after < t.MaxLen && !head.value.last.Before(t.MinID) || t.Limit > 0 && before-after > t.Limit {
			break
		}
		s.dropBlock(head)
	}
	for !t.Approximate && s.length > 0 && (s.length > t.MaxLen || s.FirstID().Before(t.MinID)) {
		head := s.blocks.first()
		s.deleteAt(head, int(head.value.start))
	}
	return before - s.length
}

// Clone returns a copy that shares nothing.
func (s *Stream) Clone() *Stream {
	clone := *s
	clone.blocks, clone.groups, clone.frozen = s.blocks.clone(), nil, nil
	for b := range clone.blocks.from(ID{}) {
		original := b.value.ref
		b.value.ref = s.arena.Alloc(int(b.value.end))
		copy(s.arena.Bytes(b.value.ref), s.arena.Bytes(original)[:b.value.end])
		clone.bytes += s.arena.Size(b.value.ref) - s.arena.Size(original)
	}
	for _, g := range s.groups {
		clone.register(g.cloneFor(&clone))
	}
	return &clone
}

// Release frees up to limit blocks, and reports whether none is left.
func (s *Stream) Release(limit int) (done bool) {
	for ; limit > 0 && s.blocks.count > 0; limit-- {
		s.dropBlock(s.blocks.first())
	}
	return s.blocks.count == 0
}
