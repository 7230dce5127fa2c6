// Package invalidate keeps cached rows from going stale. It fits each policy to its tables (Plan), turns the
// database's changes into invalidations of keys, and says how far those have been applied (freshness) and
// whether queries can see them yet (visibility).
//
// It serves no reads, and knows the database only through package source.
package invalidate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate/changes"
	"github.com/tiercel-cache/tiercel/sync/invalidate/tracked"
	"github.com/tiercel-cache/tiercel/sync/invalidate/windows"
	"github.com/tiercel-cache/tiercel/sync/limit"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Config sets up an Invalidator.
type Config struct {
	// Database is closed with the Invalidator.
	Database source.Database
	Store    Store
	// Trackers is the store's clients that keep replies. A fleet's leader has none.
	Trackers           cache.Trackers
	MaxLag, FillWindow time.Duration
	Limits             limit.Limits
	// Rate paces the queries for keys together with the loads. If it is nil, the Invalidator makes one.
	Rate *limit.Rate
	// Memory is what the process may use.
	Memory int64
	Logger *slog.Logger
}

// Store is the part of cache.RowCache that invalidation needs.
type Store interface {
	Drop(ctx context.Context, keys []cache.Key) error
	DropPolicy(ctx context.Context, policy cache.PolicyID) error
	DropGroups(ctx context.Context, groups cache.GroupDrop) error
	Publish(ctx context.Context, channel string, messages []string) error
}

// A role is an Invalidator's place among the processes that share its store.
type role uint8

const (
	alone  role = iota // it follows the log for its own process
	member             // it hears of the changes that a fleet's leader has applied
	leader             // it follows the log for a fleet, and no read depends on it directly
)

// An Invalidator follows one database. Its methods are safe for concurrent use, but for Use and Close.
type Invalidator struct {
	Config
	Feed source.Feed

	role    role
	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup
	started time.Time

	active   atomic.Pointer[[]*Policy]
	byID     atomic.Pointer[map[cache.PolicyID]*Policy]
	watching sync.Mutex // orders the updates of watches
	watches  atomic.Pointer[map[*source.Watch]*watch]
	version  atomic.Uint64 // counts the changes of any policy's plan or problem

	changes          *changes.Table // nil for a leader, which serves no reads
	tracked          tracked.Reads
	windows          windows.Table
	plansWithWindows atomic.Uint64
	settings         settingsCheck
	lookingUp        chan struct{} // has a place for each lookup that may run
	nextReconnect    atomic.Int64
	hiddenInShards   sync.Map // the warnings that have been logged
	planners         planners
}

// New returns an Invalidator without policies, which follows the database's log until Close.
func New(cfg Config) *Invalidator {
	log := cfg.Database.Log()
	inv := newInvalidator(cfg, alone, log)
	inv.workers.Go(func() { log.Run(inv.ctx, &sink{inv: inv}, source.Checkpoint{}) })
	inv.workers.Go(inv.watchSettings)
	return inv
}

// Resume returns the Invalidator of a fleet's leader. It carries on from a checkpoint, if it can, for the policies
// that were followed up to there. Their cached rows then stay, as any DDL since is still to come in the log.
func Resume(ctx context.Context, cfg Config, log source.Log, from source.Checkpoint, policies []*policy.Policy) *Invalidator {
	inv := newInvalidator(cfg, leader, log)
	inv.Follow(policies)
	for _, p := range inv.Policies() {
		if p.check(ctx) == nil {
			for _, w := range p.currentWatches() {
				w.inherited.Store(true)
			}
		}
	}
	inv.updateWatches()
	inv.workers.Go(func() { log.Run(inv.ctx, &sink{inv: inv}, from) })
	return inv
}

func newInvalidator(cfg Config, r role, feed source.Feed) *Invalidator {
	inv := &Invalidator{Config: cfg, Feed: feed, role: r, started: time.Now(), settings: settingsCheck{reading: make(chan struct{}, 1)}}
	inv.Rate, inv.lookingUp = cmp.Or(cfg.Rate, new(limit.Rate)), make(chan struct{}, max(1, cfg.Limits.MaxQueries/2))
	inv.ctx, inv.stop = context.WithCancel(context.Background())
	inv.active.Store(new([]*Policy))
	inv.byID.Store(new(map[cache.PolicyID]*Policy))
	inv.planners.places = make(chan struct{}, plansAtOnce)
	inv.watches.Store(&map[*source.Watch]*watch{})
	if r != leader {
		inv.changes = new(changes.Table)
		inv.workers.Go(func() { inv.changes.Settle(inv.ctx, cfg.FillWindow, (&openTransactions{inv: inv}).visibleToAll) })
		inv.workers.Go(inv.watchLag)
		inv.workers.Go(inv.refreshPlansWhileLagging)
	}
	return inv
}

// Close stops all work.
func (inv *Invalidator) Close() {
	inv.stop()
	inv.workers.Wait()
	inv.Database.Close()
}

// SharesStore reports whether other processes use the store too, as they do an upstream.
func (inv *Invalidator) SharesStore() bool { return inv.role != alone }

// clock is a monotonic time that fits an atomic.
func (inv *Invalidator) clock(t time.Time) int64 { return int64(t.Sub(inv.started)) }

// Policies returns those in use.
func (inv *Invalidator) Policies() []*Policy { return *inv.active.Load() }

// ByID returns a policy that is in use, or nil.
func (inv *Invalidator) ByID(id cache.PolicyID) *Policy { return (*inv.byID.Load())[id] }

// Use replaces the policies with some that Prepare has returned. Their keys may overlap.
func (inv *Invalidator) Use(next []*Policy) {
	byID := make(map[cache.PolicyID]*Policy, len(next))
	for _, p := range next {
		byID[p.ID] = p
	}
	old := *inv.byID.Swap(&byID)
	inv.active.Store(&next)
	for _, p := range next {
		if old[p.ID] != p {
			p.start()
		}
	}
	for _, p := range old {
		if byID[p.ID] != p {
			p.retire()
		}
	}
	inv.version.Add(1)
	inv.updateWatches()
}

// Follow is Prepare and Use, for the policies of other sidecars. They must differ in their fingerprints.
func (inv *Invalidator) Follow(policies []*policy.Policy) {
	var next []*Policy
	for _, wanted := range policies {
		// After an error the sidecar that has the policy said the same, and did not start.
		if p, err := inv.Prepare(wanted); err == nil {
			next = append(next, p)
		}
	}
	inv.Use(next)
}

func (inv *Invalidator) updateWatches() {
	inv.watching.Lock()
	defer inv.watching.Unlock()
	watches := map[*source.Watch]*watch{}
	var all []*source.Watch
	for _, p := range inv.Policies() {
		for _, w := range p.currentWatches() {
			watches[&w.Watch], all = w, append(all, &w.Watch)
		}
	}
	inv.watches.Store(&watches)
	inv.Feed.SetWatches(all)
}

// Sync returns once the store has been given the invalidations of every earlier commit.
func (inv *Invalidator) Sync(ctx context.Context) error {
	// A new plan may bring new watches, whose first reports may call for another plan.
	const rounds = 3
	err := inv.syncOnce(ctx)
	for i := 1; i < rounds && err == nil && slices.ContainsFunc(inv.Policies(), (*Policy).awaitsDefinition); i++ {
		inv.updateWatches()
		err = inv.syncOnce(ctx)
	}
	return err
}

func (inv *Invalidator) syncOnce(ctx context.Context) error {
	if err := inv.Feed.Sync(ctx); err != nil {
		return err
	}
	if err := inv.checkSettings(ctx); err != nil {
		return err
	}
	for _, p := range inv.Policies() {
		if err := p.deferred.await(ctx); err != nil {
			return fmt.Errorf("policy %q is still finding the keys of changed rows: %w", p.policy.Name(), err)
		}
		if err := p.syncPlan(ctx); err != nil {
			return err
		}
	}
	return nil
}
