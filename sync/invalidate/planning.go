package invalidate

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// planTimeout bounds the reading of definitions, which may include a whole collation.
const planTimeout = 10 * time.Second

// misfitRetryDelay paces the planning of a policy that does not fit, which may go on for days.
const misfitRetryDelay = time.Second

// retryDelay paces other background work that failed.
const retryDelay = 250 * time.Millisecond

// Plan is a database's plan, and when it was made.
type Plan struct {
	*source.Plan
	schemaVersion uint64
	made          time.Time
	// These are set as it is adopted.
	grouping
	windowing
	rules map[*watch][]rule
}

// Plan returns the latest plan, or nil before the first.
func (p *Policy) Plan() *Plan { return p.plan.Load() }

// Replan has a plan made in the background, unless one is in force.
func (p *Policy) Replan() { p.replan.Wake() }

// outdatePlan notes that a table has been redefined.
func (p *Policy) outdatePlan() {
	p.schemaVersion.Add(1)
	p.inv.version.Add(1)
	p.replan.Wake()
}

// PlanInForce returns the plan, or nil if a table has been redefined since it was made.
func (p *Policy) PlanInForce() *Plan {
	if plan := p.Plan(); plan != nil && plan.schemaVersion == p.schemaVersion.Load() {
		return plan
	}
	return nil
}

// UsablePlan is PlanInForce, except that a plan ages like a cached row while redefinitions may go unreported.
func (p *Policy) UsablePlan(now time.Time) *Plan {
	plan := p.PlanInForce()
	if plan != nil && now.Sub(plan.made) > p.inv.MaxLag && (!p.Reporting() || !p.IsFresh(now) || !p.suitsFleet(plan)) {
		return nil
	}
	return plan
}

// CurrentPlan returns a usable plan, making one if need be.
func (p *Policy) CurrentPlan(ctx context.Context) (*Plan, error) {
	if plan := p.UsablePlan(time.Now()); plan != nil {
		return plan, nil
	}
	return p.PlanAfter(ctx, p.Plan())
}

// AwaitPlan is CurrentPlan, but waits for a locked table, as a query would. If ctx ends first, the error names the table.
func (p *Policy) AwaitPlan(ctx context.Context) (*Plan, error) {
	const interval = 50 * time.Millisecond
	plan, err := p.CurrentPlan(ctx)
	for source.IsLocked(err) && syncx.Sleep(ctx, interval) {
		if next, nextErr := p.CurrentPlan(ctx); nextErr == nil || ctx.Err() == nil {
			plan, err = next, nextErr
		}
	}
	return plan, err
}

// syncPlan is for Sync, since the plan says which keys the policy covers, and a redefined column may hold more.
// A locked table is waited for only if that may be so. A leader reports the lock to its members instead.
func (p *Policy) syncPlan(ctx context.Context) error {
	leads := p.inv.role == leader
	// A client may have just mended a misfit with a grant or a view, but a leader syncs too often to try that.
	if p.PlanInForce() != nil || leads && (p.KnownMisfit() != nil || p.isLocked()) {
		return nil
	}
	_, err := p.CurrentPlan(ctx)
	if source.IsLocked(err) {
		if last := p.Plan(); leads || last == nil || last.HasSameKeyTypes(ctx) {
			return nil
		}
		_, err = p.AwaitPlan(ctx)
	}
	if source.IsMisfit(err) {
		return nil
	}
	return err
}

// check makes sure of a usable plan, with no read waiting for it.
func (p *Policy) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	_, err := p.CurrentPlan(ctx)
	return err
}

// PlanAfter returns a plan newer than old.
func (p *Policy) PlanAfter(ctx context.Context, old *Plan) (*Plan, error) {
	select {
	case p.planning <- struct{}{}:
		defer func() { <-p.planning }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if plan := p.UsablePlan(time.Now()); plan != nil && plan != old {
		return plan, nil
	}
	p.reconnectForGrant()
	next := &Plan{schemaVersion: p.schemaVersion.Load(), made: time.Now()}
	var err error
	next.Plan, err = p.inv.Database.Planner()(ctx, p.Matching())
	if err != nil {
		if p.planFailed(err, next) {
			p.inv.updateWatches()
		}
		return nil, err
	}
	previous := p.Plan()
	rewatch := p.adopt(next)
	if rewatch {
		p.inv.updateWatches()
	}
	if previous != nil && previous.schemaVersion == next.schemaVersion && (rewatch || previous.Signature != next.Signature || previous.digest != next.digest) {
		// The tables changed ahead of the feed, whose rows the new plan may group differently.
		p.Filter.Outdate()
		err = p.inv.Store.DropPolicy(ctx, p.ID)
	}
	return next, err
}

// adopt puts a plan to use, and reports whether the feed must be given other watches.
func (p *Policy) adopt(plan *Plan) (rewatch bool) {
	p.mu.Lock()
	defer p.unlockChanged()
	rewatch = p.setWatchesLocked(p.bindLocked(plan)) // before the plan is in force
	p.matcher.SetSpellings(plan.Spellings)
	p.planErr = nil
	if previous := p.plan.Swap(plan); len(plan.Hidden) > 0 && p.inv.role != leader && (previous == nil || !slices.Equal(previous.Hidden, plan.Hidden)) {
		p.warnOfHidden(plan.Hidden)
	}
	if p.misfit.Swap(nil) != nil {
		p.inv.Logger.Info("a policy fits the database again", "policy", p.policy.Name())
	}
	return rewatch
}

// warnOfHidden speaks once for the shards of a policy.
func (p *Policy) warnOfHidden(columns []string) {
	if p.policy.Shard != nil {
		if _, said := p.inv.hiddenInShards.LoadOrStore(p.policy.Name()+" "+strings.Join(columns, " "), true); said {
			return
		}
	}
	p.inv.Logger.Warn("a policy leaves out columns that may be secret, since it does not name them", "policy", p.policy.Name(), "columns", columns)
}

// planLoop makes plans ahead of the reads that need them, and until one succeeds.
func (p *Policy) planLoop(ctx context.Context) {
	for p.replan.Await(ctx) {
		p.mu.Lock()
		planned := p.planErr == nil && p.PlanInForce() != nil
		p.mu.Unlock()
		if planned {
			continue
		}
		if p.checkInTurn(ctx) == nil {
			p.mu.Lock()
			p.planErr = nil
			p.unlockChanged()
			continue
		}
		if p.awaitRetry(ctx) {
			p.replan.Wake()
		}
	}
}

// refreshPlansWhileLagging reads definitions again while the feed cannot report that they have changed. A read of a
// policy's key does that too, but a key that only a column's new type can spell is not known to be one.
// It takes one policy at a time, since the database may be in trouble.
func (inv *Invalidator) refreshPlansWhileLagging() {
	for syncx.Sleep(inv.ctx, inv.MaxLag/4) {
		for _, p := range inv.Policies() {
			if p.policy.Loads() && p.PlanInForce() != nil && !p.IsFresh(time.Now()) {
				brief, cancel := context.WithTimeout(inv.ctx, inv.Limits.QueryTimeout)
				_, _ = p.CurrentPlan(brief) // the policy reports a failure
				cancel()
			}
		}
	}
}
