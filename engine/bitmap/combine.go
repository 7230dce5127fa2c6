package bitmap

import (
	"crypto/subtle"
	"encoding/binary"
)

// An Operation fills result from at least one source. The result is as long as the longest, and the
// others count as padded with zeros, yet each costs only its own length.
type Operation func(result []byte, sources [][]byte)

// And keeps the bits that are set in all sources.
func And(result []byte, sources [][]byte) {
	assign(result, sources[0])
	for _, source := range sources[1:] {
		result = intersect(result, source)
	}
}

// Or keeps the bits that are set in any source.
func Or(result []byte, sources [][]byte) {
	assign(result, sources[0])
	for _, source := range sources[1:] {
		unite(result, source)
	}
}

// Xor keeps the bits that are set in an odd number of sources.
func Xor(result []byte, sources [][]byte) {
	assign(result, sources[0])
	for _, source := range sources[1:] {
		subtle.XORBytes(result, result, source)
	}
}

// Not inverts the first source.
func Not(result []byte, sources [][]byte) {
	clear(result)
	mask(result, sources[0], inverted, 0)
}

// Diff keeps the bits that are set in the first source and in no other.
func Diff(result []byte, sources [][]byte) {
	assign(result, sources[0])
	for _, source := range sources[1:] {
		subtract(result, source)
	}
}

// Diff1 keeps the bits that are set in any other source but not in the first. It needs two.
func Diff1(result []byte, sources [][]byte) {
	Or(result, sources[1:])
	subtract(result, sources[0])
}

// AndOr keeps the bits that are set in the first source and in any other. It needs two.
func AndOr(result []byte, sources [][]byte) {
	Or(result, sources[1:])
	intersect(result, sources[0])
}

// One keeps the bits that are set in exactly one source.
func One(result []byte, sources [][]byte) {
	assign(result, sources[0])
	several, again := make([]byte, len(result)), make([]byte, len(result))
	for _, source := range sources[1:] {
		copy(again, source)
		mask(again, result[:len(source)], 0, 0)
		unite(several, again[:len(source)])
		unite(result, source)
	}
	subtract(result, several)
}

func assign(result, source []byte)   { clear(result[copy(result, source):]) }
func unite(result, source []byte)    { mask(result, source, inverted, inverted) }
func subtract(result, source []byte) { mask(result, source, 0, inverted) }

// intersect returns the part of the result that may still have bits.
func intersect(result, source []byte) []byte {
	common := min(len(result), len(source))
	mask(result, source[:common], 0, 0)
	clear(result[common:])
	return result[:common]
}

const inverted = ^uint64(0)

// mask is a bitwise and over the source's length, with either side inverted first. An inverted
// result is turned back afterwards, so that this one loop gives or as well.
func mask(result, source []byte, flipResult, flipSource uint64) {
	apply := func(to, from []byte) {
		binary.LittleEndian.PutUint64(to, (word(to, 0)^flipResult)&(word(from, 0)^flipSource)^flipResult)
	}
	for ; len(source) >= 32 && len(result) >= 32; result, source = result[32:], source[32:] {
		apply(result[:8], source[:8])
		apply(result[8:16], source[8:16])
		apply(result[16:24], source[16:24])
		apply(result[24:32], source[24:32])
	}
	for i, b := range source {
		result[i] = (result[i]^byte(flipResult))&(b^byte(flipSource)) ^ byte(flipResult)
	}
}
