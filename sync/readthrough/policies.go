package readthrough

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// policies is an immutable set of policies with their states.
type policies struct {
	set       *policy.Set
	states    []*policyState // by Policy.Index; nil for a policy that follows no table
	following []*policyState // those that are not nil
}

// match returns the state of the policy that covers a key, or nil if that follows no table.
func (ps *policies) match(db int, key []byte) *policyState { return ps.stateOf(ps.set.Match(db, key)) }

func (ps *policies) stateOf(p *policy.Policy) *policyState {
	if p == nil {
		return nil
	}
	return ps.states[p.Index]
}

// ErrUnchecked is wrapped by Reload's error when the database could not be asked.
var ErrUnchecked = errors.New("the policies cannot be checked against the database")

// Start applies the first policies. The keys of one that does not fit the database, or whose table is locked,
// get an error meanwhile, as do those of all until the database can be asked.
func (c *Coordinator) Start(ctx context.Context, set *policy.Set) error {
	var outage error
	err := c.apply(set, func(added []*invalidate.Policy) error {
		outage = c.inv.PlanAtStart(ctx, added)
		return nil
	})
	if err != nil || outage != nil {
		return err
	}
	// So that the first reads can already be cached. Ready and Stats tell of a failure.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if c.inv.Feed.Sync(brief) == nil {
		for _, p := range c.inv.Policies() {
			if p.Misfit() == nil {
				_, _ = p.CurrentPlan(brief)
			}
		}
	}
	return nil
}

// Reload replaces the policies, or changes nothing and says why. Those that are unchanged keep their cached rows,
// and one that does not fit the database is taken as by Start.
func (c *Coordinator) Reload(ctx context.Context, set *policy.Set) error {
	return c.apply(set, func(added []*invalidate.Policy) error {
		if err := c.inv.PlanFirst(ctx, added); err != nil {
			return fmt.Errorf("%w: %w", ErrUnchecked, err)
		}
		// An earlier life of the same policy may have left cached rows that nobody kept right.
		// Start needs no such step, since a log begins by dropping everything.
		for _, p := range added {
			if err := c.store.DropPolicy(ctx, p.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// apply replaces the policies, if admit passes those that are new.
func (c *Coordinator) apply(set *policy.Set, admit func([]*invalidate.Policy) error) (err error) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	if err := c.ctx.Err(); err != nil {
		return err
	}
	old := c.active.Load()
	next, err := c.prepare(old, set)
	if err != nil {
		return err
	}
	added := next.without(old)
	if err := admit(followedOf(added)); err != nil {
		return err
	}
	for i, st := range next.states {
		if st != nil {
			st.followed.MatchWith(set.Policies()[i])
		}
	}
	c.scheduler.setPolicies(next.following)
	c.active.Store(next) // first, so that no new read uses a policy that is no longer followed
	c.inv.Use(followedOf(next.following))
	for _, st := range added {
		st.start()
	}
	c.workers.Go(func() { c.scanForeign(next, added) })
	for _, st := range old.without(next) {
		st.stop()
		err = errors.Join(err, c.store.DropPolicy(c.ctx, st.followed.ID))
	}
	return err
}

// prepare finds or makes the state of each policy.
func (c *Coordinator) prepare(old *policies, set *policy.Set) (*policies, error) {
	next := &policies{set: set, states: make([]*policyState, len(set.Policies()))}
	for i, p := range set.Policies() {
		if !p.Follows() {
			continue
		}
		followed, err := c.inv.Prepare(p)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(old.following, func(st *policyState) bool { return st.followed == followed }); at >= 0 {
			next.states[i] = old.following[at]
		} else {
			next.states[i] = c.newState(p, followed)
		}
		next.following = append(next.following, next.states[i])
	}
	return next, nil
}

// without returns the states that other lacks.
func (ps *policies) without(other *policies) []*policyState {
	return slices.DeleteFunc(slices.Clone(ps.following), func(st *policyState) bool { return slices.Contains(other.following, st) })
}

func followedOf(states []*policyState) (followed []*invalidate.Policy) {
	for _, st := range states {
		followed = append(followed, st.followed)
	}
	return followed
}
