// Package bitmap treats a string as bits, numbered from the highest bit of its first byte: it counts,
// finds and combines them, and reads and writes integers among them. It never grows a string.
package bitmap

import (
	"encoding/binary"
	"math/bits"
)

// Get returns a bit. Those past the end are clear.
func Get(data []byte, at int64) bool {
	return at/8 < int64(len(data)) && data[at/8]&(0x80>>(at%8)) != 0
}

// Flip inverts a bit.
func Flip(data []byte, at int64) { data[at/8] ^= 0x80 >> (at % 8) }

// Count returns how many bits are set from one bit up to, but not including, another.
func Count(data []byte, from, to int64) (count int64) {
	if from >= to {
		return 0
	}
	data = data[from/8 : (to+7)/8]
	outside := bits.OnesCount8(data[0]>>(8-from%8)) + bits.OnesCount8(data[len(data)-1]<<((to-1)%8+1))
	for ; len(data) >= 32; data = data[32:] {
		count += int64(bits.OnesCount64(word(data, 0)))
		count += int64(bits.OnesCount64(word(data, 1)))
		count += int64(bits.OnesCount64(word(data, 2)))
		count += int64(bits.OnesCount64(word(data, 3)))
	}
	for _, b := range data {
		count += int64(bits.OnesCount8(b))
	}
	return count - int64(outside)
}

// Find returns the first bit of a value in such a range, or -1.
func Find(data []byte, value bool, from, to int64) int64 {
	unwanted := ^uint64(0)
	if value {
		unwanted = 0
	}
	for at := from; at < to; at++ {
		if at%8 == 0 {
			at += 8 * int64(skip(data[at/8:(to-1)/8], unwanted))
		}
		if Get(data, at) == value {
			return at
		}
	}
	return -1
}

// skip returns how many bytes at the start hold only one word, in steps of four words.
func skip(data []byte, only uint64) int {
	rest := data
	for len(rest) >= 32 && (word(rest, 0)^only)|(word(rest, 1)^only)|(word(rest, 2)^only)|(word(rest, 3)^only) == 0 {
		rest = rest[32:]
	}
	return len(data) - len(rest)
}

func word(data []byte, i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
