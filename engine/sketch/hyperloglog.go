package sketch

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// HyperLogLog is a string in Redis's format:
//
//	bytes 0-3    HYLL
//	byte 4       0 for dense, 1 for sparse
//	bytes 8-15   the last count, little-endian; its top bit says that it is out of date
//	the rest     the registers: six bits each from the lowest bit on if dense, or else in runs
//
// Anyone can write such a string. HasHeader must hold before any other method is called, and Intact
// before any but Add that reads the registers.
type HyperLogLog []byte

// Union gathers the members of several HyperLogLogs.
type Union struct {
	registers dense
	used      bool
}

// DenseSize is the length of the dense form.
const DenseSize = headerSize + registerCount*registerBits/8

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	registerBits  = 6
	registerMask  = 1<<registerBits - 1
	rankBits      = 64 - indexBits

	magic      = "HYLL"
	formAt     = 4
	countAt    = 8
	headerSize = 16
	formDense  = 0
	formSparse = 1
	staleBit   = 0x80 // of the header's last byte
)

// EmptyHyperLogLog appends a HyperLogLog of no members to an empty buffer.
func EmptyHyperLogLog(buffer []byte) HyperLogLog {
	header := [headerSize]byte{formAt: formSparse, headerSize - 1: staleBit}
	copy(header[:], magic)
	return run{length: registerCount}.appendTo(append(buffer, header[:]...))
}

// HasHeader reports whether the string claims to be a HyperLogLog.
func (h HyperLogLog) HasHeader() bool {
	return len(h) >= headerSize && string(h[:formAt]) == magic && (h[formAt] == formSparse || h.Dense() && len(h) == DenseSize)
}

// Dense reports whether it has its final size, so that it changes in place.
func (h HyperLogLog) Dense() bool { return h[formAt] == formDense }

// Intact reports whether it holds exactly one value for each register.
func (h HyperLogLog) Intact() bool {
	if h.Dense() {
		return true
	}
	_, last, found := h.seek(firstRun, registerCount-1)
	if !found {
		return false
	}
	r, end := h.runAt(last.offset)
	return end == len(h) && last.index+r.length == registerCount
}

// Remembered returns the last count, if it is still right.
func (h HyperLogLog) Remembered() (count int64, fresh bool) {
	count = int64(binary.LittleEndian.Uint64(h[countAt:]))
	return count, count >= 0
}

// Remember stores the count.
func (h HyperLogLog) Remember(count int64) { binary.LittleEndian.PutUint64(h[countAt:], uint64(count)) }

// Add adds a member as append would, turning dense rather than grow past maxSparse bytes.
// It reads only as far as it must, and returns nil if it meets damage.
func (h HyperLogLog) Add(member []byte, maxSparse int) (_ HyperLogLog, changed bool) {
	const seed = 0xadc83b19
	hash := murmur(member, seed)
	rank := 1 + bits.TrailingZeros64(hash>>indexBits|1<<rankBits)
	from := firstRun
	if h, changed = h.raise(&from, int(hash%registerCount), uint8(rank), maxSparse); changed {
		h[headerSize-1] |= staleBit
	}
	return h, changed
}

// Become takes the registers of a union into which h has been merged, as append would.
func (h HyperLogLog) Become(union *Union, makeDense bool, maxSparse int) HyperLogLog {
	if !makeDense && !h.Dense() {
		from := firstRun
		for index, value := range union.registers.filled {
			if h, _ = h.raise(&from, index, value, maxSparse); h.Dense() {
				break
			}
		}
	}
	if makeDense || h.Dense() {
		h = h.withRegisters(&union.registers)
	}
	h[headerSize-1] |= staleBit
	return h
}

func (h HyperLogLog) withRegisters(registers *dense) HyperLogLog {
	h[formAt] = formDense
	return append(h[:headerSize], registers[:]...)
}

func (h HyperLogLog) registers() *dense { return (*dense)(h[headerSize:]) }

func (h HyperLogLog) raise(from *cursor, index int, value uint8, maxSparse int) (_ HyperLogLog, changed bool) {
	if !h.Dense() {
		if raised, changed, fits := h.raiseSparse(from, index, value, maxSparse); fits {
			return raised, changed
		}
		if !h.Intact() {
			return nil, false
		}
		h = h.toDense()
	}
	return h, h.registers().raise(index, value)
}

func (h HyperLogLog) toDense() HyperLogLog {
	var u Union
	u.Merge(h)
	return h.withRegisters(&u.registers)
}

// Merge adds the members of h.
func (u *Union) Merge(h HyperLogLog) {
	switch {
	case !h.Dense():
		h.filledRuns(func(index, length int, value uint8) {
			for i := range length {
				u.registers.raise(index+i, value)
			}
		})
	case u.used:
		u.registers.merge(h.registers())
	default:
		copy(u.registers[:], h[headerSize:])
	}
	u.used = true
}

// Count estimates the number of members.
func (u *Union) Count() int64 { return new(u.registers.histogram()).estimate() }

// Count estimates the number of members.
func (h HyperLogLog) Count() int64 {
	var counts histogram
	if h.Dense() {
		counts = h.registers().histogram()
	} else {
		filled := 0
		h.filledRuns(func(_, length int, value uint8) { counts[value], filled = counts[value]+int32(length), filled+length })
		counts[0] = int32(registerCount - filled)
	}
	return counts.estimate()
}

// estimate is Ertl's improved estimator, as in Redis.
func (counts *histogram) estimate() int64 {
	const m = float64(registerCount)
	z := m * tau(1-float64(counts[rankBits+1])/m)
	for rank := rankBits; rank > 0; rank-- {
		z = (z + float64(counts[rank])) / 2
	}
	z += m * sigma(float64(counts[0])/m)
	if estimate := math.Round(m * m / (2 * math.Ln2) / z); estimate < math.MaxInt64 {
		return int64(estimate)
	}
	return math.MaxInt64 // only forged registers get here
}

// sigma corrects for the share of registers that are empty.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, before := 1.0, -1.0; sum != before; weight *= 2 {
		x *= x
		before, sum = sum, sum+x*weight
	}
	return sum
}

// tau corrects for saturated registers; x is the share of the others.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, before := 0.5, -1.0; sum != before; weight /= 2 {
		x = math.Sqrt(x)
		before, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
