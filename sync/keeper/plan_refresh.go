package keeper

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// refreshPlansWhileLagging reads definitions again while the follower cannot report that they have changed. A read of a
// policy's key does that too, but a key that only a column's new type can spell is not known to be one.
// It takes one policy at a time, since the database may be in trouble.
func (k *Keeper) refreshPlansWhileLagging(ctx context.Context) {
	for syncx.Sleep(ctx, k.cfg.MaxLag/4) {
		for _, st := range k.active.Load().followed {
			if st.policy.Loads() && st.planInForce() != nil && !st.isFresh(time.Now()) {
				brief, cancel := context.WithTimeout(ctx, k.cfg.Limits.QueryTimeout)
				_, _ = st.currentPlan(brief) // the policy reports a failure
				cancel()
			}
		}
	}
}
