package readthrough

import (
	"context"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const (
	// foreignScanTimeout bounds the search for foreign values, which every sidecar makes of a shared upstream.
	foreignScanTimeout = 2 * time.Second
	// foreignWarningGap is the least time between a policy's warnings of the foreign values that its loads meet.
	foreignWarningGap = 10 * time.Minute
)

// scanForeign warns of the values that some new policies hide.
func (c *Coordinator) scanForeign(ps *policies, added []*policyState) {
	ctx, cancel := context.WithTimeout(c.ctx, foreignScanTimeout)
	defer cancel()
	samples := map[*policyState]*cache.KeySample{}
	var databases []int
	for _, st := range added {
		if st.hooks.Hides() && st.followed.Plan() != nil { // the plan says which keys it covers
			samples[st], databases = new(cache.KeySample), append(databases, st.policy.DB)
		}
	}
	slices.Sort(databases)
	complete := true
	for _, db := range slices.Compact(databases) {
		sampleOf := func(key []byte) *cache.KeySample { return samples[ps.match(db, key)] }
		err := c.store.WalkForeign(ctx, db, func(key []byte) bool { return sampleOf(key) != nil }, func(key []byte) {
			if sample := sampleOf(key); sample != nil {
				sample.Add(key)
			}
		})
		complete = complete && err == nil
	}
	for st, sample := range samples {
		if sample.Count > 0 {
			st.warnOfForeign(sample, complete)
		}
	}
}

// noteDisplaced warns of foreign values that came after the scan, or that it did not reach.
func (st *policyState) noteDisplaced(fills []cache.Fill) {
	var sample cache.KeySample
	for i := range fills {
		if fills[i].Displaced {
			sample.Add(unsafex.Bytes(fills[i].Lease.Key.Name))
		}
	}
	if sample.Count > 0 && st.c.clock(time.Now()) >= st.nextForeignWarning.Load() {
		st.warnOfForeign(&sample, false)
	}
}

func (st *policyState) warnOfForeign(sample *cache.KeySample, complete bool) {
	st.nextForeignWarning.Store(st.c.clock(time.Now().Add(foreignWarningGap)))
	st.c.inv.Logger.Warn("a policy hides values that it did not load; they are kept, and are back once it is removed",
		"policy", st.policy.Name(), "keys", sample.Count, "complete", complete, "examples", sample.Names())
}
