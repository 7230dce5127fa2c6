package bitmap

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOperationsAcrossPieces(t *testing.T) {
	// Each rule takes the first source's byte, and the bits that the others have in all, any, an odd number and several.
	type tally struct{ first, all, any, odd, several byte }
	rules := map[string]struct {
		Operation
		want func(tally) byte
	}{
		"and":   {And, func(n tally) byte { return n.first & n.all }},
		"or":    {Or, func(n tally) byte { return n.first | n.any }},
		"xor":   {Xor, func(n tally) byte { return n.first ^ n.odd }},
		"diff":  {Diff, func(n tally) byte { return n.first &^ n.any }},
		"diff1": {Diff1, func(n tally) byte { return n.any &^ n.first }},
		"andor": {AndOr, func(n tally) byte { return n.first & n.any }},
		"one":   {One, func(n tally) byte { return (n.first ^ n.any) &^ n.several }},
	}
	const longest = 2*pieceSize + 77
	random := rand.NewChaCha8([32]byte{})
	for name, rule := range rules {
		for _, lengths := range [][]int{{longest, 5}, {3, longest, pieceSize, 0}, {longest, longest, longest - 200}, {pieceSize + 1, 9, 1, longest}} {
			sources, want, ones := make([][]byte, len(lengths)), make([]byte, longest), 0
			for i, length := range lengths {
				sources[i] = make([]byte, longest)[:length]
				_, _ = random.Read(sources[i])
			}
			for at := range want {
				n := tally{first: sources[0][:longest][at], all: 0xff}
				for _, source := range sources[1:] {
					b := source[:longest][at]
					n = tally{n.first, n.all & b, n.any | b, n.odd ^ b, n.several | n.any&b}
				}
				want[at] = rule.want(n)
				ones += bits.OnesCount8(want[at])
			}
			apart, among := bytes.Repeat([]byte{0x5a}, longest), sources[slices.Index(lengths, longest)]
			rule.Apply(apart, slices.Clone(sources), false)
			rule.Apply(among, sources, true)
			if !bytes.Equal(apart, want) || !bytes.Equal(among, want) || Count(want, 0, 8*longest) != int64(ones) {
				t.Errorf("%s is wrong for sources of %v bytes", name, lengths)
			}
		}
	}
}
