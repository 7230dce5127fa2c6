package invalidate

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// lookupTimeout leaves a policy fresh when its lookups are given up.
func (inv *Invalidator) lookupTimeout() time.Duration {
	return min(inv.Limits.QueryTimeout, inv.MaxLag/2)
}

// mostLookedUp is how many rows a batch may look up. It leaves the loads half of any limit on the rate.
func (inv *Invalidator) mostLookedUp() int {
	if inv.Limits.MaxQueriesPerSecond == 0 {
		return maxDeferred
	}
	queries := max(1, inv.lookupTimeout().Seconds()*float64(inv.Limits.MaxQueriesPerSecond)/2)
	return int(min(queries*source.MaxLookups, maxDeferred))
}

// hasRulesOf reports whether another plan's rules are the same.
func (plan *Plan) hasRulesOf(other *Plan) bool {
	return plan == other || reflect.DeepEqual(plan.Rules, other.Rules)
}

var (
	errTooManyKeys = errors.New("the changed rows lead to too many keys to drop one by one")
	errOtherRules  = errors.New("the policy's rules have changed")
	errBackingOff  = errors.New("a lookup has just timed out")
)

// lookUp drops the keys of a batch's changed rows. Dropping all keys is always right
// instead, so it gives up well before the policy would stop being fresh. It then backs off,
// since a fleet's freshness waits for every policy's lookups, and would not outlast two such delays in a row.
func (d *deferred) lookUp(ctx context.Context, r *deferredBatch) error {
	if time.Since(d.timedOutAt) < min(d.owner.inv.MaxLag, d.owner.inv.Limits.QueryTimeout) {
		return errBackingOff
	}
	ctx, cancel := context.WithTimeout(ctx, d.owner.inv.lookupTimeout())
	defer cancel()
	plan, err := d.owner.CurrentPlan(ctx)
	if err != nil {
		return err
	}
	if !plan.hasRulesOf(r.plan) {
		return errOtherRules
	}
	var found invalidation
	found.begin(d.owner, plan, r.seq)
	for rule, changed := range r.lookups {
		for rows := range slices.Chunk(changed, source.MaxLookups) {
			if err := found.addLookedUp(ctx, rule, rows); err != nil {
				if ctx.Err() != nil {
					d.timedOutAt = time.Now()
				}
				d.warn(plan.Rules[rule].Table, err)
				return err
			}
		}
	}
	err = found.apply(ctx)
	for _, hash := range slices.Concat(found.rows, found.ranges) {
		d.owner.inv.changes.CountLateDrop(hash)
	}
	return err
}

// warn logs at most once a minute, since every change may fail alike.
func (d *deferred) warn(table source.TableName, err error) {
	if time.Since(d.warnedAt) > time.Minute {
		d.warnedAt = time.Now()
		d.owner.inv.Logger.Warn("dropping all of a policy's keys, since a lookup failed", "policy", d.owner.policy.Name(), "table", table.String(), "error", err)
	}
}

// addLookedUp sends one query, within the limits.
func (d *invalidation) addLookedUp(ctx context.Context, rule int, rows [][][]byte) error {
	inv := d.p.inv
	select {
	case inv.lookingUp <- struct{}{}:
		defer func() { <-inv.lookingUp }()
	case <-ctx.Done():
		return ctx.Err()
	}
	inv.Rate.Wait(ctx, inv.Limits.MaxQueriesPerSecond)
	placeholders, values := d.plan.Rules[rule].Placeholders, make([][]byte, len(d.p.policy.Pattern.Names()))
	return d.plan.Lookup(ctx, rule, rows, func(given [][]byte) error {
		for i, placeholder := range placeholders {
			values[placeholder] = given[i]
		}
		if d.size() >= maxDeferred || !d.add(values, policy.SubsetOf(placeholders...)) {
			return errTooManyKeys
		}
		return nil
	})
}

// catchUp follows lookups. They saw the tables as they were by then, and missed any key whose link to a
// changed row had gone. That change drops the key, so their batches are not over until it has been applied too.
func (d *deferred) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.owner.inv.lookupTimeout())
	defer cancel()
	return d.owner.inv.Feed.Sync(ctx)
}
