// Package keeper keeps a store's copies of MySQL rows right. It decides which
// keys a command needs, shares and limits the queries that load them, lets only
// safe answers be stored, and turns the binlog's changes into drops.
//
// It reaches the store only through cache.RowCache, and knows nothing of clients.
package keeper

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/keeper/changes"
	"github.com/tiercel-cache/tiercel/sync/keeper/tracked"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Config sets up a Keeper. Every field but Trackers is required.
type Config struct {
	Source     *schema.Source
	Store      cache.RowCache
	MaxLag     time.Duration
	FillWindow time.Duration
	Limits     loader.Limits
	// Memory is what the process may use. It bounds loaded values, Bloom filters and warming.
	Memory int64
	// Admit reports whether so many more bytes fit in it now.
	Admit  func(bytes int64) bool
	Logger *slog.Logger
	// Trackers is the store's clients that keep replies. It is nil for an Invalidator, which has none.
	Trackers cache.Trackers
}

// Shares of Config.Memory.
const (
	valueShare  = 32 // the values of one query
	filterShare = 8  // all Bloom filters
	warmShare   = 2  // all warming
)

// spareConnections serve planning and scans, beside the queries for keys.
const spareConnections = 4

// Keeper implements store.ReadThrough. It is safe for concurrent use.
type Keeper struct {
	cfg      Config
	store    cache.RowCache
	feed     source.Feed
	db       *sql.DB
	loader   *loader.Loader
	settings *settingsWatch
	// sharesStore is set in a fleet, whose store is an upstream.
	sharesStore bool

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup
	started time.Time

	reloading sync.Mutex
	active    atomic.Pointer[policies]
	watching  sync.Mutex
	watches   atomic.Pointer[map[*source.Watch]watcher]
	scanning  sync.Mutex // one table scan at a time
	wasReady  atomic.Bool

	changes *changes.Table
	flights flights
	tracked tracked.Reads
	// Queries sent before these times may have missed a commit that a client
	// has since reported, by CACHE.SYNC or by deleting the key.
	syncedAt  atomic.Int64
	deletedAt [1 << 12]atomic.Int64

	filterBytes   atomic.Int64
	nextReconnect atomic.Int64
}

// New returns a Keeper without policies, which follows the binlog until Close.
func New(cfg Config) *Keeper {
	k := newKeeper(cfg, func(k *Keeper) source.Feed { return k.newFollower(&sink{Keeper: k}) })
	k.workers.Go(func() { k.watchSettings(k.ctx) })
	return k
}

func (k *Keeper) newFollower(sink source.Sink) *binlog.Follower {
	cfg := &k.cfg
	return binlog.New(binlog.Config{Source: cfg.Source.WithTimeout(cfg.Limits.QueryTimeout), Sink: sink, MaxLag: cfg.MaxLag, Logger: cfg.Logger})
}

func newKeeper(cfg Config, feed func(*Keeper) source.Feed) *Keeper {
	k := &Keeper{cfg: cfg, store: cfg.Store, started: time.Now(), changes: &changes.Table{}}
	k.ctx, k.stop = context.WithCancel(context.Background())
	k.active.Store(noPolicies())
	k.watches.Store(&map[*source.Watch]watcher{})
	k.flights.byToken, k.flights.wakeWorker = map[uint64]*flight{}, make(syncx.Signal)
	k.feed = feed(k)
	k.db = k.feed.OpenDB()
	k.db.SetMaxOpenConns(cfg.Limits.MaxQueries + spareConnections)
	k.db.SetMaxIdleConns(cfg.Limits.MaxQueries)
	k.db.SetConnMaxIdleTime(time.Minute)
	k.loader, k.settings = k.newLoader(k.db), k.newSettingsWatch()
	k.workers.Go(func() { k.feed.Run(k.ctx) })
	k.workers.Go(func() { k.changes.Settle(k.ctx, cfg.FillWindow, (&openTransactions{k: k}).visibleToAll) })
	if cfg.Trackers != nil {
		k.workers.Go(func() { k.watchLag(k.ctx) })
	}
	return k
}

// Close stops all work. Loads that are under way fail.
func (k *Keeper) Close() {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	k.flights.mu.Lock()
	k.stop()
	k.flights.mu.Unlock()
	k.workers.Wait()
	k.db.Close()
	k.settings.db.Close()
}

// clock is a monotonic time that fits an atomic.
func (k *Keeper) clock(t time.Time) int64 { return int64(t.Sub(k.started)) }

// Sync returns once reads reflect every earlier commit.
func (k *Keeper) Sync(ctx context.Context) error { return k.sync(ctx, true) }

// sync with retry also tries the policies that do not fit again, in case of a new grant or view.
func (k *Keeper) sync(ctx context.Context, retry bool) error {
	if err := k.feed.Sync(ctx); err != nil {
		return err
	}
	if err := k.checkSettings(ctx); err != nil {
		return err
	}
	for _, st := range k.active.Load().followed {
		if err := st.awaitDeferred(ctx); err != nil {
			return fmt.Errorf("policy %q is still finding the keys of changed rows: %w", st.policy.Name(), err)
		}
		if st.planInForce() != nil || !retry && st.isKnownMisfit() {
			continue
		}
		// The plan says which keys the policy covers, and a redefined column may hold more.
		if _, err := st.currentPlan(ctx); err != nil && !loader.IsDefinition(err) {
			return err
		}
	}
	for now := k.clock(time.Now()); ; {
		if last := k.syncedAt.Load(); last >= now || k.syncedAt.CompareAndSwap(last, now) {
			return nil
		}
	}
}

// Ready says why the cache has not yet started to work, or returns nil. Once
// ready it stays so: taking every pod out of service does not mend a database.
func (k *Keeper) Ready() error {
	if k.wasReady.Load() {
		return nil
	}
	for _, st := range k.active.Load().followed {
		excused := st.skipsReadiness()
		if err := st.problem(); err != nil && !excused {
			return err
		}
		if status := k.feed.Status(); !status.Fresh {
			return errors.New("the binlog is not being followed: " + status.Reason)
		}
		if excused {
			continue
		}
		if st.planInForce() == nil {
			return fmt.Errorf("policy %q is reading its tables' definitions", st.policy.Name())
		}
		if st.policy.Config.Warm && !st.warming.done.Load() {
			return fmt.Errorf("policy %q is warming: %d of %d keys", st.policy.Name(), st.warming.loaded.Load(), st.warming.listed.Load())
		}
	}
	k.wasReady.Store(true)
	return nil
}
