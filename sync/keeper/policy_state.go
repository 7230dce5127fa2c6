package keeper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/keeper/bloom"
	"github.com/tiercel-cache/tiercel/sync/keeper/changes"
	"github.com/tiercel-cache/tiercel/sync/keeper/limit"
	"github.com/tiercel-cache/tiercel/sync/keeper/misses"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// policyState is the runtime state of one policy that follows tables.
type policyState struct {
	k      *Keeper
	policy *policy.Policy
	id     cache.PolicyID
	hooks  cache.PolicyHooks

	plan          atomic.Pointer[plan]
	schemaVersion atomic.Uint64 // counts the redefinitions of its tables
	planning      chan struct{} // held while a plan is made
	replan        syncx.Signal
	misfit        atomic.Pointer[misfit] // nil once a plan has been made
	followed      atomic.Bool            // every watch is reporting changes

	// fleetSettings is the PolicyStatus.Settings that was last received.
	fleetSettings atomic.Uint64

	// lastFullInvalidation is the Seq of the last change that invalidated every key.
	lastFullInvalidation changes.Latest
	// heldAt keeps the policy's freshness back while some changed rows' keys are not yet known.
	heldAt atomic.Int64

	nextForeignWarning atomic.Int64

	mu        sync.Mutex
	matcher   *policy.Policy // the same policy, in the set that is in use
	planErr   error
	spellings []policy.Spelling // as far as a first plan got that did not fit
	watches   []*source.Watch   // one for each source, then the views
	problems  map[*source.Watch]error
	cancel    context.CancelFunc // nil before start
	retired   bool

	queue        []*flight // guarded by the keeper's flights.mu
	breaker      limit.Breaker
	deferred     deferred
	bloom        bloom.Index
	misses       misses.Coalescer
	refreshQueue refreshQueue
	warming      warming
	counts       counts
}

var errNotFollowed = errors.New("its tables are not being followed yet")

// IDOf names a policy to a store, alike in every process.
func IDOf(p *policy.Policy) cache.PolicyID { return cache.PolicyID(p.Fingerprint()) }

func (k *Keeper) newState(p *policy.Policy) (*policyState, error) {
	st := &policyState{k: k, policy: p, matcher: p, id: IDOf(p), planning: make(chan struct{}, 1), replan: syncx.NewSignal(), problems: map[*source.Watch]error{}}
	st.heldAt.Store(math.MaxInt64)
	st.deferred.wake, st.bloom.Rebuild = syncx.NewSignal(), syncx.NewSignal()
	st.refreshQueue.wake = syncx.NewSignal()
	st.hooks.Owner, st.hooks.Changes, st.hooks.Overwrites = st, st, p.IgnoresWrites()
	switch {
	case !p.Loads():
		st.hooks.Written, st.hooks.Remote = st.written, st.remoteHooks()
		st.hooks.Unfilled = resp.Errorf("ERR the key is not cached, and under the policy %q a missing value is not an empty one; fill it from the database first", p.Name())
	case p.Config.Refresh:
		st.hooks.StaleWindow, st.hooks.OnStaleRead = max(p.TTL, p.Config.StaleIfError), st.refreshQueue.add
	default:
		st.hooks.StaleWindow = p.Config.StaleIfError
	}
	for _, src := range p.Sources {
		name, err := k.loader.Table(src.Table)
		if err != nil {
			return nil, fmt.Errorf("policy %q: %w", p.Name(), err)
		}
		st.watch(&source.Watch{Table: name, Columns: src.Columns})
	}
	return st, nil
}

func (st *policyState) watch(w *source.Watch) {
	st.watches = append(st.watches, w)
	st.problems[w] = errNotFollowed
	st.followed.Store(false)
}

// startFollowing begins the work that changes need, which lasts until retire.
func (st *policyState) startFollowing() context.Context {
	ctx, cancel := context.WithCancel(st.k.ctx)
	st.mu.Lock()
	st.cancel = cancel
	st.mu.Unlock()
	st.replan.Wake()
	st.k.workers.Go(func() { st.planLoop(ctx) })
	st.k.workers.Go(func() { st.runDeferred(ctx) })
	return ctx
}

// start also begins the work that reads need.
func (st *policyState) start() {
	ctx := st.startFollowing()
	if st.policy.Config.Bloom {
		st.k.workers.Go(func() { st.filterLoop(ctx) })
	}
	if st.policy.Config.Refresh {
		st.k.workers.Go(func() { st.refreshLoop(ctx) })
	}
	if st.policy.Config.Warm {
		st.k.workers.Go(func() { st.warm(ctx) })
	}
}

// retire leaves the state able to answer the calls that it has already inspected, uncached.
func (st *policyState) retire() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.retired = true
	st.followed.Store(false)
	st.cancel()
}

func (st *policyState) matchWith(p *policy.Policy) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.matcher = p
	if plan := st.plan.Load(); plan != nil {
		p.SetSpellings(plan.Spellings())
	} else if st.spellings != nil {
		p.SetPartialSpellings(st.spellings)
	}
}

// matching returns the policy as it is in the set in use, where it knows its spellings.
func (st *policyState) matching() *policy.Policy {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.matcher
}

// problem says why the policy cannot cache, or returns nil.
func (st *policyState) problem() error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.planErr != nil {
		return st.planErr
	}
	for _, w := range st.watches {
		if err := st.problems[w]; err != nil {
			return fmt.Errorf("policy %q: %w", st.policy.Name(), err)
		}
	}
	return nil
}

// setProblem records whether a watch is reporting changes.
func (st *policyState) setProblem(w *source.Watch, problem error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if delete(st.problems, w); problem != nil && slices.Contains(st.watches, w) {
		st.problems[w] = problem
	}
	st.followed.Store(len(st.problems) == 0 && !st.retired)
}

// freshAsOf is the policy's freshness watermark: every commit before it has been applied.
func (st *policyState) freshAsOf() time.Time {
	// The follower advances only after a hold is set, so read them in this order.
	at := st.k.feed.FreshAsOf()
	if held := st.heldAt.Load(); held != math.MaxInt64 && held < st.k.clock(at) {
		return st.k.started.Add(time.Duration(held))
	}
	return at
}

func (st *policyState) lag(now time.Time) time.Duration { return now.Sub(st.freshAsOf()) }

func (st *policyState) isFresh(now time.Time) bool { return st.lag(now) <= st.k.cfg.MaxLag }

// lastChange is the Seq of the last change that may have touched a row.
func (st *policyState) lastChange(rowHash uint64) source.Seq {
	return max(st.lastFullInvalidation.Load(), st.k.changes.Last(rowHash))
}
