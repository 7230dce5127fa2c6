package invalidate

import (
	"context"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

const (
	// plansAtOnce bounds the plans that are made while no read waits for them. One statement may outdate a thousand.
	plansAtOnce = 4
	// retriesPerDelay bounds the attempts of all the policies whose plans have failed.
	retriesPerDelay = 16
)

// planners keeps background planning from taking the connections that loads need.
type planners struct {
	places  chan struct{}
	failing atomic.Int64 // policies that wait to try again
}

// checkInTurn is check, once there is a place for it.
func (p *Policy) checkInTurn(ctx context.Context) error {
	select {
	case p.inv.planners.places <- struct{}{}:
		defer func() { <-p.inv.planners.places }()
		return p.check(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitRetry waits the longer the more policies fail, unless a table is redefined. It reports whether ctx is still live.
func (p *Policy) awaitRetry(ctx context.Context) bool {
	delay, version := retryDelay, p.schemaVersion.Load()
	if p.Misfit() != nil {
		delay = misfitRetryDelay
	}
	failing := &p.inv.planners.failing
	failing.Add(1)
	defer failing.Add(-1)
	for waited := int64(1); syncx.Sleep(ctx, delay); waited++ {
		if waited*retriesPerDelay >= failing.Load() || p.schemaVersion.Load() != version || p.Misfit() != nil && p.KnownMisfit() == nil {
			return true
		}
	}
	return false
}
