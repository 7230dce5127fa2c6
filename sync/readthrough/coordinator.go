// Package readthrough serves the keys that policies cover. It decides which keys a command needs, shares,
// batches and limits the queries that load them, and lets only safe answers be stored. It also warms, builds
// Bloom filters, bounds the life of cache-aside writes, and verifies cached rows.
//
// It reaches the store through cache.RowCache, learns of changes from package invalidate, and knows nothing of clients.
package readthrough

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// Shares of the process's memory.
const (
	ValueShare  = 32 // the values of one query, which the source.Database enforces
	filterShare = 8  // all Bloom filters
	warmShare   = 2  // all warming
)

// retryDelay paces background work that failed.
const retryDelay = 250 * time.Millisecond

// Coordinator implements store.ReadThrough. It is safe for concurrent use.
type Coordinator struct {
	inv   *invalidate.Invalidator
	store cache.RowCache

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup
	started time.Time

	reloading sync.Mutex
	active    atomic.Pointer[policies]
	coverage  atomic.Pointer[coverageSnapshot]
	wasReady  atomic.Bool
	finder    shardFinder

	scanning    sync.Mutex // one table scan at a time
	filterBytes atomic.Int64
	history     loadHistory

	scheduler scheduler
	// Queries sent before these times may have missed a commit that a client
	// has since reported, by CACHE.SYNC or by deleting the key.
	syncedAt  syncx.Max[int64]
	deletedAt [1 << 12]atomic.Int64
}

// New returns a Coordinator without policies. It takes its settings from the Invalidator, which must outlive it.
func New(inv *invalidate.Invalidator, store cache.RowCache) *Coordinator {
	c := &Coordinator{inv: inv, store: store, started: time.Now().Add(-time.Nanosecond)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.finder.c, c.finder.urged = c, syncx.NewSignal()
	c.finder.ctx, c.finder.stop = context.WithCancel(c.ctx)
	c.active.Store(&policies{set: &policy.Set{}})
	c.scheduler = scheduler{
		ctx: c.ctx, limits: inv.Limits, rate: inv.Rate, byToken: map[uint64]*flight{}, wakeWorker: make(syncx.Signal),
	}
	return c
}

// Close stops all work. Loads that are under way fail.
func (c *Coordinator) Close() {
	c.finder.stop()
	c.reloading.Lock()
	c.scheduler.mu.Lock() // so that no worker starts after this
	c.stop()
	c.scheduler.mu.Unlock()
	c.reloading.Unlock()
	c.scheduler.workers.Wait()
	c.workers.Wait()
}

// clock is a monotonic time above 0 that fits an atomic.
func (c *Coordinator) clock(t time.Time) int64 { return int64(t.Sub(c.started)) }

// Sync returns once reads reflect every earlier commit.
func (c *Coordinator) Sync(ctx context.Context) error {
	err := c.syncAll(ctx)
	if err == nil {
		c.syncedAt.Raise(c.clock(time.Now()))
	}
	return err
}

// Ready says why the cache has not yet started to work, or returns nil. Once
// ready it stays so: taking every pod out of service does not mend a database.
func (c *Coordinator) Ready() error {
	if c.wasReady.Load() {
		return nil
	}
	if err := c.listingProblem(); err != nil {
		return err
	}
	for _, st := range c.active.Load().following {
		excused := st.followed.FailsAlone()
		if err := st.followed.Problem(); err != nil && !excused {
			return err
		}
		if status := c.inv.Feed.Status(); !status.Fresh {
			return errors.New("the binlog is not being followed: " + status.Reason)
		}
		if excused {
			continue
		}
		if st.followed.PlanInForce() == nil {
			return fmt.Errorf("policy %q is reading its tables' definitions", st.policy.Name())
		}
		if st.policy.Config.Warm && !st.warmer.done.Load() {
			return fmt.Errorf("policy %q is warming: %d of %d keys", st.policy.Name(), st.warmer.loaded.Load(), st.warmer.listed.Load())
		}
	}
	c.wasReady.Store(true)
	return nil
}
