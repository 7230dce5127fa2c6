package bitmap

import "encoding/binary"

// Field is an integer within a bitmap: 1 to 64 bits if signed, and at most 63 if not.
type Field struct {
	Offset int64
	Width  uint
	Signed bool
}

// Get reads the field. Bits past the end are clear.
func (f Field) Get(data []byte) int64 {
	at, skipped := int(f.Offset/8), uint(f.Offset%8)
	word := wordAt(data, at)<<skipped | wordAt(data, at+8)>>(64-skipped)
	return f.Wrap(int64(word >> (64 - f.Width)))
}

// Set writes the low bits of value to the field, which data must hold.
func (f Field) Set(data []byte, value int64) {
	at, skipped := int(f.Offset/8), uint(f.Offset%8)
	flipped := uint64(f.Get(data)^value) << (64 - f.Width)
	putWord(data[at:], wordAt(data, at)^flipped>>skipped)
	if skipped+f.Width > 64 {
		data[at+8] ^= byte(flipped << (8 - skipped))
	}
}

// Wrap returns what the field would hold of a value.
func (f Field) Wrap(value int64) int64 {
	spare := 64 - f.Width
	if f.Signed {
		return value << spare >> spare
	}
	return int64(uint64(value) << spare >> spare)
}

// Add returns the sum of a value that fits the field and any other, held to the field's range.
func (f Field) Add(value, by int64) (saturated int64, fits bool) {
	least, most := int64(0), int64(1)<<f.Width-1
	if f.Signed {
		least = -1 << (f.Width - 1)
		most = ^least
	}
	// As unsigned numbers, the distances to the limits cannot overflow.
	switch {
	case by > 0 && uint64(by) > uint64(most-value):
		return most, false
	case by < 0 && uint64(-by) > uint64(value-least):
		return least, false
	}
	return value + by, true
}

func wordAt(data []byte, offset int) uint64 {
	if offset+8 <= len(data) {
		return binary.BigEndian.Uint64(data[offset:])
	}
	var padded [8]byte
	copy(padded[:], data[min(offset, len(data)):])
	return binary.BigEndian.Uint64(padded[:])
}

// putWord writes as much of a word as there is room for.
func putWord(data []byte, word uint64) {
	if len(data) >= 8 {
		binary.BigEndian.PutUint64(data, word)
		return
	}
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], word)
	copy(data, whole[:])
}
