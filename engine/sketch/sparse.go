package sketch

import "slices"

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
		return run{b>>2&(maxSparseValue-1) + 1, int(b%maxValueRun) + 1}, offset + 1
	case b < longZeros:
		return run{0, int(b) + 1}, offset + 1
	case offset+1 < len(h):
		return run{0, int(b-longZeros)<<8 + int(h[offset+1]) + 1}, offset + 2
	}
	return run{}, offset + 2
}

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

// raiseSparse splits the run that holds a register. It changes nothing if the result does not
// fit the sparse form, or the runs end too soon.
func (h HyperLogLog) raiseSparse(index int, value uint8, maxSparse int) (_ HyperLogLog, changed, fits bool) {
	if value > maxSparseValue {
		return h, false, false
	}
	var old run
	previous, offset, next := headerSize, headerSize, headerSize
	for index >= old.length {
		if next >= len(h) {
			return h, false, false
		}
		index, previous, offset = index-old.length, offset, next
		old, next = h.runAt(offset)
	}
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
	return slices.Replace(h, offset, next, parts...).joinRuns(previous), true, true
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
