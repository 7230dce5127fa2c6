// Package listpack encodes a small collection in one byte string. It has the job of Redis's listpack, not its format.
package listpack

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// List is a run of byte strings, each after its length as a varint. It is how a small collection
// lies in an entry's value. Positions in it are byte offsets.
type List []byte

// ElementSize is how many bytes an element takes in a List.
func ElementSize(element []byte) int { return (bits.Len(uint(len(element)|1))+6)/7 + len(element) }

// Append adds an element at the end. On a gap cut to length zero, it fills the gap in place.
func (l List) Append(element []byte) List {
	return append(binary.AppendUvarint(l, uint64(len(element))), element...)
}

// At returns the element at an offset, and the offset of the next.
func (l List) At(offset int) (element []byte, next int) {
	length := int(l[offset])
	offset++
	for shift := 7; length>>shift != 0; shift += 7 {
		length += (int(l[offset]) - 1) << shift // the -1 takes back the previous byte's continuation bit
		offset++
	}
	return l[offset : offset+length], offset + length
}

func (l List) Len() (n int) {
	for offset := 0; offset < len(l); n++ {
		_, offset = l.At(offset)
	}
	return n
}

func (l List) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for offset := 0; offset < len(l); {
			var element []byte
			element, offset = l.At(offset)
			if !yield(element) {
				return
			}
		}
	}
}

// Equal is bytes.Equal for a search. Most names of one length differ in their last byte, which spares a call.
func Equal(a, b []byte) bool {
	return len(a) == len(b) && (len(a) == 0 || a[len(a)-1] == b[len(a)-1] && string(a) == string(b))
}

// Skip returns the offset so many elements after another.
func (l List) Skip(offset, count int) int {
	for range count {
		_, offset = l.At(offset)
	}
	return offset
}

// Pair is where a name and the value after it lie in a List.
type Pair struct{ Name, Value, End int }

// FindPair looks for a name in a list of names and values in turn. It also returns how many pairs come before it.
// If it is not found, that is all of them, and the pair is the last.
func (l List) FindPair(name []byte) (pair Pair, index int, found bool) {
	for ; pair.End < len(l); index++ {
		candidate, value := l.At(pair.End)
		_, end := l.At(value)
		pair = (Pair{pair.End, value, end})
		if Equal(candidate, name) {
			return pair, index, true
		}
	}
	return pair, index, false
}

// FindPairs looks for up to PairsAtOnce names in one pass. It returns the offset of each one's value, or 0.
func (l List) FindPairs(names [][]byte) (values [PairsAtOnce]int) {
	var byEnding [256]uint16 // a bit for each name
	for i, name := range names {
		byEnding[ending(name)] |= 1 << i
	}
	for offset, missing := 0, len(names); offset < len(l) && missing > 0; {
		candidate, value := l.At(offset)
		_, offset = l.At(value)
		for alike := byEnding[ending(candidate)]; alike != 0; alike &= alike - 1 {
			if i := bits.TrailingZeros16(alike); string(names[i]) == string(candidate) {
				values[i] = value
				missing--
			}
		}
	}
	return values
}

// PairsAtOnce is the most names that FindPairs takes.
const PairsAtOnce = 16

func ending(name []byte) byte {
	if len(name) < 2 {
		return 0
	}
	return name[len(name)-1] + 11*name[len(name)-2] + 101*byte(len(name))
}
