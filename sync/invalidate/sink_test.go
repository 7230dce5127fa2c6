package invalidate

import (
	"context"
	"log/slog"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

type idleFeed struct{ source.Feed }

func (idleFeed) SetWatches([]*source.Watch) {}

type idleStore struct {
	Store
	cache.Trackers
}

func (idleStore) Drop(context.Context, []cache.Key) error           { return nil }
func (idleStore) DropGroups(context.Context, cache.GroupDrop) error { return nil }
func (idleStore) FlushPrefix(string)                                {}

type hashedRows struct{ source.Rows }

func (hashedRows) RowHash(values [][]byte) uint64 { return xxhash.Sum64(values[0]) }

func (hashedRows) GroupHash(values [][]byte, _ policy.Subset) uint64 { return xxhash.Sum64(values[0]) }

// reportUpdates returns a function that reports a batch of rows, each of which reaches a key and a group.
func reportUpdates(t testing.TB, count int) func() {
	set, err := policy.Compile([]policy.Config{{Key: "p:<a>:<b>", Query: "SELECT <a>, <b>", Load: "json"}})
	if err != nil {
		t.Fatal(err)
	}
	inv := newInvalidator(Config{Store: idleStore{}, Trackers: idleStore{}, Logger: slog.New(slog.DiscardHandler)}, leader, idleFeed{})
	inv.role = alone // without its background work
	p, _ := inv.Prepare(set.Policies()[0])
	p.adopt(&Plan{Plan: &source.Plan{Rows: hashedRows{}, Rules: []source.Rule{
		{Columns: []string{"a", "b"}, Placeholders: []int{0, 1}}, {Columns: []string{"a"}, Placeholders: []int{0}},
	}}})
	inv.active.Store(&[]*Policy{p})
	inv.updateWatches()
	rows, s := make([]source.Row, count), &sink{inv: inv}
	for i := range rows {
		value := source.Value{Text: []byte(strconv.Itoa(i)), State: source.Known}
		rows[i] = source.Row{Old: []source.Value{value, value}, New: []source.Value{value, value}}
	}
	return func() {
		before := p.Invalidations.Load()
		for _, w := range p.watches {
			_ = s.RowsChanged(context.Background(), 1, &w.Watch, rows)
		}
		if got := p.Invalidations.Load() - before; got != int64(2*count) {
			t.Fatalf("%d rows made %d invalidations", count, got)
		}
	}
}

func TestDirectRulesAllocateNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, reportUpdates(t, 500)); allocations > 0 {
		t.Errorf("%v allocations for a batch", allocations)
	}
}

func BenchmarkThousandRows(b *testing.B) {
	report := reportUpdates(b, 1000)
	for b.Loop() {
		report()
	}
}
