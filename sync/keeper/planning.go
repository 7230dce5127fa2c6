package keeper

import (
	"context"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// planTimeout bounds the reading of definitions, which may include a whole collation.
const planTimeout = 10 * time.Second

// misfitRetryDelay paces the planning of a policy that does not fit, which may go on for days.
const misfitRetryDelay = time.Second

// plan is a loader's plan, and when it was made.
type plan struct {
	*loader.Plan
	schemaVersion uint64
	made          time.Time
}

// planInForce returns the plan, or nil if a table has been redefined since it was made.
func (st *policyState) planInForce() *plan {
	if p := st.plan.Load(); p != nil && p.schemaVersion == st.schemaVersion.Load() {
		return p
	}
	return nil
}

// usablePlan is planInForce, except that a plan ages like a copy while redefinitions may go unreported.
func (st *policyState) usablePlan(now time.Time) *plan {
	p := st.planInForce()
	if p != nil && now.Sub(p.made) > st.k.cfg.MaxLag && (!st.followed.Load() || !st.isFresh(now) || !st.suitsFleet(p)) {
		return nil
	}
	return p
}

// currentPlan returns a usable plan, making one if need be.
func (st *policyState) currentPlan(ctx context.Context) (*plan, error) {
	if p := st.usablePlan(time.Now()); p != nil {
		return p, nil
	}
	return st.planAfter(ctx, st.plan.Load())
}

// check makes sure of a usable plan, with no read waiting for it.
func (st *policyState) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	_, err := st.currentPlan(ctx)
	return err
}

// planAfter returns a plan newer than old.
func (st *policyState) planAfter(ctx context.Context, old *plan) (*plan, error) {
	select {
	case st.planning <- struct{}{}:
		defer func() { <-st.planning }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p := st.usablePlan(time.Now()); p != nil && p != old {
		return p, nil
	}
	st.reconnectForGrant()
	next := &plan{schemaVersion: st.schemaVersion.Load(), made: time.Now()}
	var err error
	if next.Plan, err = st.k.loader.Plan(ctx, st.policy); err != nil {
		st.planFailed(err, next.schemaVersion)
		return nil, err
	}
	previous := st.plan.Load()
	if st.adopt(next) {
		st.k.updateWatches()
	}
	if previous != nil && previous.schemaVersion == next.schemaVersion && previous.Signature != next.Signature {
		// The tables changed ahead of the follower, whose rows the new plan may group differently.
		st.bloom.Outdate()
		err = st.k.store.DropPolicy(ctx, st.id)
	}
	return next, err
}

func watchesTable(w *source.Watch, name schema.Name) bool { return w.Table == name }

// adopt puts a plan to use, and reports whether the follower must be given other watches.
func (st *policyState) adopt(p *plan) (rewatch bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	sources := len(st.policy.Sources)
	views := st.watches[sources:]
	if rewatch = !slices.EqualFunc(views, p.Views, watchesTable); rewatch {
		for _, w := range views {
			delete(st.problems, w)
		}
		st.watches = slices.Clone(st.watches[:sources])
		st.followed.Store(len(st.problems) == 0 && len(p.Views) == 0 && !st.retired)
		for _, view := range p.Views {
			st.watch(&source.Watch{Table: view})
		}
	}
	st.matcher.SetSpellings(p.Spellings())
	st.planErr = nil
	if previous := st.plan.Swap(p); len(p.Hidden) > 0 && st.k.cfg.Trackers != nil && (previous == nil || !slices.Equal(previous.Hidden, p.Hidden)) {
		st.k.cfg.Logger.Warn("a policy leaves out columns that may be secret, since it does not name them", "policy", st.policy.Name(), "columns", p.Hidden)
	}
	if st.misfit.Swap(nil) != nil {
		st.k.cfg.Logger.Info("a policy fits the database again", "policy", st.policy.Name())
	}
	return rewatch && st.cancel != nil
}

// planLoop makes plans ahead of the reads that need them, and until one succeeds.
func (st *policyState) planLoop(ctx context.Context) {
	for st.replan.Await(ctx) {
		st.mu.Lock()
		planned := st.planErr == nil && st.planInForce() != nil
		if st.mu.Unlock(); planned {
			continue
		}
		if st.check(ctx) == nil {
			st.mu.Lock()
			st.planErr = nil
			st.mu.Unlock()
			continue
		}
		delay := retryDelay
		if st.misfit.Load() != nil {
			delay = misfitRetryDelay
		}
		if syncx.Sleep(ctx, delay) {
			st.replan.Wake()
		}
	}
}
