package sketch

import (
	"encoding/binary"
	"slices"
)

// A run is registers in a row that have one value. The sparse form spells it in one of three ways,
// with each number less one:
//
//	00llllll            up to 64 zeros
//	01llllll llllllll   up to 16,384 zeros
//	1vvvvvll            up to 4 of a value up to 32
type run struct {
	value  uint8
	length int
}

const (
	longZeros = 0x40
	valueRun  = 0x80

	maxShortZeros  = 64
	maxValueRun    = 4
	maxSparseValue = 32
)

// runAt returns an offset past the end for a run that is cut short.
func (h HyperLogLog) runAt(offset int) (r run, next int) {
	switch b := h[offset]; {
	case b >= valueRun:
		return run{valueOfRun(b), int(b%maxValueRun) + 1}, offset + 1
	case b < longZeros:
		return run{0, int(b) + 1}, offset + 1
	case offset+1 < len(h):
		return run{0, longLength(b, h[offset+1])}, offset + 2
	}
	return run{}, offset + 2
}

func valueOfRun(b byte) uint8           { return b>>2&(maxSparseValue-1) + 1 }
func longLength(first, second byte) int { return int(first-longZeros)<<8 + int(second) + 1 }

func (r run) appendTo(sparse []byte) []byte {
	switch length := r.length - 1; {
	case r.length == 0:
		return sparse
	case r.value > 0:
		return append(sparse, valueRun|(r.value-1)<<2|byte(length))
	case r.length > maxShortZeros:
		return append(sparse, longZeros|byte(length>>8), byte(length))
	default:
		return append(sparse, byte(length))
	}
}

// filledRuns shows each run that is not of zeros, after the index of its first register.
func (h HyperLogLog) filledRuns(visit func(index, length int, value uint8)) {
	for offset, index := headerSize, 0; offset < len(h); offset++ {
		b := h[offset]
		length := int(shortLengths[b])
		if b >= valueRun {
			visit(index, length, valueOfRun(b))
		} else if length == 0 {
			offset++
			length = longLength(b, h[offset])
		}
		index += length
	}
}

// A cursor is where a run lies, and its first register.
type cursor struct{ offset, index int }

var firstRun = cursor{headerSize, 0}

// shortLengths is the length of each run that takes one byte, and 0 for the start of a longer one.
var shortLengths = func() (lengths [256]uint8) {
	for b := range lengths {
		r, _ := HyperLogLog{byte(b)}.runAt(0)
		lengths[b] = uint8(r.length)
	}
	return lengths
}()

// lengthOfEight is the number of registers in eight runs, if each takes one byte.
func lengthOfEight(runs uint64) (length int, ok bool) {
	const ones, pairs = 0x0101010101010101, 0x0001000100010001
	isValue := runs >> 7 & ones
	lengths := runs & (0x3f*ones - 0x3c*isValue)
	lengths = (lengths + lengths>>8) & (0xff * pairs)
	return 8 + int(lengths*pairs>>48), runs>>6&ones&^isValue == 0
}

// seek finds the run that holds a register, and the one before it, which is the same if the search starts there.
func (h HyperLogLog) seek(from cursor, index int) (previous, at cursor, found bool) {
	previous, at = from, from
	for at.offset < len(h) {
		for at.offset+8 < len(h) {
			length, ok := lengthOfEight(binary.LittleEndian.Uint64(h[at.offset:]))
			if !ok || at.index+length > index {
				break
			}
			at = cursor{at.offset + 8, at.index + length}
			previous = cursor{at.offset - 1, at.index - int(shortLengths[h[at.offset-1]])}
		}
		for end := min(at.offset+8, len(h)); at.offset < end; {
			next := cursor{at.offset + 1, at.index + int(shortLengths[h[at.offset]])}
			if next.index == at.index && next.offset < len(h) {
				next = cursor{at.offset + 2, at.index + longLength(h[at.offset], h[next.offset])}
			}
			if next.index > index {
				return previous, at, true
			}
			previous, at = at, next
		}
	}
	return previous, at, false
}

// raiseSparse splits the run that holds a register. It changes nothing if the result does not
// fit the sparse form, or the runs end too soon. It moves from to where a search for a later register can start.
func (h HyperLogLog) raiseSparse(from *cursor, index int, value uint8, maxSparse int) (_ HyperLogLog, changed, fits bool) {
	previous, at, found := h.seek(*from, index)
	if previous == at && at != firstRun { // joined runs have brought the register into the one at the cursor
		previous, at, found = h.seek(firstRun, index)
	}
	if !found || value > maxSparseValue {
		return h, false, false
	}
	offset := at.offset
	old, next := h.runAt(offset)
	*from, index = previous, index-at.index
	if old.value >= value {
		return h, false, true
	}
	parts := make([]byte, 0, 5)
	for _, part := range [...]run{{old.value, index}, {value, 1}, {old.value, old.length - index - 1}} {
		parts = part.appendTo(parts)
	}
	if growth := len(parts) - (next - offset); growth > 0 && len(h)+growth > maxSparse {
		return h, false, false
	}
	return slices.Replace(h, offset, next, parts...).joinRuns(previous.offset), true, true
}

// joinRuns joins neighbors of one value near a change. Looking exactly as far as Redis does makes
// the same commands give the same string.
func (h HyperLogLog) joinRuns(offset int) HyperLogLog {
	for steps := 5; steps > 0 && offset < len(h)-1; steps-- {
		left, next := h.runAt(offset)
		if left.value != 0 {
			if right, end := h.runAt(next); right.value == left.value && left.length+right.length <= maxValueRun {
				run{left.value, left.length + right.length}.appendTo(h[:offset])
				h = slices.Delete(h, next, end)
				continue
			}
		}
		offset = next
	}
	return h
}
