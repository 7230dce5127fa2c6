// Package murmur is MurmurHash64A. Stored HyperLogLogs and Bloom filters depend on it, so it can never change.
package murmur

import "encoding/binary"

// M is the multiplier, which RedisBloom also uses as a seed.
const M = 0xc6a4a7935bd1e995

func Sum64(data []byte, seed uint64) uint64 {
	scramble := func(n uint64) uint64 { return (n ^ n>>47) * M }
	h := seed ^ uint64(len(data))*M
	for ; len(data) >= 8; data = data[8:] {
		h = (h ^ scramble(binary.LittleEndian.Uint64(data)*M)) * M
	}
	if len(data) > 0 {
		var rest [8]byte
		copy(rest[:], data)
		h = (h ^ binary.LittleEndian.Uint64(rest[:])) * M
	}
	h = scramble(h)
	return h ^ h>>47
}
