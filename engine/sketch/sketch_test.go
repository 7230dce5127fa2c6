package sketch

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/packed"
)

func item(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func TestBloomKeepsItsErrorRateAsItGrows(t *testing.T) {
	const items, rate = 20_000, 0.01
	arena := packed.NewArena()
	defer arena.Close()
	filter := NewBloom(arena, 2)
	if err := filter.Reserve(1000, rate); err != nil {
		t.Fatal(err)
	}
	for n := range items {
		if _, err := filter.Add(item(n)); err != nil {
			t.Fatal(err)
		}
	}
	clone, wrong := filter.Clone(), 0
	filter.Release()
	for n := range items {
		if !clone.Has(item(n)) {
			t.Fatalf("%d is lost", n)
		}
		if clone.Has(item(items + n)) {
			wrong++
		}
	}
	// The rates add up to nearly the whole, so the margin is for chance.
	if wrong > 1.2*rate*items || len(clone.Layers) != 5 {
		t.Errorf("%d false positives in %d, with %d layers", wrong, items, len(clone.Layers))
	}
	if clone.Release(); arena.Used() != 0 {
		t.Errorf("%d bytes leaked", arena.Used())
	}
}

func registersOf(h HyperLogLog) *Registers {
	var r Registers
	r.Merge(h)
	return &r
}

func TestHyperLogLogCountsAlikeInBothForms(t *testing.T) {
	sparse, dense := EmptyHyperLogLog(nil), EmptyHyperLogLog(nil).ToDense()
	for n, check := 1, 1; n <= 1<<17; n++ {
		sparse, _ = sparse.Add(item(n), 3000)
		if dense, _ = dense.Add(item(n), 3000); n < check {
			continue
		}
		check *= 2
		count := registersOf(sparse).Count()
		if *registersOf(sparse) != *registersOf(dense) || math.Abs(float64(count)/float64(n)-1) > 0.03 || sparse.Dense() != (n > 1500) {
			t.Fatalf("%d members count as %d and, if dense, as %d", n, count, registersOf(dense).Count())
		}
	}
}

// Clients can store any string, so whatever passes the checks must be safe to use.
func FuzzHyperLogLog(f *testing.F) {
	for _, runs := range []string{"\x7f\xff", "\x7f\xfe\xfc", "\x7f", "\x7f\xff\x80", "\x83\x7f\xfb", ""} {
		f.Add([]byte(runs), []byte("member"))
	}
	f.Fuzz(func(t *testing.T, runs, member []byte) {
		h := slices.Concat(EmptyHyperLogLog(nil)[:headerSize], runs)
		if !h.Intact() {
			h.Add(member, 3000)
			return
		}
		want, _ := h.ToDense().Add(member, 0)
		if h, _ = h.Add(member, 3000); !h.HasHeader() || !h.Intact() || *registersOf(h) != *registersOf(want) || registersOf(h).Count() < 1 {
			t.Fatalf("adding %q to %q gives %q", member, runs, h)
		}
	})
}
