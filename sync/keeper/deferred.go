package keeper

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxDeferred bounds the rows to look up, the keys that they lead to and the keys
// to announce. Past it, every key of the policy is dropped or announced instead.
const maxDeferred = 10_000

// deferred holds the work on a change that must wait until queries can see it: a `keys`
// query, which could otherwise follow an old link, and an announcement, whose
// subscribers could otherwise read the old row again.
type deferred struct {
	mu               sync.Mutex
	waiting, running *deferredBatch
	wake             syncx.Signal
}

// A deferredBatch is the work of some consecutive changes.
type deferredBatch struct {
	seq     source.Seq
	heldAt  int64
	lookups map[int][][][]byte // by source
	seen    map[string]bool
	names   []string
	whole   bool // announce the whole policy in place of names
	awaits  int  // how many more batches may find keys that its lookups missed
	done    chan struct{}
}

func (d *deferred) batchLocked(seq source.Seq) *deferredBatch {
	if d.waiting == nil {
		d.waiting = &deferredBatch{heldAt: math.MaxInt64, lookups: map[int][][][]byte{}, seen: map[string]bool{}, done: make(chan struct{})}
		d.wake.Wake()
	}
	d.waiting.seq = max(d.waiting.seq, seq)
	return d.waiting
}

// deferLookup queues a changed row, or reports that there are too many.
func (st *policyState) deferLookup(seq source.Seq, src int, values [][]byte) bool {
	d := &st.deferred
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.batchLocked(seq)
	id := binary.AppendUvarint(make([]byte, 0, 64), uint64(src))
	for _, value := range values {
		id = append(binary.AppendUvarint(id, uint64(len(value))), value...)
	}
	if r.seen[string(id)] {
		return true
	}
	if len(r.seen) == maxDeferred {
		return false
	}
	r.seen[string(id)] = true
	kept := make([][]byte, len(values))
	for i, value := range values {
		kept[i] = bytes.Clone(value)
	}
	r.lookups[src] = append(r.lookups[src], kept)
	r.heldAt = min(r.heldAt, st.k.clock(st.k.feed.FreshAsOf()))
	st.heldAt.Store(min(st.heldAt.Load(), r.heldAt))
	return true
}

// deferAnnouncement queues keys for the policy's channel, or with nil, all its keys.
func (st *policyState) deferAnnouncement(seq source.Seq, keys []cache.Key) {
	if st.policy.Config.Publish == "" {
		return
	}
	d := &st.deferred
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.batchLocked(seq)
	if r.whole = r.whole || keys == nil || len(r.names)+len(keys) > maxDeferred; r.whole {
		r.names = nil
		return
	}
	for _, key := range keys {
		name := []byte(key.Name)
		if st.policy.Pattern.Wildcard() && seq != 0 {
			name = append(name, '*')
		}
		r.names = append(r.names, string(name))
	}
}

// awaitDeferred waits for the work that has been queued so far.
func (st *policyState) awaitDeferred(ctx context.Context) error {
	d := &st.deferred
	d.mu.Lock()
	last := d.waiting
	if last == nil {
		last = d.running
	}
	d.mu.Unlock()
	if last == nil {
		return nil
	}
	select {
	case <-last.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (st *policyState) runDeferred(ctx context.Context) {
	d := &st.deferred
	var open []*deferredBatch
	for live := true; live; {
		live = d.wake.Await(ctx)
		d.mu.Lock()
		r := d.waiting
		d.waiting, d.running = nil, r
		d.mu.Unlock()
		if r == nil {
			continue
		}
		for wait := 100 * time.Microsecond; st.k.feed.Visible() < r.seq && syncx.Sleep(ctx, wait); {
			wait = min(2*wait, 10*time.Millisecond)
		}
		for len(r.lookups) > 0 && ctx.Err() == nil && st.lookUp(ctx, r) != nil && st.invalidateAll(ctx, r.seq) != nil {
			syncx.Sleep(ctx, retryDelay)
		}
		st.announce(ctx, r)
		r.awaits = st.policy.ChainedLookups()
		open = st.closeBatches(append(open, r), live)
	}
}

// closeBatches ends the batches that no later one can add to, and returns the others.
func (st *policyState) closeBatches(open []*deferredBatch, live bool) []*deferredBatch {
	d := &st.deferred
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = nil
	held, more := int64(math.MaxInt64), false
	if d.waiting != nil {
		held, more = d.waiting.heldAt, live && len(d.waiting.lookups) > 0
	}
	ended := 0
	for _, r := range open {
		if r.awaits--; more && r.awaits >= 0 {
			held = min(held, r.heldAt)
		} else {
			ended++
		}
	}
	st.heldAt.Store(held)
	for _, r := range open[:ended] {
		close(r.done)
	}
	return slices.Delete(open, 0, ended)
}

var errTooManyKeys = errors.New("the changed rows lead to too many keys to drop one by one")

// lookUp drops the keys of a batch's changed rows. Dropping all keys is always right
// instead, so it gives up well before the policy would stop being fresh.
func (st *policyState) lookUp(ctx context.Context, r *deferredBatch) error {
	ctx, cancel := context.WithTimeout(ctx, min(st.k.cfg.Limits.QueryTimeout, st.k.cfg.MaxLag/2))
	defer cancel()
	plan, err := st.currentPlan(ctx)
	if err != nil {
		return err
	}
	var d invalidation
	d.begin(st, plan, r.seq)
	for src, changed := range r.lookups {
		for rows := range slices.Chunk(changed, loader.MaxLookups) {
			st.k.flights.rate.Wait(ctx, st.k.cfg.Limits.MaxQueriesPerSecond)
			err := plan.Lookup(ctx, src, rows, func(values [][]byte) error {
				if len(d.keys) == maxDeferred || d.add(values) == 0 {
					return errTooManyKeys
				}
				return nil
			})
			if err != nil {
				st.k.cfg.Logger.Warn("dropping all of a policy's keys, since a keys query failed", "policy", st.policy.Name(), "error", err)
				return err
			}
		}
	}
	if err := d.apply(ctx); err != nil {
		return err
	}
	// The queries saw the tables as they are now, and missed any key whose link to a changed row has
	// since gone. That change drops the key, so the batch is not over until it has been applied too.
	return st.k.feed.Sync(ctx)
}

func (st *policyState) announce(ctx context.Context, r *deferredBatch) {
	if r.whole {
		r.names = []string{st.policy.Pattern.Glob()}
	}
	if len(r.names) == 0 || ctx.Err() != nil {
		return
	}
	if err := st.k.store.Publish(ctx, st.policy.Config.Publish, r.names); err != nil {
		st.k.cfg.Logger.Warn("invalidated keys were not announced", "policy", st.policy.Name(), "error", err)
	}
}
