package keeper

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// watchLag flushes the trackers once the freshness watermark is older than max_lag. Reads check that for
// themselves, but a client that keeps replies sends none until it is told to forget them.
// It also expires tracked reads.
func (k *Keeper) watchLag(ctx context.Context) {
	var reported time.Time
	for wait := min(k.cfg.MaxLag/2, time.Second); syncx.Sleep(ctx, wait); {
		now := time.Now()
		k.invalidate(k.tracked.TakeEnded(k.clock(now)))
		oldest := now
		for _, st := range k.active.Load().followed {
			if at := st.freshAsOf(); at.Before(oldest) {
				oldest = at
			}
			if !st.isFeedCurrent(now) {
				// A client in broadcast mode may keep what it reads on any connection, so once is not enough.
				k.cfg.Trackers.FlushPrefix(string(st.policy.Pattern.Prefix()))
			}
		}
		wait = min(k.cfg.MaxLag/2, time.Second)
		if left := oldest.Add(k.cfg.MaxLag).Sub(now); left > 0 {
			wait = min(wait, left)
		} else if !oldest.Equal(reported) {
			reported = oldest
			k.cfg.Trackers.FlushTracking()
		}
	}
}
