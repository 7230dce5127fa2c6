package hll

import (
	"encoding/binary"
	"math/bits"
)

// dense is all the registers, six bits each from the lowest bit on.
type dense [registerCount * registerBits / 8]byte

// A group is the fewest whole words that hold whole registers. It is worked on in four lanes, each
// eight registers in the low 48 bits of a word.
type group [groupBytes]byte

const (
	groupBytes     = 24
	groupRegisters = groupBytes * 8 / registerBits

	// laneTops is the top bit of each register in a lane. One member in two billion sets it, so the
	// quick paths use it as a spare bit, and leave a group that has one to the plain ones.
	laneTops = 0x820820820820
)

func (d *dense) group(at int) *group { return (*group)(d[at : at+groupBytes]) }

func (g *group) word(at int) uint64 { return binary.LittleEndian.Uint64(g[at : at+8]) }

func (g *group) lanes() (_, _, _, _ uint64) {
	return g.word(0), g.word(6), g.word(12), g.word(16) >> 16
}

// window returns two bytes that hold a register, and where it lies in them.
func (d *dense) window(index int) (bytes []byte, shift uint) {
	bit := uint(index) * registerBits
	at := min(bit/8, uint(len(d)-2))
	return d[at : at+2], (bit - at*8) % 16
}

func (d *dense) get(index int) uint8 {
	bytes, shift := d.window(index)
	return uint8(binary.LittleEndian.Uint16(bytes)>>shift) & registerMask
}

func (d *dense) raise(index int, value uint8) (changed bool) {
	bytes, shift := d.window(index)
	window := binary.LittleEndian.Uint16(bytes)
	gain := max(0, int(value)-int(window>>shift&registerMask))
	binary.LittleEndian.PutUint16(bytes, window+uint16(gain<<shift))
	return gain > 0
}

// absorb keeps the greatest of each register and its likes in the sources.
func (d *dense) absorb(sources []HyperLogLog) {
	for _, h := range sources {
		if h.Dense() {
			d.merge(h.registers())
			continue
		}
		for index, value := range h.filled() {
			d.raise(index, value)
		}
	}
}

func (d *dense) merge(other *dense) {
	for at := 0; d != other && at < len(d); at += groupBytes {
		at = d.mergeSmall(other, at)
		if at == len(d) {
			break
		}
		for i := range groupRegisters {
			index := at/groupBytes*groupRegisters + i
			d.raise(index, other.get(index))
		}
	}
}

// mergeSmall merges the groups from an offset on, up to one with a top bit, and returns where it stopped.
func (d *dense) mergeSmall(other *dense, from int) int {
	for at := max(from, 0); at <= len(d)-groupBytes; at += groupBytes {
		g := d.group(at)
		a0, a1, a2, a3 := g.lanes()
		b0, b1, b2, b3 := other.group(at).lanes()
		// A register that has to borrow sets its top bit.
		if ((a0-b0)|(a1-b1)|(a2-b2)|(a3-b3)|b0|b1|b2|b3)&laneTops == 0 {
			continue
		}
		if (a0|a1|a2|a3|b0|b1|b2|b3)&laneTops != 0 {
			return at
		}
		// Each store covers what the one before wrote beyond its lane.
		binary.LittleEndian.PutUint64(g[0:], greater(a0, b0))
		binary.LittleEndian.PutUint64(g[6:], greater(a1, b1))
		binary.LittleEndian.PutUint64(g[12:], greater(a2, b2))
		last := greater(a3, b3)
		binary.LittleEndian.PutUint32(g[18:], uint32(last))
		binary.LittleEndian.PutUint16(g[22:], uint16(last>>32))
	}
	return len(d)
}

// greater is the greater of each register in two lanes without top bits.
func greater(a, b uint64) uint64 {
	excess := (a | laneTops) - b
	atLeast := excess & laneTops
	return b + excess&(atLeast-atLeast>>(registerBits-1))
}

// countWith estimates the members that it or the other has. That may be itself.
func (d *dense) countWith(other *dense) int64 {
	var large histogram
	var small harmonicSum
	for at := 0; at < len(d); at += groupBytes {
		small, at = d.sumSmall(other, small, at)
		if at == len(d) {
			break
		}
		for i := range groupRegisters {
			index := at/groupBytes*groupRegisters + i
			large[max(d.get(index), other.get(index))]++
		}
	}
	return estimate(small, &large)
}

// sumSmall adds the groups from an offset on, up to one with a top bit, and returns where it stopped.
func (d *dense) sumSmall(other *dense, sum harmonicSum, from int) (_ harmonicSum, end int) {
	pairs := pairSums()
	ofLane := func(lane uint64) harmonicSum {
		return pairs[lane%pairCount] + pairs[lane>>12%pairCount] + pairs[lane>>24%pairCount] + pairs[lane>>36%pairCount]
	}
	for at := max(from, 0); at <= len(d)-groupBytes; at += groupBytes {
		a0, a1, a2, a3 := d.group(at).lanes()
		if (a0|a1|a2|a3)&laneTops != 0 {
			return sum, at
		}
		if other != d {
			b0, b1, b2, b3 := other.group(at).lanes()
			if (b0|b1|b2|b3)&laneTops != 0 {
				return sum, at
			}
			a0, a1, a2, a3 = greater(a0, b0), greater(a1, b1), greater(a2, b2), greater(a3, b3)
		}
		sum += ofLane(a0) + ofLane(a1) + ofLane(a2) + ofLane(a3)
	}
	return sum, len(d)
}

// filled yields the registers that are not zero, in order.
func (d *dense) filled(yield func(index int, value uint8) bool) {
	for at, next := 0, 0; at < len(d); at += 8 {
		for word := binary.LittleEndian.Uint64(d[at:]); word != 0; word &= word - 1 {
			if index := (8*at + bits.TrailingZeros64(word)) / registerBits; index >= next {
				next = index + 1
				if !yield(index, d.get(index)) {
					return
				}
			}
		}
	}
}
