//go:build !amd64

package bitmap

import "encoding/binary"

// The library that amd64 uses goes a byte at a time elsewhere.

func unite(result, source []byte) { maskInverted(result, source, ^uint64(0)) }
func mask(result, source []byte)  { maskInverted(result, source, 0) }

// maskInverted is a bitwise and. With both sides and the result inverted, it is or.
func maskInverted(result, source []byte, flip uint64) {
	for ; len(source) >= 8 && len(result) >= 8; result, source = result[8:], source[8:] {
		binary.LittleEndian.PutUint64(result, (word(result, 0)^flip)&(word(source, 0)^flip)^flip)
	}
	for i, b := range source {
		result[i] = (result[i]^byte(flip))&(b^byte(flip)) ^ byte(flip)
	}
}
