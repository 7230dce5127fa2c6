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

// Registers is a HyperLogLog unpacked.
type Registers [registerCount]uint8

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
	denseSize  = headerSize + registerCount*registerBits/8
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
	return len(h) >= headerSize && string(h[:formAt]) == magic && (h[formAt] == formSparse || h.Dense() && len(h) == denseSize)
}

// Dense reports whether it has its final size, so that it changes in place.
func (h HyperLogLog) Dense() bool { return h[formAt] == formDense }

// Intact reports whether it holds exactly one value for each register.
func (h HyperLogLog) Intact() bool {
	if h.Dense() {
		return true
	}
	offset, covered := headerSize, 0
	for offset < len(h) && covered < registerCount {
		var r run
		r, offset = h.runAt(offset)
		covered += r.length
	}
	return offset == len(h) && covered == registerCount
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
	if h, changed = h.raise(int(hash%registerCount), uint8(rank), maxSparse); changed {
		h[headerSize-1] |= staleBit
	}
	return h, changed
}

// Become takes the values of registers into which h has been merged.
func (h HyperLogLog) Become(union *Registers, maxSparse int) HyperLogLog {
	for index := 0; index < registerCount && !h.Dense(); index++ {
		if union[index] != 0 {
			h, _ = h.raise(index, union[index], maxSparse)
		}
	}
	if h.Dense() {
		union.pack(h)
	}
	h[headerSize-1] |= staleBit
	return h
}

func (h HyperLogLog) raise(index int, value uint8, maxSparse int) (_ HyperLogLog, changed bool) {
	if !h.Dense() {
		if raised, changed, fits := h.raiseSparse(index, value, maxSparse); fits {
			return raised, changed
		}
		if !h.Intact() {
			return nil, false
		}
		h = h.ToDense()
	}
	at, shift := denseWindow(index)
	window := binary.LittleEndian.Uint16(h[at:])
	if uint8(window>>shift)&registerMask >= value {
		return h, false
	}
	binary.LittleEndian.PutUint16(h[at:], window&^(registerMask<<shift)|uint16(value)<<shift)
	return h, true
}

// denseWindow returns two bytes that hold a register, and where it lies in them.
func denseWindow(index int) (at int, shift uint) {
	bit := headerSize*8 + index*registerBits
	at = min(bit/8, denseSize-2)
	return at, uint(bit - at*8)
}

// ToDense returns the dense form, in new memory unless h has it already.
func (h HyperLogLog) ToDense() HyperLogLog {
	if h.Dense() {
		return h
	}
	var registers Registers
	registers.Merge(h)
	dense := make(HyperLogLog, denseSize)
	copy(dense, h[:headerSize])
	dense[formAt] = formDense
	registers.pack(dense)
	return dense
}

// Merge adds the members of h.
func (r *Registers) Merge(h HyperLogLog) {
	if h.Dense() {
		r.mergeDense(h)
		return
	}
	for offset, index := headerSize, 0; offset < len(h); {
		var next run
		next, offset = h.runAt(offset)
		for i := index; next.value != 0 && i < index+next.length; i++ {
			r[i] = max(r[i], next.value)
		}
		index += next.length
	}
}

// Count estimates the number of members by Ertl's improved estimator, as Redis does.
func (r *Registers) Count() int64 {
	const m = float64(registerCount)
	histogram := r.histogram()
	z := m * tau(1-float64(histogram[rankBits+1])/m)
	for rank := rankBits; rank > 0; rank-- {
		z = (z + float64(histogram[rank])) / 2
	}
	z += m * sigma(float64(histogram[0])/m)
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
