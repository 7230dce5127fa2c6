// Package changes remembers when each row last changed, so that a stale fill or write can be recognised.
package changes

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const stripes, lateStripes = 1 << 18, 1 << 16

// Table is keyed by row hash, in constant memory. Rows that share a stripe only make each other look more recent.
// A nil Table takes marks and counts, and keeps none.
type Table struct {
	stripes [stripes]syncx.Max[source.Seq]
	late    [lateStripes]atomic.Uint32
	// Settled is a Seq that has been visible for the whole fill window.
	Settled syncx.Max[source.Seq]
}

// Mark must come before the drop that it explains. A fill or a write that is
// too late for the drop then finds the mark.
func (t *Table) Mark(rowHash uint64, seq source.Seq) {
	if t != nil {
		t.stripes[rowHash%stripes].Raise(seq)
	}
}

// Last returns the latest change that may have been the row's.
func (t *Table) Last(rowHash uint64) source.Seq { return t.stripes[rowHash%stripes].Load() }

// CountLateDrop must follow a drop that came after its change was visible. Until then the old
// row could be read from the store, which the change's Seq does not show.
func (t *Table) CountLateDrop(rowHash uint64) {
	if t != nil {
		t.late[rowHash%lateStripes].Add(1)
	}
}

// LateDrops counts those that may have been the row's.
func (t *Table) LateDrops(rowHash uint64) uint32 { return t.late[rowHash%lateStripes].Load() }

// Settle advances Settled. The window starts when a change becomes visible and not when
// it is logged, since until then an application can still read the old row.
func (t *Table) Settle(ctx context.Context, window time.Duration, visible func() source.Seq) {
	var samples [32]source.Seq
	for i := 0; syncx.Sleep(ctx, max(window/time.Duration(len(samples)), time.Millisecond)); i = (i + 1) % len(samples) {
		t.Settled.Raise(samples[i])
		samples[i] = visible()
	}
}
