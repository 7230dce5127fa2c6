// Package hll is HyperLogLog in Redis's string format. It knows nothing of commands, and is not safe for concurrent use.
package hll

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/murmur"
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

const (
	// HeaderSize is all that Remember writes to.
	HeaderSize = 16
	// DenseSize is the length of the dense form.
	DenseSize = HeaderSize + registerCount*registerBits/8
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	registerBits  = 6
	registerMask  = 1<<registerBits - 1
	rankBits      = 64 - indexBits

	magic      = "HYLL"
	formAt     = 4
	countAt    = 8
	formDense  = 0
	formSparse = 1
	staleBit   = 0x80 // of the header's last byte
)

// Empty appends a HyperLogLog of no members to an empty buffer.
func Empty(buffer []byte) HyperLogLog {
	header := [HeaderSize]byte{formAt: formSparse, HeaderSize - 1: staleBit}
	copy(header[:], magic)
	return run{length: registerCount}.appendTo(append(buffer, header[:]...))
}

// HasHeader reports whether the string claims to be a HyperLogLog.
func (h HyperLogLog) HasHeader() bool {
	return len(h) >= HeaderSize && string(h[:formAt]) == magic && (h[formAt] == formSparse || h.Dense() && len(h) == DenseSize)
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
	hash := murmur.Sum64(member, seed)
	rank := 1 + bits.TrailingZeros64(hash>>indexBits|1<<rankBits)
	from := firstRun
	h, changed = h.raise(&from, int(hash%registerCount), uint8(rank), maxSparse)
	if changed {
		h[HeaderSize-1] |= staleBit
	}
	return h, changed
}

// Merge adds the members of the sources as append would. It turns dense if one of them is, or rather than
// grow past maxSparse bytes.
func (h HyperLogLog) Merge(sources []HyperLogLog, maxSparse int) HyperLogLog {
	h[HeaderSize-1] |= staleBit
	if !h.Dense() && !slices.ContainsFunc(sources, HyperLogLog.Dense) {
		h = h.mergeSparse(sources, maxSparse)
		if !h.Dense() {
			return h
		}
	} else if !h.Dense() {
		h = h.toDense()
	}
	h.registers().absorb(sources)
	return h
}

// mergeSparse raises the registers in order, which gives the string that Redis does. It stops if h turns dense.
func (h HyperLogLog) mergeSparse(sources []HyperLogLog, maxSparse int) HyperLogLog {
	var union dense
	union.absorb(sources)
	from := firstRun
	for index, value := range union.filled {
		h, _ = h.raise(&from, index, value, maxSparse)
		if h.Dense() {
			break
		}
	}
	return h
}

func (h HyperLogLog) registers() *dense { return (*dense)(h[HeaderSize:]) }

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
	var registers dense
	registers.absorb([]HyperLogLog{h})
	h[formAt] = formDense
	return append(h[:HeaderSize], registers[:]...)
}

// CountUnion estimates the number of members that any of the sources has.
func CountUnion(sources []HyperLogLog) int64 {
	switch at := slices.IndexFunc(sources, HyperLogLog.Dense); {
	case at < 0:
		return estimate(sumSparseUnion(sources), &histogram{})
	case len(sources) == 2 && sources[1-at].Dense():
		return sources[0].registers().countWith(sources[1].registers())
	default:
		union := *sources[at].registers()
		union.absorb(sources[:at])
		union.absorb(sources[at+1:])
		return union.countWith(&union)
	}
}

// Count estimates the number of members.
func (h HyperLogLog) Count() int64 {
	if h.Dense() {
		return h.registers().countWith(h.registers())
	}
	return estimate(h.sumRuns(), &histogram{})
}
