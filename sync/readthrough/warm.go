package readthrough

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// entryOverhead is roughly what a store, or a list of names, spends on a key beside its bytes.
const entryOverhead = 32

var errWarmEnough = errors.New("warming has used its share of memory")

// A warmer loads a policy's keys once, as far as its share of memory goes.
type warmer struct {
	st             *policyState
	listed, loaded atomic.Int64
	done           atomic.Bool
}

func (w *warmer) run(ctx context.Context) {
	for st := w.st; ; {
		keys, err := w.preload(ctx)
		if err == nil || errors.Is(err, errWarmEnough) {
			st.c.inv.Logger.Info("warmed", "policy", st.policy.Name(), "keys", keys, "complete", err == nil)
			w.done.Store(true)
			return
		}
		if ctx.Err() == nil && !st.followed.FailsAlone() {
			st.c.inv.Logger.Warn("warming failed, and will be tried again", "policy", st.policy.Name(), "error", err)
		}
		if !syncx.Sleep(ctx, 4*retryDelay) {
			return
		}
	}
}

func (w *warmer) preload(ctx context.Context) (loaded int, err error) {
	st, c := w.st, w.st.c
	if err := c.inv.Feed.Sync(ctx); err != nil {
		return 0, err
	}
	c.scanning.Lock()
	defer c.scanning.Unlock()
	plan, err := st.followed.CurrentPlan(ctx)
	if err == nil {
		err = st.followed.Problem()
	}
	if err != nil {
		return 0, err
	}
	// The scan ends before the loads start: an ALTER that waited for it would block them.
	names, listErr := w.listKeys(ctx, plan)
	if listErr != nil && !errors.Is(listErr, errWarmEnough) {
		return 0, listErr
	}
	w.listed.Store(int64(len(names)))
	left := c.inv.Memory / warmShare / int64(c.active.Load().warming())
	for batch := range slices.Chunk(names, min(plan.MaxBatch, c.inv.Limits.MaxQueuedKeys)) {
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
		w.loaded.Store(int64(loaded))
		if left <= 0 {
			return loaded, errWarmEnough
		}
	}
	return loaded, listErr
}

func (ps *policies) warming() (n int) {
	for _, st := range ps.following {
		if st.policy.Config.Warm {
			n++
		}
	}
	return max(n, 1)
}

func (w *warmer) listKeys(ctx context.Context, plan *invalidate.Plan) (names [][]byte, err error) {
	st, left := w.st, w.st.c.inv.Memory/filterShare
	err = plan.Scan(ctx, func(values [][]byte) error {
		name := st.policy.Pattern.AppendKey(nil, values)
		if st.c.active.Load().match(st.policy.DB, name) == st {
			names = append(names, name)
		}
		left -= int64(entryOverhead + cap(name))
		if left <= 0 {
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
