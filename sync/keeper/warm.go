package keeper

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// entryOverhead is roughly what a store, or a list of names, spends on a key beside its bytes.
const entryOverhead = 32

var errWarmEnough = errors.New("warming has used its share of memory")

// warming is the progress of warm.
type warming struct {
	listed, loaded atomic.Int64
	done           atomic.Bool
}

// warm loads the policy's keys once, as far as its share of memory goes.
func (st *policyState) warm(ctx context.Context) {
	for {
		keys, err := st.preload(ctx)
		if err == nil || errors.Is(err, errWarmEnough) {
			st.k.cfg.Logger.Info("warmed", "policy", st.policy.Name(), "keys", keys, "complete", err == nil)
			st.warming.done.Store(true)
			return
		}
		if ctx.Err() == nil && !st.skipsReadiness() {
			st.k.cfg.Logger.Warn("warming failed, and will be tried again", "policy", st.policy.Name(), "error", err)
		}
		if !syncx.Sleep(ctx, 4*retryDelay) {
			return
		}
	}
}

func (st *policyState) preload(ctx context.Context) (loaded int, err error) {
	k := st.k
	if err := k.feed.Sync(ctx); err != nil {
		return 0, err
	}
	k.scanning.Lock()
	defer k.scanning.Unlock()
	plan, err := st.currentPlan(ctx)
	if err == nil {
		err = st.problem()
	}
	if err != nil {
		return 0, err
	}
	// The scan ends before the loads start: an ALTER that waited for it would block them.
	names, listErr := st.listKeys(ctx, plan)
	if listErr != nil && !errors.Is(listErr, errWarmEnough) {
		return 0, listErr
	}
	st.warming.listed.Store(int64(len(names)))
	left := k.cfg.Memory / warmShare / int64(k.active.Load().warming())
	for batch := range slices.Chunk(names, min(plan.MaxBatch(), k.cfg.Limits.MaxQueuedKeys)) {
		for _, dep := range st.request(batch) {
			if err := await(ctx, dep.Load); err != nil {
				return loaded, err
			}
			// A key whose rows are at fault would fail every attempt, so only an outage stops warming.
			if err := dep.Load.Err; err != nil && st.breaker.Failing() {
				return loaded, err
			}
			left -= int64(entryOverhead + len(dep.Key) + sizeOf(dep.Load.Value))
		}
		loaded += len(batch)
		if st.warming.loaded.Store(int64(loaded)); left <= 0 {
			return loaded, errWarmEnough
		}
	}
	return loaded, listErr
}

func (ps *policies) warming() (n int) {
	for _, st := range ps.followed {
		if st.policy.Config.Warm {
			n++
		}
	}
	return max(n, 1)
}

func (st *policyState) listKeys(ctx context.Context, plan *plan) (names [][]byte, err error) {
	left := st.k.cfg.Memory / filterShare
	err = plan.Scan(ctx, func(values [][]byte) error {
		name := st.policy.Pattern.AppendKey(nil, values)
		if st.k.active.Load().match(st.policy.DB, name) == st {
			names = append(names, name)
		}
		if left -= int64(entryOverhead + cap(name)); left <= 0 {
			return errWarmEnough
		}
		return nil
	})
	return names, err
}

func sizeOf(v cache.Value) int {
	size := len(v.Text)
	for _, field := range v.Fields {
		size += 1 + len(field)
	}
	return size
}
