package invalidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/bloom"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Policy is the state of one policy whose tables are followed. It implements cache.Changes.
type Policy struct {
	ID cache.PolicyID
	// Filter is told of the table's new rows. Whoever serves the reads builds it.
	Filter bloom.Index
	// Invalidations counts changed keys and groups, cached or not, and WholeDrops the invalidations of all keys.
	Invalidations, WholeDrops atomic.Int64

	inv    *Invalidator
	policy *policy.Policy

	plan          atomic.Pointer[Plan]
	schemaVersion atomic.Uint64 // counts the redefinitions of its tables
	planning      chan struct{} // held while a plan is made
	replan        syncx.Signal
	misfit        atomic.Pointer[misfit] // nil once a plan has been made
	reporting     atomic.Bool
	fleetSettings atomic.Uint64 // the PolicyStatus.Settings that was last received
	relayed       PolicyStatus  // the last that was applied; only the Relay uses it

	// lastFullInvalidation is the Seq of the last change that invalidated every key.
	lastFullInvalidation syncx.Max[source.Seq]
	deferred             deferred

	mu        sync.Mutex
	matcher   *policy.Policy // the same policy, in the set that is in use
	planErr   error
	spellings []policy.Spelling  // as far as a first plan got that did not fit
	watches   []*watch           // for its rules and views
	cancel    context.CancelFunc // nil before start
	retired   bool
}

// IDOf names a policy to a store, alike in every process.
func IDOf(p *policy.Policy) cache.PolicyID { return cache.PolicyID(p.Fingerprint()) }

// Prepare returns the state of a policy that is in use, or else a new one that is idle until Use.
func (inv *Invalidator) Prepare(of *policy.Policy) (*Policy, error) {
	if p := inv.ByID(IDOf(of)); p != nil {
		return p, nil
	}
	p := &Policy{ID: IDOf(of), inv: inv, policy: of, matcher: of, planning: make(chan struct{}, 1), replan: syncx.NewSignal()}
	p.Filter.Rebuild, p.deferred.wake, p.deferred.owner = syncx.NewSignal(), syncx.NewSignal(), p
	p.deferred.heldAt.Store(notHeld)
	for _, src := range of.Sources {
		if _, err := inv.Database.Table(src.Table); err != nil {
			return nil, fmt.Errorf("policy %q: %w", of.Name(), err)
		}
	}
	return p, nil
}

func (p *Policy) start() {
	ctx, cancel := context.WithCancel(p.inv.ctx)
	p.mu.Lock()
	p.cancel = cancel
	p.mu.Unlock()
	p.replan.Wake()
	p.inv.workers.Go(func() { p.planLoop(ctx) })
	p.inv.workers.Go(func() { p.deferred.run(ctx) })
}

// retire leaves the policy able to answer the calls that have already been inspected, uncached.
func (p *Policy) retire() {
	p.mu.Lock()
	defer p.unlockChanged()
	p.retired = true
	p.cancel()
}

// unlockChanged publishes a change of what mu guards.
func (p *Policy) unlockChanged() {
	p.reporting.Store(!p.retired && p.watchProblemLocked() == nil)
	p.inv.version.Add(1)
	p.mu.Unlock()
}

// Key names one of its keys to the store.
func (p *Policy) Key(name string) cache.Key {
	return cache.Key{DB: p.policy.DB, Name: name, Policy: p.ID, Overwrites: p.policy.IgnoresWrites()}
}

// MatchWith gives the plans' spellings, from now on, to the same policy in another set.
func (p *Policy) MatchWith(same *policy.Policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.matcher = same
	if plan := p.Plan(); plan != nil {
		same.SetSpellings(plan.Spellings)
	} else if p.spellings != nil {
		same.SetSpellings(p.spellings)
	}
}

// Matching returns the policy as it is in the set in use, where it knows its spellings.
func (p *Policy) Matching() *policy.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.matcher
}

func (p *Policy) currentWatches() []*watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watches
}

// Reporting says that every watch is reporting changes.
func (p *Policy) Reporting() bool { return p.reporting.Load() }

// setProblem records whether some watches are reporting changes.
func (p *Policy) setProblem(problem error, watches ...*watch) {
	p.mu.Lock()
	defer p.unlockChanged()
	for _, w := range watches {
		w.problem = problem
	}
}

func (p *Policy) watchProblemLocked() error {
	if len(p.watches) == 0 && p.Plan() == nil {
		return errNotFollowed
	}
	for _, w := range p.watches {
		if w.problem != nil {
			return w.problem
		}
	}
	return nil
}

// Problem says why the policy cannot cache, or returns nil.
func (p *Policy) Problem() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.watchProblemLocked(); err != nil && p.planErr == nil {
		prefix := fmt.Sprintf("policy %q: ", p.policy.Name())
		if strings.HasPrefix(err.Error(), prefix) { // as a leader's failure to plan has
			return err
		}
		return fmt.Errorf("%s%w", prefix, err)
	}
	return p.planErr
}

// OwnProblem is Problem, but for an outage that met the rereading of a plan which
// is still in force. That is the feed's to report, and no fault of the policy.
func (p *Policy) OwnProblem() error {
	problem := p.Problem()
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(problem, p.planErr) && p.Misfit() == nil && p.PlanInForce() != nil && !p.IsFresh(time.Now()) {
		return nil
	}
	return problem
}

// A Report is what a fleet's leader needs for a PolicyStatus.
type Report struct {
	Redefinitions uint64 // of its tables
	Settings      uint64 // the format of its latest plan, or 0
	Problem       error  // why its changes are not being reported
}

// Report describes a policy, which need not be in use.
func (inv *Invalidator) Report(id cache.PolicyID) Report {
	p := inv.ByID(id)
	if p == nil {
		return Report{Problem: errNotFollowed}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if plan := p.Plan(); plan != nil {
		return Report{p.schemaVersion.Load(), plan.format(), cmp.Or(p.planErr, p.watchProblemLocked())}
	}
	return Report{p.schemaVersion.Load(), 0, cmp.Or(p.planErr, errNotFollowed)} // the views that it reads are not known yet
}
