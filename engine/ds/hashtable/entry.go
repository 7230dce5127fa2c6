package hashtable

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

// An entry is one block:
//
//	byte 0      kind (4 bits) and the flags below
//	bytes 1-3   marks (2 bits) and the access record (22 bits)
//	bytes 4-7   key and value lengths, 16 bits each; if wide, the key's offset
//	8 bytes     if wide: the lengths, 32 bits each
//	8 bytes     if expiring: the expiry time
//	8 bytes     if tagged: the tag
//	8 bytes     if wide and tagged: the tag's tail. An entry that needs one is wide.
//	padding     if wide, so that another key or lifetime need not move a long value
//	key, value
const (
	headerSize    = 8
	longestHeader = 40
	longestNarrow = 0xffff // key or value
	kindMask      = 0x0f

	flagBoxed    = 1 << 4
	flagWide     = 1 << 5
	flagExpiring = 1 << 6
	flagTagged   = 1 << 7

	accessShift = 10
	// AccessBits is the size of the record that eviction keeps of each entry's use.
	AccessBits = 22
)

// Kind is the type of an entry's value. Its 16 meanings are the caller's.
type Kind uint8

// Mark is a bit that the caller may set on an entry. It survives Resize and Reshape.
type Mark uint8

const (
	// Stamped marks an entry from which L1 may hold a reply.
	Stamped Mark = 1 << iota
	// Visited flips as a snapshot passes an entry, so that a write can save one not yet passed.
	Visited
)

// Shape is all of an entry but its key and value.
type Shape struct {
	Kind Kind
	// Boxed says that the value only refers to an object kept elsewhere.
	Boxed bool
	// ExpireAt is when the entry expires, in Unix milliseconds; 0 is never.
	ExpireAt int64
	// Tag ties an entry to a generation; 0 is none.
	Tag uint64
	// TagTail is more of a tag, which few entries need.
	TagTail uint64
}

func (s Shape) flags(keyLen, valueLen int) byte {
	flags := byte(s.Kind)
	if s.Boxed {
		flags |= flagBoxed
	}
	if keyLen|valueLen > longestNarrow || s.TagTail != 0 {
		flags |= flagWide
	}
	if s.ExpireAt != 0 {
		flags |= flagExpiring
	}
	if s.Tag != 0 {
		flags |= flagTagged
	}
	return flags
}

// headerEnds goes by the top three flags, each of which adds 8 bytes to the header. The tag's tail comes after it.
var headerEnds = [8]uint8{8, 16, 16, 24, 16, 24, 24, 32}

func headerEnd(flags byte) int { return int(headerEnds[flags>>5]) }

// keyOffset is where the key goes in a new block. The padding grows with the value, so a key that is too
// long for it is long enough to pay for a copy.
func keyOffset(flags byte, valueLen int) int {
	if flags&flagWide != 0 {
		return longestHeader + valueLen>>10
	}
	return headerEnd(flags)
}

// Entry is a key and its value in a Table. It is valid until that entry is resized, reshaped or
// removed, whatever happens to others. The zero Entry stands for a missing key.
type Entry struct {
	bytes []byte
	slot  slot
}

// Exists reports whether the entry is not the zero Entry.
func (e Entry) Exists() bool { return e.slot != 0 }

// Ref returns the entry's address, for EntryAt.
func (e Entry) Ref() arena.Ref { return e.slot.ref() }

// EntryAt returns the entry at an address, to read it or to write to its value in place.
func EntryAt(a *arena.Arena, r arena.Ref) Entry { return Entry{a.Bytes(r), slot(r)} }

func (e Entry) Kind() Kind { return Kind(e.bytes[0] & kindMask) }

// Boxed reports whether the value only refers to an object kept elsewhere.
func (e Entry) Boxed() bool { return e.bytes[0]&flagBoxed != 0 }

func (e Entry) HasTTLOrTag() bool { return e.bytes[0]&(flagExpiring|flagTagged) != 0 }

// ExpireAt returns when the entry expires, in Unix milliseconds, or 0.
func (e Entry) ExpireAt() int64 {
	if e.bytes[0]&flagExpiring == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e.bytes[headerEnd(e.bytes[0]&flagWide):]))
}

// Tag returns the entry's generation, or 0.
func (e Entry) Tag() uint64 {
	if e.bytes[0]&flagTagged == 0 {
		return 0
	}
	return binary.LittleEndian.Uint64(e.bytes[headerEnd(e.bytes[0])-8:])
}

// TagTail returns the rest of the tag, or 0.
func (e Entry) TagTail() uint64 {
	if e.bytes[0]&(flagWide|flagTagged) != flagWide|flagTagged {
		return 0
	}
	return binary.LittleEndian.Uint64(e.bytes[headerEnd(e.bytes[0]):])
}

func (e Entry) Shape() Shape { return Shape{e.Kind(), e.Boxed(), e.ExpireAt(), e.Tag(), e.TagTail()} }

// Key returns the key, in place.
func (e Entry) Key() []byte {
	start, keyLen, _ := e.layout()
	return e.bytes[start : start+keyLen : start+keyLen]
}

func (e Entry) hasKey(key []byte) bool {
	start, keyLen, _ := e.layout()
	return string(e.bytes[start:start+keyLen]) == string(key)
}

// Value returns the value in place, where it may be written to.
func (e Entry) Value() []byte {
	start, keyLen, valueLen := e.layout()
	start += keyLen
	return e.bytes[start : start+valueLen : start+valueLen]
}

// ValueOffset is how much of the entry's block comes before the value.
func (e Entry) ValueOffset() int {
	start, keyLen, _ := e.layout()
	return start + keyLen
}

// HasRoomFor reports whether Move can give the entry a key without copying its value.
func (e Entry) HasRoomFor(key []byte) bool {
	return len(e.Value()) > longestNarrow && e.ValueOffset()-len(key) >= longestHeader
}

func (e Entry) layout() (keyStart, keyLen, valueLen int) {
	header := binary.LittleEndian.Uint64(e.bytes)
	if header&flagWide != 0 {
		lengths := binary.LittleEndian.Uint64(e.bytes[headerSize:])
		return int(header >> 32), int(uint32(lengths)), int(lengths >> 32)
	}
	return headerEnd(byte(header)), int(uint16(header >> 32)), int(header >> 48)
}

// isPlain reports whether the entry has no flag, and a value of this kind and length.
func (e Entry) isPlain(kind Kind, valueLen int) bool {
	header := binary.LittleEndian.Uint64(e.bytes)
	return Kind(header) == kind && int(header>>48) == valueLen
}

func (e Entry) Marked(m Mark) bool { return e.bytes[1]&byte(m) != 0 }

// Flip sets a mark that is clear, or clears one that is set.
func (e Entry) Flip(m Mark) { e.bytes[1] ^= byte(m) }

// Access returns the record of the entry's use.
func (e Entry) Access() uint32 { return binary.LittleEndian.Uint32(e.bytes) >> accessShift }

// SetAccess keeps the low AccessBits of record. It leaves the cache line clean if nothing changes.
func (e Entry) SetAccess(record uint32) {
	old := binary.LittleEndian.Uint32(e.bytes)
	if word := old&(1<<accessShift-1) | record<<accessShift; word != old {
		binary.LittleEndian.PutUint32(e.bytes, word)
	}
}

// format writes everything that comes before the key, except the marks and the access record.
func (e Entry) format(flags byte, shape Shape, keyStart, keyLen, valueLen int) {
	e.bytes[0] = flags
	binary.LittleEndian.PutUint32(e.bytes[4:], uint32(keyLen)|uint32(valueLen)<<16)
	rest := e.bytes[:headerSize]
	if flags&flagWide != 0 {
		binary.LittleEndian.PutUint32(e.bytes[4:], uint32(keyStart))
		rest = binary.LittleEndian.AppendUint64(rest, uint64(keyLen)|uint64(valueLen)<<32)
	}
	if flags&flagExpiring != 0 {
		rest = binary.LittleEndian.AppendUint64(rest, uint64(shape.ExpireAt))
	}
	if flags&flagTagged != 0 {
		rest = binary.LittleEndian.AppendUint64(rest, shape.Tag)
		if flags&flagWide != 0 {
			binary.LittleEndian.AppendUint64(rest, shape.TagTail)
		}
	}
}
