package hll

import (
	"encoding/binary"
	"iter"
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

// filled yields the registers that are not zero, in order.
func (h HyperLogLog) filled() iter.Seq2[int, uint8] {
	return func(yield func(int, uint8) bool) {
		for offset, index := HeaderSize, 0; offset < len(h); offset++ {
			switch b := h[offset]; {
			case b >= valueRun:
				for end := index + int(b%maxValueRun); index <= end; index++ {
					if !yield(index, valueOfRun(b)) {
						return
					}
				}
			case b < longZeros:
				index += int(b) + 1
			default:
				offset++
				index += longLength(b, h[offset])
			}
		}
	}
}

// runSums has what a run of values adds to the harmonicSum of as many empty registers.
var runSums = func() (tallies [256]harmonicSum) {
	for b := valueRun; b < len(tallies); b++ {
		r, _ := HyperLogLog{byte(b)}.runAt(0)
		tallies[b] = harmonicSum(r.length) * (termOf(r.value) - oneEmpty)
	}
	return tallies
}()

func (h HyperLogLog) sumRuns() harmonicSum {
	sum := registerCount * oneEmpty
	for offset := HeaderSize; offset < len(h); {
		firsts, size, _ := h.runsAt(offset)
		sum += runSums[byte(firsts)] + runSums[byte(firsts>>8)] + runSums[byte(firsts>>16)] + runSums[byte(firsts>>24)] +
			runSums[byte(firsts>>32)] + runSums[byte(firsts>>40)] + runSums[byte(firsts>>48)] + runSums[byte(firsts>>56)]
		offset += size
	}
	return sum
}

// sumSparseUnion keeps count as it goes, which spares a pass over registers that are mostly empty.
func sumSparseUnion(sources []HyperLogLog) harmonicSum {
	var registers [registerCount]uint8
	sum := registerCount * oneEmpty
	for _, h := range sources {
		for index, value := range h.filled() {
			if old := registers[index]; value > old {
				registers[index], sum = value, sum+termOf(value)-termOf(old)
			}
		}
	}
	return sum
}

// A cursor is where a run lies, and its first register.
type cursor struct{ offset, index int }

var firstRun = cursor{HeaderSize, 0}

// runsAt reads the runs in the next eight bytes at once, or else just one. It returns their first
// bytes, with zeros between, the bytes that they take, and their number of registers.
func (h HyperLogLog) runsAt(offset int) (firsts uint64, size, length int) {
	const ones, pairs = 0x0101010101010101, 0x0001000100010001
	sum := func(bytes uint64) int { return int((bytes&(0xff*pairs) + bytes>>8&(0xff*pairs)) * pairs >> 48) }
	if offset+8 <= len(h) {
		word := binary.LittleEndian.Uint64(h[offset:])
		isValue := word >> 7 & ones
		looksLong, lengths := word>>6&ones&^isValue, word&(0x3f*ones-0x3c*isValue)
		if looksLong == 0 {
			return word, 8, 8 + sum(lengths)
		}
		// A second byte may look like a first. Only a forged string has long zeros again right after that.
		if looksLong&(looksLong<<8)&(looksLong<<16) == 0 {
			isLong := looksLong &^ (looksLong << 8)
			cutShort := isLong >> 56
			longs, seconds, whole := 0xff*isLong, 0xff*(isLong<<8), ^(0xff * cutShort << 56)
			length = sum((lengths+ones)&^(longs|seconds)|word&seconds) + sum(lengths&longs&whole)<<8 + int(isLong<<8*ones>>56)
			return word &^ seconds & whole, 8 - int(cutShort), length
		}
	}
	r, next := h.runAt(offset)
	return uint64(h[offset]), next - offset, r.length
}

// seek finds the run that holds a register, and the one before it, which is the same if the search starts there.
func (h HyperLogLog) seek(from cursor, index int) (previous, at cursor, found bool) {
	previous, at = from, from
	for at.offset < len(h) {
		_, size, length := h.runsAt(at.offset)
		if at.index+length > index {
			break
		}
		previous, at = at, cursor{at.offset + size, at.index + length}
	}
	for at.offset < len(h) {
		r, next := h.runAt(at.offset)
		if at.index+r.length > index {
			return h.runBefore(at, previous), at, true
		}
		previous, at = at, cursor{next, at.index + r.length}
	}
	return previous, at, false
}

// runBefore walks from a run to the last one that starts before another.
func (h HyperLogLog) runBefore(end, at cursor) cursor {
	for {
		r, next := h.runAt(at.offset)
		if next >= end.offset {
			return at
		}
		at = cursor{next, at.index + r.length}
	}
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
