package cmd

import (
	"math/bits"
	"testing"
)

func TestChooseFavoursNoIndex(t *testing.T) {
	const among, count, rounds = 70, 35, 4000
	var times [among]int
	for range rounds {
		chosen := Choose(nil, count, among)
		if n := bits.OnesCount64(chosen[0]) + bits.OnesCount64(chosen[1]); n != count {
			t.Fatalf("chose %d, want %d", n, count)
		}
		for i := range among {
			if chosen.Has(i) {
				times[i]++
			}
		}
	}
	for i, n := range times {
		if n < rounds*4/10 || n > rounds*6/10 { // twelve standard deviations
			t.Errorf("index %d was chosen %d times in %d", i, n, rounds)
		}
	}
}
