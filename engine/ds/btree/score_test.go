package btree

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoresReadBack(t *testing.T) {
	sizes := map[float64]int{0: 0, 31: 1, -1813: 2, 4.5: 2, 19.99: 2, 1700000000123: 6, 1<<53 - 1: 7, 1 << 53: 8, math.Pi: 8, math.Inf(-1): 8, 5e-324: 8}
	for score, want := range sizes {
		if got := len(AppendScore(nil, score)); got != want {
			t.Errorf("%v takes %d bytes, want %d", score, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		sizes[float64(int64(random.Uint64())>>random.IntN(64))/math.Pow10(random.IntN(5))] = 0
	}
	for score := range sizes {
		value := AppendScore(nil, score)
		followed := append(slices.Clone(value), "followed"...)[:len(value)]
		if Score(slices.Clip(value)) != score || Score(followed) != score {
			t.Fatalf("%v reads back as %v", score, Score(value))
		}
	}
}
