package readthrough

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/bloom"
)

// rulesOut reports whether a key has no row, as freshly as a negative entry would.
func (st *policyState) rulesOut(name []byte, now time.Time) bool {
	if !st.policy.Config.Bloom || !st.followed.IsFresh(now) || !st.followed.Reporting() {
		return false
	}
	f, plan := st.followed.Filter.Usable(), st.followed.PlanInForce()
	if f == nil || plan == nil {
		return false
	}
	rowHash := plan.KeyRowHash(name)
	return rowHash != 0 && f.Lacks(rowHash)
}

// filterLoop builds the filter whenever it is outdated or full, but scans for at most a tenth of the time.
func (st *policyState) filterLoop(ctx context.Context) {
	defer st.setFilter(nil)
	for st.followed.Filter.Rebuild.Await(ctx) {
		if f := st.followed.Filter.Usable(); f != nil && !f.Full() || !st.followed.Reporting() {
			continue
		}
		scanned, err := st.buildFilter(ctx)
		backoff := 9 * scanned
		if err != nil && ctx.Err() == nil {
			st.setFilter(nil)
			backoff = max(backoff, time.Second)
			if errors.Is(err, errUnfilterable) {
				backoff = max(backoff, time.Minute)
			}
			if !st.followed.FailsAlone() {
				st.c.inv.Logger.Warn("the Bloom filter was not built, so absent keys cost a query", "policy", st.policy.Name(), "error", err)
			}
			st.followed.Filter.Rebuild.Wake()
		}
		syncx.Sleep(ctx, backoff)
	}
}

var errUnfilterable = errors.New("the table does not fit a filter")

func (st *policyState) setFilter(f *bloom.Filter) {
	st.c.filterBytes.Add(st.followed.Filter.Replace(f))
}

func (st *policyState) buildFilter(ctx context.Context) (scanned time.Duration, err error) {
	c := st.c
	if err := c.inv.Feed.Sync(ctx); err != nil {
		return 0, err
	}
	c.scanning.Lock()
	defer c.scanning.Unlock()
	epoch := st.followed.Filter.Epoch.Load()
	plan, err := st.followed.CurrentPlan(ctx)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	rows, err := plan.Count(ctx)
	scanned = time.Since(start)
	if err != nil {
		return scanned, err
	}
	st.setFilter(nil)
	if size, left := bloom.Size(rows), c.inv.Memory/filterShare-c.filterBytes.Load(); size > left {
		return scanned, fmt.Errorf("%w: its %d rows need %d bytes, and %d are left for filters; raise max_memory", errUnfilterable, rows, size, left)
	}
	f := bloom.New(rows, epoch)
	// From here the invalidator adds new rows. Once the earlier ones are visible, the scan finds them.
	st.setFilter(f)
	if err := c.inv.Feed.Sync(ctx); err != nil {
		return scanned, err
	}
	start = time.Now()
	err = plan.Scan(ctx, func(values [][]byte) error {
		rowHash := plan.RowHash(values)
		if rowHash == 0 {
			return fmt.Errorf("%w: a key has a character above U+1FFFF in a collation that is not exact", errUnfilterable)
		}
		st.followed.Filter.Add(rowHash)
		return nil
	})
	f.Complete.Store(err == nil)
	return scanned + time.Since(start), err
}
