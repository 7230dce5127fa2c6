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

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/binlog"
	"github.com/tiercel-cache/tiercel/sync/loader"
	"github.com/tiercel-cache/tiercel/sync/schema"
)

// planTimeout bounds the reading of definitions, which may include a whole collation.
const planTimeout = 10 * time.Second

// state is all that the keeper knows of one policy that follows tables.
type state struct {
	k      *Keeper
	policy *policy.Policy
	id     l2.PolicyID
	rules  l2.Rules

	plan     atomic.Pointer[plan]
	edition  atomic.Uint64 // counts the redefinitions of its tables
	planning chan struct{} // held while a plan is made
	replan   signal
	followed atomic.Bool // every watch is reporting changes

	// lastWhole is the Seq of the last change that dropped every key.
	lastWhole atomic.Uint64
	// heldAt keeps the policy's freshness back while some changed rows' keys are not yet known.
	heldAt atomic.Int64

	mu       sync.Mutex
	matcher  *policy.Policy // the same policy, in the set that is in use
	planErr  error
	watches  []*binlog.Watch // one for each source, then the views
	problems map[*binlog.Watch]error
	cancel   context.CancelFunc // nil before start
	retired  bool

	queue    []*flight // guarded by the keeper's flights.mu
	breaker  breaker
	deferred deferred
	bloom    bloom
	rebuilds rebuilds
	aging    aging
	warming  warming
	counts   counts
}

// plan is a loader's plan, and when it was made.
type plan struct {
	*loader.Plan
	edition uint64
	made    time.Time
}

var errNotFollowed = errors.New("its tables are not being followed yet")

func watchesTable(w *binlog.Watch, name schema.Name) bool { return w.Table == name }

func idOf(p *policy.Policy) l2.PolicyID { return l2.PolicyID(p.Fingerprint()) }

func (k *Keeper) newState(p *policy.Policy) (*state, error) {
	st := &state{k: k, policy: p, matcher: p, id: idOf(p), planning: make(chan struct{}, 1), replan: newSignal(), problems: map[*binlog.Watch]error{}}
	st.heldAt.Store(math.MaxInt64)
	st.deferred.wake, st.bloom.wake = newSignal(), newSignal()
	st.aging.wake = newSignal()
	st.rules.Owner = st
	switch {
	case !p.Loads():
		st.rules.Written, st.rules.Remote = st.written, st.remoteRules()
	case p.Config.Refresh:
		st.rules.Grace, st.rules.Aging = max(p.TTL, p.Config.StaleIfError), st.aging.add
	default:
		st.rules.Grace = p.Config.StaleIfError
	}
	for _, source := range p.Sources {
		name, err := k.loader.Table(source.Table)
		if err != nil {
			return nil, fmt.Errorf("policy %q: %w", p.Name(), err)
		}
		st.watch(&binlog.Watch{Table: name, Columns: source.Columns})
	}
	return st, nil
}

func (st *state) watch(w *binlog.Watch) {
	st.watches = append(st.watches, w)
	st.problems[w] = errNotFollowed
	st.followed.Store(false)
}

// startFollowing begins the work that changes need, which lasts until retire.
func (st *state) startFollowing() context.Context {
	ctx, cancel := context.WithCancel(st.k.ctx)
	st.mu.Lock()
	st.cancel = cancel
	st.mu.Unlock()
	st.replan.raise()
	st.k.workers.Go(func() { st.keepPlanned(ctx) })
	st.k.workers.Go(func() { st.runDeferred(ctx) })
	return ctx
}

// start also begins the work that reads need.
func (st *state) start() {
	ctx := st.startFollowing()
	if st.policy.Config.Bloom {
		st.k.workers.Go(func() { st.keepFilter(ctx) })
	}
	if st.policy.Config.Refresh {
		st.k.workers.Go(func() { st.renewAging(ctx) })
	}
	if st.policy.Config.Warm {
		st.k.workers.Go(func() { st.warm(ctx) })
	}
}

// retire leaves the state able to answer the calls that it has already inspected, uncached.
func (st *state) retire() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.retired = true
	st.followed.Store(false)
	st.cancel()
}

func (st *state) matchWith(p *policy.Policy) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.matcher = p
	if plan := st.plan.Load(); plan != nil {
		p.SetSpellings(plan.Spellings(), plan.WiderSpellings())
	}
}

// matching returns the policy as it is in the set in use, where it knows its spellings.
func (st *state) matching() *policy.Policy {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.matcher
}

// problem says why the policy cannot cache, or returns nil.
func (st *state) problem() error {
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
func (st *state) setProblem(w *binlog.Watch, problem error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if delete(st.problems, w); problem != nil && slices.Contains(st.watches, w) {
		st.problems[w] = problem
	}
	st.followed.Store(len(st.problems) == 0 && !st.retired)
}

// provedAt is when the policy's copies were last known to be right.
func (st *state) provedAt() time.Time {
	// The follower advances only after a hold is set, so read them in this order.
	at := st.k.follower.FreshAsOf()
	if held := st.heldAt.Load(); held != math.MaxInt64 && held < st.k.clock(at) {
		return st.k.started.Add(time.Duration(held))
	}
	return at
}

func (st *state) lag(now time.Time) time.Duration { return now.Sub(st.provedAt()) }

func (st *state) isFresh(now time.Time) bool { return st.lag(now) <= st.k.cfg.MaxLag }

// lastChange is the Seq of the last change that may have touched a row.
func (st *state) lastChange(identity uint64) binlog.Seq {
	return max(binlog.Seq(st.lastWhole.Load()), st.k.changes.last(identity))
}

// planInForce returns the plan, or nil if a table has been redefined since it was made.
func (st *state) planInForce() *plan {
	if p := st.plan.Load(); p != nil && p.edition == st.edition.Load() {
		return p
	}
	return nil
}

// usablePlan is planInForce, except that a plan ages like a copy while redefinitions may go unreported.
func (st *state) usablePlan(now time.Time) *plan {
	p := st.planInForce()
	if p != nil && now.Sub(p.made) > st.k.cfg.MaxLag && (!st.followed.Load() || !st.isFresh(now)) {
		return nil
	}
	return p
}

// currentPlan returns a usable plan, making one if need be.
func (st *state) currentPlan(ctx context.Context) (*plan, error) {
	if p := st.usablePlan(time.Now()); p != nil {
		return p, nil
	}
	return st.planAfter(ctx, st.plan.Load())
}

// check makes sure of a usable plan, with no read waiting for it.
func (st *state) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	_, err := st.currentPlan(ctx)
	return err
}

// planAfter returns a plan newer than old.
func (st *state) planAfter(ctx context.Context, old *plan) (*plan, error) {
	select {
	case st.planning <- struct{}{}:
		defer func() { <-st.planning }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p := st.usablePlan(time.Now()); p != nil && p != old {
		return p, nil
	}
	next := &plan{edition: st.edition.Load(), made: time.Now()}
	var err error
	if next.Plan, err = st.k.loader.Plan(ctx, st.policy); err != nil {
		st.planFailed(err)
		return nil, err
	}
	previous := st.plan.Load()
	if st.adopt(next) {
		st.k.updateWatches()
	}
	if previous != nil && previous.edition == next.edition && previous.Signature != next.Signature {
		// The tables changed ahead of the follower, whose rows the new plan may group differently.
		st.bloom.outdate()
		err = st.k.store.DropPolicy(ctx, st.id)
	}
	return next, err
}

func (st *state) planFailed(err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.cancel != nil && loader.IsDefinition(err) && (st.planErr == nil || st.planErr.Error() != err.Error()) {
		st.k.cfg.Logger.Error("a policy does not fit the database", "error", err)
	}
	st.planErr = err
	st.replan.raise()
}

// adopt puts a plan to use, and reports whether the follower must be given other watches.
func (st *state) adopt(p *plan) (rewatch bool) {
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
			st.watch(&binlog.Watch{Table: view})
		}
	}
	st.matcher.SetSpellings(p.Spellings(), p.WiderSpellings())
	st.planErr = nil
	st.plan.Store(p)
	return rewatch && st.cancel != nil
}

// keepPlanned makes plans ahead of the reads that need them, and until one succeeds.
func (st *state) keepPlanned(ctx context.Context) {
	for st.replan.wait(ctx) {
		st.mu.Lock()
		planned := st.planErr == nil && st.planInForce() != nil
		if st.mu.Unlock(); planned {
			continue
		}
		if st.check(ctx) == nil {
			st.mu.Lock()
			st.planErr = nil
			st.mu.Unlock()
		} else if pause(ctx, retryDelay) {
			st.replan.raise()
		}
	}
}
