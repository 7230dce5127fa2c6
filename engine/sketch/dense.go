package sketch

import (
	"encoding/binary"
	"math/bits"
	"sync"
)

// dense is all the registers, six bits each from the lowest bit on.
type dense [registerCount * registerBits / 8]byte

// A group is the fewest whole words that hold whole registers.
const (
	groupBytes     = 24
	groupRegisters = groupBytes * 8 / registerBits
)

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

func (d *dense) word(at int) uint64 { return binary.LittleEndian.Uint64(d[at : at+8]) }

// merge keeps the greater of each register. It compares a group as it lies, as two numbers of 192
// bits: with each register's top bit set on one side and clear on the other, no borrow leaves a register.
func (d *dense) merge(other *dense) {
	const tops0, tops1, tops2 = 0x0820820820820820, 0x2082082082082082, 0x8208208208208208
	// below has a register's top bit set if a's is less than b's. Where their top bits differ, a's decides.
	below := func(a, b, difference, tops uint64) uint64 { return (difference^(a^b)&(a^difference))&tops ^ tops }
	for at := 0; at <= len(d)-groupBytes; at += groupBytes {
		a0, a1, a2, b0, b1, b2 := d.word(at), d.word(at+8), d.word(at+16), other.word(at), other.word(at+8), other.word(at+16)
		d0, borrow := bits.Sub64(a0|tops0, b0&^tops0, 0)
		d1, borrow := bits.Sub64(a1|tops1, b1&^tops1, borrow)
		d2, _ := bits.Sub64(a2|tops2, b2&^tops2, borrow)
		t0, t1, t2 := below(a0, b0, d0, tops0), below(a1, b1, d1, tops1), below(a2, b2, d2, tops2)
		if t0|t1|t2 == 0 {
			continue
		}
		// A top bit less its register's lowest is the five bits between.
		m0, borrow := bits.Sub64(t0, t0>>5|t1<<59, 0)
		m1, borrow := bits.Sub64(t1, t1>>5|t2<<59, borrow)
		m2, _ := bits.Sub64(t2, t2>>5, borrow)
		binary.LittleEndian.PutUint64(d[at:], a0^(a0^b0)&(m0|t0))
		binary.LittleEndian.PutUint64(d[at+8:], a1^(a1^b1)&(m1|t1))
		binary.LittleEndian.PutUint64(d[at+16:], a2^(a2^b2)&(m2|t2))
	}
}

// A histogram counts the registers of each value.
type histogram [registerMask + 1]int32

// pairCounts counts neighbors two at a time, which halves the work, and in four tables, so that
// equal pairs do not wait for each other. Those in the pool are all zero.
type pairCounts [4][pairMask + 1 + 272]uint32 // spaced so that a pair's four addresses do not end alike

const pairMask = 1<<(2*registerBits) - 1

var sparePairCounts = sync.Pool{New: func() any { return new(pairCounts) }}

func (d *dense) histogram() (counts histogram) {
	pairs, _ := sparePairCounts.Get().(*pairCounts)
	defer sparePairCounts.Put(pairs)
	count := func(eight uint64) {
		pairs[0][eight&pairMask]++
		pairs[1][eight>>12&pairMask]++
		pairs[2][eight>>24&pairMask]++
		pairs[3][eight>>36&pairMask]++
	}
	left := int32(registerCount / 2)
	for group := 0; group <= len(d)-groupBytes; group += groupBytes {
		a, b, c := d.word(group), d.word(group+8), d.word(group+16)
		if a|b|c == 0 {
			counts[0], left = counts[0]+groupRegisters, left-groupRegisters/2
			continue
		}
		count(a)
		count(a>>48 | b<<16)
		count(b>>32 | c<<32)
		count(c >> 16)
	}
	for high := 0; left > 0; high++ { // large values are rare, so this ends early
		for low := range high {
			left -= pairs.move(&counts, high, low) + pairs.move(&counts, low, high)
		}
		left -= pairs.move(&counts, high, high)
	}
	return counts
}

// move takes the pairs of two values into a histogram, and returns their number.
func (p *pairCounts) move(to *histogram, first, second int) int32 {
	i := (first<<registerBits | second) & pairMask
	n := int32(p[0][i] + p[1][i] + p[2][i] + p[3][i])
	if n > 0 {
		p[0][i], p[1][i], p[2][i], p[3][i] = 0, 0, 0, 0
		to[first] += n
		to[second] += n
	}
	return n
}

// filled yields the registers that are not zero, in order.
func (d *dense) filled(yield func(index int, value uint8) bool) {
	for at, next := 0, 0; at < len(d); at += 8 {
		for word := d.word(at); word != 0; word &= word - 1 {
			if index := (8*at + bits.TrailingZeros64(word)) / registerBits; index >= next {
				if next = index + 1; !yield(index, d.get(index)) {
					return
				}
			}
		}
	}
}
