package keeper

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

// reportDoubt calls Config.Doubted as soon as a proof is older than max_lag. Reads check that for
// themselves, but a client that keeps replies sends none until it is told to forget them.
func (k *Keeper) reportDoubt(ctx context.Context) {
	var reported time.Time
	for wait := k.cfg.MaxLag; l2.Sleep(ctx, wait); {
		oldest := time.Now()
		for _, st := range k.active.Load().followed {
			if at := st.provedAt(); at.Before(oldest) {
				oldest = at
			}
		}
		if wait = time.Until(oldest.Add(k.cfg.MaxLag)); wait > 0 {
			continue
		}
		if wait = k.cfg.MaxLag / 8; !oldest.Equal(reported) {
			reported = oldest
			k.cfg.Doubted()
		}
	}
}
