package bitmap

import (
	"bytes"
	"crypto/subtle"
	"slices"
	"sync"
)

// pieceSize is how much is combined at a time. It stays in the processor's nearest cache between passes.
const pieceSize = 8 << 10

var (
	allOnes = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{0xff}, pieceSize) })
	pieces  = sync.Pool{New: func() any { return new([pieceSize]byte) }}
)

func borrowPiece() *[pieceSize]byte {
	piece, _ := pieces.Get().(*[pieceSize]byte)
	return piece
}

// An Operation fills one piece of a result from at least one source. Shorter ones count as padded with zeros.
type Operation func(result []byte, sources [][]byte)

// Apply fills a result that is as long as the longest source, yet each source costs only its own length.
// If aliased, the result may itself be among them. It uses up the slice of sources.
func (op Operation) Apply(result []byte, sources [][]byte, aliased bool) {
	if len(result) <= pieceSize && !aliased {
		op(result, sources)
		return
	}
	scratch, parts := borrowPiece(), make([][]byte, len(sources))
	defer pieces.Put(scratch)
	for piece := range slices.Chunk(result, pieceSize) {
		parts = parts[:len(sources)]
		for i, source := range sources {
			n := min(len(source), pieceSize)
			parts[i], sources[i] = source[:n], source[n:]
		}
		if aliased {
			op(scratch[:len(piece)], parts)
			copy(piece, scratch[:])
		} else {
			op(piece, parts)
		}
		sources = withoutSpent(sources)
	}
}

// withoutSpent keeps the first source, and of the others that are empty only one, which does what all would.
func withoutSpent(sources [][]byte) [][]byte {
	others := slices.DeleteFunc(sources[1:], func(source []byte) bool { return len(source) == 0 })
	return sources[:min(len(sources), 1+len(others)+1)] // DeleteFunc leaves nil behind
}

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
	if len(sources) == 1 {
		assign(result, sources[0])
		return
	}
	longer, shorter := sources[0], sources[1]
	if len(longer) < len(shorter) {
		longer, shorter = shorter, longer
	}
	common := subtle.XORBytes(result, longer, shorter)
	assign(result[common:], longer[common:])
	for _, source := range sources[2:] {
		subtle.XORBytes(result, result, source)
	}
}

// Not inverts the first source.
func Not(result []byte, sources [][]byte) { subtle.XORBytes(result, sources[0], allOnes()) }

// Diff keeps the bits that are set in the first source and in no other. It needs two.
func Diff(result []byte, sources [][]byte) {
	Xor(result, sources[:2])
	intersect(result, sources[0])
	for _, source := range sources[2:] {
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
	Xor(result, sources[:min(2, len(sources))])
	if len(sources) <= 2 {
		return
	}
	several, again := borrowPiece(), borrowPiece()
	defer pieces.Put(several)
	defer pieces.Put(again)
	And(several[:len(result)], sources[:2])
	for i := 2; i < len(sources); i++ {
		if i < len(sources)-1 { // what the last one repeats, the exclusive or clears for good
			seenAgain := again[:copy(again[:], sources[i])]
			intersect(seenAgain, result)
			unite(several[:], seenAgain)
		}
		subtle.XORBytes(result, result, sources[i])
	}
	subtract(result, several[:len(result)])
}

func assign(result, source []byte) { clear(result[copy(result, source):]) }

func subtract(result, source []byte) {
	unite(result, source)
	subtle.XORBytes(result, result, source)
}

// intersect returns the part of the result that may still have bits.
func intersect(result, source []byte) []byte {
	common := min(len(result), len(source))
	mask(result, source[:common])
	clear(result[common:])
	return result[:common]
}
