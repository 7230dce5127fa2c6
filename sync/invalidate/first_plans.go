package invalidate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// startTimeout is how long clients are kept waiting for a database that does not answer.
const startTimeout = 3 * time.Second

// PlanAtStart is PlanFirst, but gives up soon on a database that does not answer.
func (inv *Invalidator) PlanAtStart(ctx context.Context, policies []*Policy) error {
	brief, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	outage := inv.Database.Ping(brief)
	if outage == nil {
		return inv.PlanFirst(ctx, policies)
	}
	for _, p := range policies {
		p.planFailed(outage, &Plan{})
	}
	return outage
}

// PlanFirst plans policies that are not yet in use, several at once. Neighbours, which often have the
// same table, share its definition. A misfit or a locked table is no error, but an outage is.
func (inv *Invalidator) PlanFirst(ctx context.Context, policies []*Policy) error {
	var planning sync.WaitGroup
	for neighbours := range slices.Chunk(policies, max(2, (len(policies)+plansAtOnce-1)/plansAtOnce)) {
		planning.Go(func() { planInTurn(ctx, inv.Database.Planner(), neighbours) })
	}
	planning.Wait()
	var outage error
	for _, p := range policies {
		if !source.IsIsolated(p.planErr) {
			outage = cmp.Or(outage, p.planErr)
		}
	}
	return outage
}

// planInTurn stops asking at the first outage, and gives it to the rest.
func planInTurn(ctx context.Context, planner source.Planner, policies []*Policy) {
	var err error
	began := time.Now()
	for _, p := range policies {
		first := &Plan{made: began}
		if err == nil || source.IsIsolated(err) {
			attempt, cancel := context.WithTimeout(ctx, planTimeout)
			first.Plan, err = planner(attempt, p.policy)
			cancel()
		}
		if err == nil {
			p.adopt(first)
		} else {
			p.planFailed(err, first)
		}
	}
}

// isConfirmedBy reports whether the feed's first reading of a watched table is the one that the
// plan was made from, so that it need not be made again.
func (p *Policy) isConfirmedBy(w *watch, table source.Definition) bool {
	select {
	case p.planning <- struct{}{}:
		defer func() { <-p.planning }()
	default:
		return false // the plan in the making may have read an older definition
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	plan := p.PlanInForce()
	return plan != nil && len(plan.rules[w]) > 0 && errors.Is(w.problem, errNotFollowed) &&
		!slices.ContainsFunc(plan.rules[w], func(r rule) bool { return !plan.RestsOn(r.index, table) })
}
