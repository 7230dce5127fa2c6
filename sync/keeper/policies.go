package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// policies is an immutable set of policies with their states.
type policies struct {
	set      *policy.Set
	states   []*policyState // by Policy.Index; nil for a policy that follows no table
	followed []*policyState
}

func noPolicies() *policies { return &policies{set: &policy.Set{}} }

// match returns the state of the policy that makes a key a copy, or nil.
func (ps *policies) match(db int, key []byte) *policyState { return ps.stateOf(ps.set.Match(db, key)) }

func (ps *policies) stateOf(p *policy.Policy) *policyState {
	if p == nil {
		return nil
	}
	return ps.states[p.Index]
}

func (ps *policies) byID(id cache.PolicyID) *policyState {
	if i := slices.IndexFunc(ps.followed, func(st *policyState) bool { return st.id == id }); i >= 0 {
		return ps.followed[i]
	}
	return nil
}

// ErrUnchecked is wrapped by Reload's error when the database could not be asked.
var ErrUnchecked = errors.New("the policies cannot be checked against the database")

// startTimeout is how long clients are kept waiting for a database that does not answer.
const startTimeout = 3 * time.Second

// Start applies the first policies. The keys of one that does not fit the database get an error
// until it does, as do those of all until the database can be asked.
func (k *Keeper) Start(ctx context.Context, set *policy.Set) error {
	brief, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	outage := k.db.PingContext(brief)
	if loader.IsDefinition(outage) {
		outage = fmt.Errorf("mysql.url: %w; check the database's name, and GRANT SELECT on it", outage)
	}
	err := k.apply(set, func(added []*policyState) error {
		if outage != nil {
			for _, st := range added {
				st.planFailed(outage, 0)
			}
		} else {
			outage = planFirst(ctx, added)
		}
		return nil
	})
	if err != nil {
		return err
	}
	k.workers.Go(func() { k.refreshPlansWhileLagging(k.ctx) })
	if outage != nil {
		return nil
	}
	// So that the first reads can already be cached. Ready and Stats tell of a failure.
	brief, cancel = context.WithTimeout(ctx, time.Second)
	defer cancel()
	if k.feed.Sync(brief) == nil {
		for _, st := range k.active.Load().followed {
			if st.misfit.Load() == nil {
				_, _ = st.currentPlan(brief)
			}
		}
	}
	return nil
}

// Reload replaces the policies, or changes nothing and says why. Those that are unchanged keep their copies,
// and one that does not fit the database is taken as by Start.
func (k *Keeper) Reload(ctx context.Context, set *policy.Set) error {
	return k.apply(set, func(added []*policyState) error {
		if err := planFirst(ctx, added); err != nil {
			return fmt.Errorf("%w: %w", ErrUnchecked, err)
		}
		// An earlier life of the same policy may have left copies that nobody kept right.
		// Start needs no such step, since the follower begins by dropping everything.
		for _, st := range added {
			if err := k.store.DropPolicy(ctx, st.id); err != nil {
				return err
			}
		}
		return nil
	})
}

// apply replaces the policies, if admit passes those that are new.
func (k *Keeper) apply(set *policy.Set, admit func([]*policyState) error) error {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	if err := k.ctx.Err(); err != nil {
		return err
	}
	old := k.active.Load()
	next, added, err := k.prepare(old, set)
	if err != nil {
		return err
	}
	if err := admit(added); err != nil {
		return err
	}
	for i, st := range next.states {
		if st != nil {
			st.matchWith(set.Policies()[i])
		}
	}
	k.active.Store(next)
	for _, st := range added {
		st.start()
	}
	k.workers.Go(func() { k.scanForeign(next, added) })
	var dropErr error
	for _, st := range old.retireFor(next) {
		dropErr = errors.Join(dropErr, k.store.DropPolicy(k.ctx, st.id))
	}
	k.updateWatches()
	return dropErr
}

// retireFor retires the states that next lacks, and returns them.
func (ps *policies) retireFor(next *policies) (retired []*policyState) {
	for _, st := range ps.followed {
		if !slices.Contains(next.followed, st) {
			st.retire()
			retired = append(retired, st)
		}
	}
	return retired
}

// prepare finds or makes the state of each policy.
func (k *Keeper) prepare(old *policies, set *policy.Set) (next *policies, added []*policyState, err error) {
	next = &policies{set: set, states: make([]*policyState, len(set.Policies()))}
	for i, p := range set.Policies() {
		if len(p.Sources) == 0 {
			continue
		}
		st := old.byID(IDOf(p))
		if st == nil {
			if st, err = k.newState(p); err != nil {
				return nil, nil, err
			}
			added = append(added, st)
		}
		next.states[i], next.followed = st, append(next.followed, st)
	}
	return next, added, nil
}

// A watcher is the policy, and which of its sources, that a watch serves. A view is no source.
type watcher struct {
	*policyState
	source int
}

const noSource = -1

func (k *Keeper) updateWatches() {
	k.watching.Lock()
	defer k.watching.Unlock()
	watchers := map[*source.Watch]watcher{}
	var all []*source.Watch
	for _, st := range k.active.Load().followed {
		st.mu.Lock()
		for i, w := range st.watches {
			if i >= len(st.policy.Sources) {
				i = noSource
			}
			watchers[w], all = watcher{st, i}, append(all, w)
		}
		st.mu.Unlock()
	}
	k.watches.Store(&watchers)
	k.feed.SetWatches(all)
}

// retryDelay paces background work that failed.
const retryDelay = 250 * time.Millisecond
