package keeper

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const changeStripes = 1 << 18

// changes remembers when each row last changed, by its row hash, in constant
// memory. Rows that share a stripe only make each other look more recent.
type changes struct {
	stripes [changeStripes]atomic.Uint64
	// settled is a Seq that has been visible for the whole fill window.
	settled atomic.Uint64
}

// mark must come before the drop that it explains. A fill or a write that is
// too late for the drop then finds the mark.
func (c *changes) mark(rowHash uint64, seq source.Seq) {
	raise(&c.stripes[rowHash%changeStripes], seq)
}

func (c *changes) last(rowHash uint64) source.Seq {
	return source.Seq(c.stripes[rowHash%changeStripes].Load())
}

func raise(cell *atomic.Uint64, seq source.Seq) {
	for old := cell.Load(); old < uint64(seq) && !cell.CompareAndSwap(old, uint64(seq)); {
		old = cell.Load()
	}
}

// settle advances settled. The window starts when a change becomes visible and not when
// it is logged, since until then an application can still read the old row.
func (c *changes) settle(ctx context.Context, window time.Duration, visible func() source.Seq) {
	var samples [32]source.Seq
	for i := 0; syncx.Sleep(ctx, max(window/time.Duration(len(samples)), time.Millisecond)); i = (i + 1) % len(samples) {
		raise(&c.settled, samples[i])
		samples[i] = visible()
	}
}
