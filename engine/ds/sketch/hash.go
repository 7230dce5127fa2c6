// Package sketch holds the two approximate sets: HyperLogLog, which counts its members, in the string
// format that Redis uses, and a Bloom filter that grows, which recognizes them. Neither knows of
// commands, and neither is safe for concurrent use.
package sketch

import "encoding/binary"

const murmurFactor = 0xc6a4a7935bd1e995

// murmur is MurmurHash64A. Stored sketches depend on it, so it can never change.
func murmur(data []byte, seed uint64) uint64 {
	scramble := func(n uint64) uint64 { return (n ^ n>>47) * murmurFactor }
	h := seed ^ uint64(len(data))*murmurFactor
	for ; len(data) >= 8; data = data[8:] {
		h = (h ^ scramble(binary.LittleEndian.Uint64(data)*murmurFactor)) * murmurFactor
	}
	if len(data) > 0 {
		var rest [8]byte
		copy(rest[:], data)
		h = (h ^ binary.LittleEndian.Uint64(rest[:])) * murmurFactor
	}
	h = scramble(h)
	return h ^ h>>47
}
