package bloom

import (
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

func item(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func TestBloomKeepsItsErrorRateAsItGrows(t *testing.T) {
	const items, rate = 20_000, 0.01
	mem := arena.New()
	defer mem.Close()
	filter := New(mem, 2)
	if err := filter.Reserve(1000, rate); err != nil {
		t.Fatal(err)
	}
	for n := range items {
		if _, err := filter.Add(item(n)); err != nil {
			t.Fatal(err)
		}
	}
	clone, wrong := filter.Clone(), 0
	filter.Release(0)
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
	clone.Release(0)
	if mem.Used() != 0 {
		t.Errorf("%d bytes leaked", mem.Used())
	}
}
