package hll

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func item(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func registersOf(sources ...HyperLogLog) *dense {
	var registers dense
	registers.absorb(sources)
	return &registers
}

func TestHyperLogLogCountsAlikeInBothForms(t *testing.T) {
	sparse, dense := Empty(nil), Empty(nil).toDense()
	for n, check := 1, 1; n <= 1<<17; n++ {
		sparse, _ = sparse.Add(item(n), 3000)
		dense, _ = dense.Add(item(n), 3000)
		if n < check {
			continue
		}
		check *= 2
		count := sparse.Count()
		if *registersOf(sparse) != *registersOf(dense) || count != dense.Count() || math.Abs(float64(count)/float64(n)-1) > 0.03 || sparse.Dense() != (n > 1500) {
			t.Fatalf("%d members count as %d and, if dense, as %d", n, count, dense.Count())
		}
	}
}

func TestMergeKeepsTheGreaterOfEachRegister(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The second has values in one register of so many, and either has one with a top bit in one of so many.
	for _, oneIn := range [][2]int{{1, 1}, {1, 100}, {50, 100}, {1, 1 << 30}, {50, 1 << 30}} {
		value := func() uint8 {
			if random.IntN(oneIn[1]) == 0 {
				return uint8(random.IntN(registerMask + 1))
			}
			return uint8(random.IntN(32))
		}
		a, b := Empty(nil).toDense(), Empty(nil).toDense()
		var want dense
		var counts histogram
		for index := range registerCount {
			x, y := value(), uint8(0)
			if random.IntN(oneIn[0]) == 0 {
				y = value()
			}
			a.registers().raise(index, x)
			b.registers().raise(index, y)
			want.raise(index, max(x, y))
			counts[max(x, y)]++
		}
		got := []int64{CountUnion([]HyperLogLog{a, b}), CountUnion([]HyperLogLog{Empty(nil), b, a}), a.Merge([]HyperLogLog{b, a}, 0).Count()}
		if count := estimate(0, &counts); *a.registers() != want || !slices.Equal(got, []int64{count, count, count}) {
			t.Errorf("%v: the merged registers differ, or their counts: %d for %d", oneIn, got, count)
		}
	}
}

func TestSparseMergeGivesTheStringOfSeparateAdditions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		h, other := Empty(nil), Empty(nil)
		for range 60 { // crowded, so that runs are joined
			h, _ = h.raise(new(firstRun), random.IntN(200), uint8(1+random.IntN(2)), 3000)
			other, _ = other.raise(new(firstRun), random.IntN(200), uint8(1+random.IntN(2)), 3000)
		}
		want, registers := slices.Clone(h), registersOf(other)
		for index := range 200 {
			want, _ = want.raise(new(firstRun), index, registers.get(index), 3000)
		}
		count := CountUnion([]HyperLogLog{h, other})
		h = h.Merge([]HyperLogLog{other}, 3000)
		if !slices.Equal(h, want) || count != h.Count() {
			t.Fatalf("got %x, counted as %d, want %x", h, count, want)
		}
	}
}

func TestRunsReadAtOnceAreThoseReadInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 20_000 {
		h := HyperLogLog(binary.LittleEndian.AppendUint64(nil, random.Uint64()))
		firsts, size, length := h.runsAt(0)
		offset := 0
		for offset < size {
			r, next := h.runAt(offset)
			firsts, length, offset = firsts^uint64(h[offset])<<(8*offset), length-r.length, next
		}
		if firsts != 0 || length != 0 || offset != size {
			t.Fatalf("%x is read wrongly", h)
		}
	}
}

// Clients can store any string, so whatever passes the checks must be safe to use.
func FuzzHyperLogLog(f *testing.F) {
	for _, runs := range []string{"\x7f\xff", "\x7f\xfe\xfc", "\x7f", "\x7f\xff\x80", "\x83\x7f\xfb", ""} {
		f.Add([]byte(runs), []byte("member"))
	}
	f.Fuzz(func(t *testing.T, runs, member []byte) {
		h := slices.Concat(Empty(nil)[:HeaderSize], runs)
		if !h.Intact() {
			h.Add(member, 3000)
			return
		}
		want, _ := slices.Clone(h).toDense().Add(member, 0)
		h, _ = h.Add(member, 3000)
		if !h.HasHeader() || !h.Intact() || *registersOf(h) != *registersOf(want) || h.Count() != want.Count() {
			t.Fatalf("adding %q to %q gives %q", member, runs, h)
		}
	})
}
