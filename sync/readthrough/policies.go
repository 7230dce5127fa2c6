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
	states    []*policyState          // by Policy.Index; nil for a policy that follows no table
	shards    map[uint32]*policyState // by Shard.ID
	following []*policyState          // those that are not nil, and the shards
	families  []*family               // for each policy of the set that follows tables
	sharded   bool
}

// match returns the state of the policy that covers a key, or nil if that follows no table.
func (ps *policies) match(db int, key []byte) *policyState { return ps.stateOf(ps.set.Match(db, key)) }

func (ps *policies) stateOf(p *policy.Policy) *policyState {
	if p == nil {
		return nil
	} else if p.Shard != nil {
		return ps.shards[p.Shard.ID]
	}
	return ps.states[p.Index]
}

// ErrUnchecked is wrapped by Reload's error when the database could not be asked.
var ErrUnchecked = errors.New("the policies cannot be checked against the database")

// Start applies the first policies. The keys of one that does not fit the database, or whose table is locked,
// get an error meanwhile, as do those of all until the database can be asked.
func (c *Coordinator) Start(ctx context.Context, set *policy.Set) error {
	var outage error
	c.reloading.Lock()
	shards, _ := c.finder.list(ctx, set) // the finder tries again
	err := c.apply(set, shards, func(added []*invalidate.Policy) error {
		outage = c.inv.PlanAtStart(ctx, added)
		return nil
	})
	c.reloading.Unlock()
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
	c.reloading.Lock()
	defer c.reloading.Unlock()
	set.InheritShards(c.active.Load().set)
	shards, err := c.finder.list(ctx, set)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	return c.apply(set, shards, c.admission(ctx))
}

// admission admits policies while others are in use.
func (c *Coordinator) admission(ctx context.Context) func([]*invalidate.Policy) error {
	return func(added []*invalidate.Policy) error {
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
	}
}

// apply replaces the policies, if admit passes those that are new. It needs c.reloading.
func (c *Coordinator) apply(set *policy.Set, shards []*policy.Shards, admit func([]*invalidate.Policy) error) (err error) {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	old := c.active.Load()
	next, err := c.prepare(old, set, shards)
	if err != nil {
		return err
	}
	added := next.without(old)
	if err := admit(followedOf(added)); err != nil {
		return err
	}
	for _, p := range inUse(set, shards) {
		next.stateOf(p).followed.MatchWith(p)
	}
	c.active.Store(next) // first, so that no new read uses a policy that is no longer followed
	for _, found := range shards {
		found.Use()
	}
	c.inv.Use(followedOf(next.following))
	for _, st := range added {
		st.start()
	}
	c.workers.Go(func() { c.scanForeign(next, added) })
	for _, st := range old.without(next) {
		st.stop()
		st.family.retire(st)
		err = errors.Join(err, c.store.DropPolicy(c.ctx, st.followed.ID))
	}
	return err
}

// inUse returns the policies that need a state: those that follow tables, with shards in the place of a sharded one.
func inUse(set *policy.Set, shards []*policy.Shards) (all []*policy.Policy) {
	for _, p := range set.Policies() {
		if p.Follows() && p.Sharding == nil {
			all = append(all, p)
		}
	}
	for _, found := range shards {
		all = append(all, found.Policies()...)
	}
	return all
}

// prepare finds or makes the state of each policy.
func (c *Coordinator) prepare(old *policies, set *policy.Set, shards []*policy.Shards) (*policies, error) {
	next := &policies{set: set, states: make([]*policyState, len(set.Policies())), shards: map[uint32]*policyState{}, sharded: set.IsSharded()}
	var families map[uint32]*family
	next.families, families = familiesOf(set, old.families)
	kept := map[*invalidate.Policy]*policyState{}
	for _, st := range old.following {
		kept[st.followed] = st
	}
	for _, p := range inUse(set, shards) {
		followed, err := c.inv.Prepare(p)
		if err != nil {
			return nil, err
		}
		st := kept[followed]
		if st == nil {
			written, _ := p.Written()
			st = c.newState(p, followed)
			st.family = families[written]
		}
		if p.Shard != nil {
			next.shards[p.Shard.ID] = st
		} else {
			next.states[p.Index] = st
		}
		next.following = append(next.following, st)
	}
	return next, nil
}

// without returns the states that other lacks.
func (ps *policies) without(other *policies) []*policyState {
	kept := map[*policyState]bool{}
	for _, st := range other.following {
		kept[st] = true
	}
	return slices.DeleteFunc(slices.Clone(ps.following), func(st *policyState) bool { return kept[st] })
}

func followedOf(states []*policyState) (followed []*invalidate.Policy) {
	for _, st := range states {
		followed = append(followed, st.followed)
	}
	return followed
}
