package bloom

import (
	"math/rand/v2"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

func TestAFullFilterHasEveryRowAndFewOthers(t *testing.T) {
	index, f := Index{Rebuild: syncx.NewSignal()}, New(10_000, 0)
	index.Replace(f)
	random := rand.New(rand.NewPCG(1, 2))
	var rows []uint64
	for !f.Full() {
		if len(index.Rebuild) > 0 {
			t.Fatal("a rebuild was asked for early")
		}
		rows = append(rows, random.Uint64())
		index.Add(rows[len(rows)-1])
	}
	if len(index.Rebuild) == 0 || len(rows) < 20_000 {
		t.Errorf("full after %d rows, with %d rebuilds asked for", len(rows), len(index.Rebuild))
	}
	passed := 0
	for _, row := range rows {
		if f.Lacks(row) {
			t.Fatalf("the filter lacks %#x", row)
		}
		if !f.Lacks(random.Uint64()) {
			passed++
		}
	}
	if passed > len(rows)/100 {
		t.Errorf("%d of %d absent rows passed", passed, len(rows))
	}
}

func TestOnlyACompleteFilterOfThisEpochIsUsable(t *testing.T) {
	index := Index{Rebuild: syncx.NewSignal()}
	index.Add(1) // harmless without a filter
	f := New(0, index.Epoch.Load())
	index.Replace(f)
	if index.Usable() != nil {
		t.Error("it is usable during its scan")
	}
	f.Complete.Store(true)
	if index.Usable() != f {
		t.Error("it is not usable after its scan")
	}
	index.Outdate()
	if index.Usable() != nil || len(index.Rebuild) == 0 {
		t.Error("an outdated filter is usable, or is not rebuilt")
	}
}

func TestReplaceCountsBytes(t *testing.T) {
	var index Index
	small, large := Size(0), Size(1<<16)
	got := [...]int64{index.Replace(New(0, 0)), index.Replace(New(1<<16, 0)), index.Replace(nil)}
	if want := [...]int64{small, large - small, -large}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
