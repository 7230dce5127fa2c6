// Package bitmap treats a string as bits, numbered from the highest bit of its first byte: it counts,
// finds and combines them, and reads and writes integers among them. It never grows a string.
package bitmap

import (
	"encoding/binary"
	"math/bits"
	"slices"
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
	for ; len(data) >= 8; data = data[8:] {
		count += int64(bits.OnesCount64(binary.LittleEndian.Uint64(data)))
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
		for at%8 == 0 && to-at > 64 && binary.LittleEndian.Uint64(data[at/8:]) == unwanted {
			at += 64
		}
		if Get(data, at) == value {
			return at
		}
	}
	return -1
}

// An Operation gives a word of its result from the first source's bits and from which bits are set in
// all, in any, in several, and in an odd number of the other sources.
type Operation func(first uint64, others *Tally) uint64

// Tally sums up one word of each of some sources.
type Tally struct{ All, Any, Several, Odd uint64 }

// Combine fills result from sources that count as padded with zeros to its length.
func Combine(result []byte, operation Operation, sources [][]byte) {
	// Longest last, so that each source costs only its own length.
	first, others := sources[0], byLength(sources[1:])
	var tallies [256]Tally
	start := Tally{All: ^uint64(0)}
	for offset := 0; offset < len(result); offset += 8 * len(tallies) {
		for len(others) > 0 && len(others[0]) <= offset {
			others, start.All = others[1:], 0
		}
		chunk := tallies[:min(len(tallies), (len(result)-offset+7)/8)]
		for i := range chunk {
			chunk[i] = start
		}
		for _, source := range others {
			for i := range chunk {
				t, word := &chunk[i], wordAt(source, offset+8*i)
				*t = Tally{t.All & word, t.Any | word, t.Several | t.Any&word, t.Odd ^ word}
			}
		}
		for i := range chunk {
			at := offset + 8*i
			putWord(result[at:], operation(wordAt(first, at), &chunk[i]))
		}
	}
}

func byLength(sources [][]byte) [][]byte {
	return slices.SortedFunc(slices.Values(sources), func(a, b []byte) int { return len(a) - len(b) })
}

func wordAt(data []byte, offset int) uint64 {
	if offset+8 <= len(data) {
		return binary.BigEndian.Uint64(data[offset:])
	}
	var padded [8]byte
	copy(padded[:], data[min(offset, len(data)):])
	return binary.BigEndian.Uint64(padded[:])
}

// putWord writes as much of a word as there is room for.
func putWord(data []byte, word uint64) {
	if len(data) >= 8 {
		binary.BigEndian.PutUint64(data, word)
		return
	}
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], word)
	copy(data, whole[:])
}
