package readthrough

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
)

const (
	// listTimeout bounds one listing of tables.
	listTimeout = 3 * time.Second
	// relistEvery is for tables that appear or go without a trace in the log, and that no key asks for.
	relistEvery = time.Minute
	// listingShare: listing takes at most this part of the time, unless CACHE.SYNC waits for it.
	listingShare = 20
)

// A shardFinder keeps the shards of sharded policies in step with the tables that exist.
type shardFinder struct {
	c     *Coordinator
	start sync.Once
	stop  context.CancelFunc
	ctx   context.Context

	missed  atomic.Bool // a key has had no shard since the last listing
	urged   syncx.Signal
	failure atomic.Pointer[error] // of the last listing
	// synced is a count of statements all of whose tables have been listed.
	synced atomic.Uint64

	mu      sync.Mutex
	waiting []chan error // for a listing that has yet to begin
}

// list returns the shards of a set's policies.
func (f *shardFinder) list(ctx context.Context, set *policy.Set) ([]*policy.Shards, error) {
	if !set.IsSharded() {
		return nil, nil
	}
	f.start.Do(func() { f.c.workers.Go(f.run) })
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	shards, err := set.FindShards(func(database, table string) ([]sqltext.Name, bool, error) {
		return f.c.inv.Database.ListTables(ctx, database, table)
	}, f.c.inv.Memory)
	f.failure.Store(&err)
	return shards, err
}

// statements changes whenever the log shows anything that may have made or removed a table.
func (f *shardFinder) statements() uint64 {
	status := f.c.inv.Feed.Status()
	return status.Statements + status.Resets
}

func (f *shardFinder) run() {
	var seen uint64
	var again bool
	listed, rest := time.Now(), time.Duration(0)
	for f.urged.Wait(f.ctx, min(retryDelay, max(f.c.inv.MaxLag/4, time.Millisecond))) {
		f.mu.Lock()
		waiting := f.waiting
		f.waiting = nil
		f.mu.Unlock()
		now, idle := f.statements(), time.Since(listed)
		due := again || now != seen || f.missed.Load() || idle >= relistEvery || f.c.listingProblem() != nil
		if len(waiting) == 0 && (!due || idle < rest) {
			continue
		}
		f.missed.Store(false)
		took, err := f.c.refreshShards(f.ctx)
		// DDL is logged before it is committed, so it gets a second look.
		again, seen, listed, rest = now != seen, now, time.Now(), min(listingShare*took, listTimeout)
		for _, done := range waiting {
			done <- err
		}
	}
}

// sync comes after the log's, which began at a count of statements. It reports whether it has listed the tables.
func (f *shardFinder) sync(ctx context.Context, before uint64) (listed bool, err error) {
	if f.statements() == f.synced.Load() && !f.missed.Load() {
		return false, nil
	}
	done := make(chan error, 1)
	f.mu.Lock()
	f.waiting = append(f.waiting, done)
	f.mu.Unlock()
	f.urged.Wake()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("the tables of sharded policies are still being read: %w", ctx.Err())
	}
	if err == nil {
		f.synced.Store(before)
	}
	return true, err
}

// syncAll is the Invalidator's Sync, and also takes up the tables that have been created.
func (c *Coordinator) syncAll(ctx context.Context) error {
	if !c.active.Load().sharded {
		return c.inv.Sync(ctx)
	}
	before := c.finder.statements()
	if err := c.inv.Sync(ctx); err != nil {
		return err
	}
	if listed, err := c.finder.sync(ctx, before); !listed || err != nil {
		return err
	}
	return c.inv.Sync(ctx)
}

// refreshShards adds and removes shards, and says how long the listing took.
func (c *Coordinator) refreshShards(ctx context.Context) (took time.Duration, err error) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	old, began := c.active.Load(), time.Now()
	shards, err := c.finder.list(ctx, old.set)
	took = time.Since(began)
	same := true
	for _, found := range shards {
		same = same && found.IsInUse()
	}
	if err != nil || same {
		return took, err
	}
	if err := c.apply(old.set, shards, c.admission(ctx)); err != nil {
		c.finder.failure.Store(&err)
		return took, err
	}
	next := c.active.Load()
	c.inv.Logger.Info("the tables of sharded policies have changed", "added", len(next.without(old)), "removed", len(old.without(next)))
	return took, nil
}

// listingProblem says why the shards may not be known, or returns nil.
func (c *Coordinator) listingProblem() error {
	if err := c.finder.failure.Load(); err != nil && c.active.Load().sharded {
		return *err
	}
	return nil
}

// lacksShard reports whether a policy that Match has returned is a sharded one, or a shard that has just gone.
func (ps *policies) lacksShard(p *policy.Policy) bool {
	return p != nil && (p.Sharding != nil || p.Shard != nil && ps.stateOf(p) == nil)
}

// whyNoShard is for a key of which lacksShard is true. It has the tables listed again.
func (c *Coordinator) whyNoShard(p *policy.Policy, key []byte) (known bool, why error) {
	c.finder.missed.Store(true)
	if err := c.listingProblem(); err != nil {
		return false, err
	}
	sharding := p.Sharding
	if sharding == nil {
		sharding = p.Shard.Of
	}
	return true, errors.New(sharding.Missing(key))
}

// noShard is the reply for such a key.
func (c *Coordinator) noShard(p *policy.Policy, key []byte) error {
	known, why := c.whyNoShard(p, key)
	if !known {
		return notReadyBecause(why.Error())
	}
	return resp.Errorf("ERR the key has no table under the policy %q: %s", p.Name(), oneLine(why.Error()))
}
