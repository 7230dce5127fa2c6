package changes

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestRowsNeverLookOlderThanTheyAre(t *testing.T) {
	table := new(Table)
	table.Mark(1, 7)
	table.Mark(1, 5)
	table.Mark(2, 3)
	table.Mark(2+stripes, 9)
	for row, want := range map[uint64]source.Seq{1: 7, 2: 9, 2 + stripes: 9, 3: 0} {
		if got := table.Last(row); got != want {
			t.Errorf("row %d last changed at %d, want %d", row, got, want)
		}
	}
}

func TestAChangeSettlesAWindowAfterItIsVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window = 32 * time.Second
		table, visibleAt := new(Table), time.Now().Add(time.Minute)
		go table.Settle(t.Context(), window, func() source.Seq {
			if since := time.Since(visibleAt); since < 0 || since > 2*window {
				return 0 // before the change, and after the feed is lost
			}
			return 5
		})
		for _, step := range []struct {
			after time.Duration
			want  source.Seq
		}{{window - 1, 0}, {window + time.Second, 5}, {5 * window, 5}} {
			<-time.After(time.Until(visibleAt.Add(step.after)))
			synctest.Wait()
			if got := table.Settled.Load(); got != step.want {
				t.Errorf("%+v: got %d", step, got)
			}
		}
	})
}
