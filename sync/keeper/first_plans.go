package keeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// planFirst plans policies that have not started, several at once. Neighbours, which often have the
// same table, share its definition. A policy that does not fit is no error, but an outage is.
func planFirst(ctx context.Context, states []*policyState) error {
	var planning sync.WaitGroup
	for neighbours := range slices.Chunk(states, max(2, (len(states)+spareConnections-1)/spareConnections)) {
		planning.Go(func() { planInTurn(ctx, neighbours) })
	}
	planning.Wait()
	var outage error
	for _, st := range states {
		if !loader.IsDefinition(st.planErr) {
			outage = cmp.Or(outage, st.planErr)
		}
	}
	return outage
}

// planInTurn stops asking at the first outage, and gives it to the rest.
func planInTurn(ctx context.Context, states []*policyState) {
	var err error
	known, began := loader.Definitions{}, time.Now()
	for _, st := range states {
		first := &plan{made: began}
		if err == nil || loader.IsDefinition(err) {
			attempt, cancel := context.WithTimeout(ctx, planTimeout)
			first.Plan, err = st.k.loader.PlanFrom(attempt, st.policy, known)
			cancel()
		}
		if err == nil {
			st.adopt(first)
		} else {
			st.planFailed(err, first.schemaVersion)
		}
	}
}

// isConfirmedBy reports whether the follower's first reading of a watched table is the one that the
// plan was made from, so that it need not be made again.
func (st *policyState) isConfirmedBy(w *source.Watch, src int, table *schema.Table) bool {
	select {
	case st.planning <- struct{}{}:
		defer func() { <-st.planning }()
	default:
		return false // the plan in the making may have read an older definition
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	p := st.planInForce()
	return p != nil && src != noSource && errors.Is(st.problems[w], errNotFollowed) && p.RestsOn(src, table)
}
