package invalidate

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxDeferred bounds the rows to look up, the keys that they lead to and the keys
// to announce. Past it, every key of the policy is dropped or announced instead.
const maxDeferred = 10_000

// deferred holds the work on a change that must wait until queries can see it: a lookup,
// which could otherwise follow an old link, and an announcement, whose
// subscribers could otherwise read the old row again.
type deferred struct {
	owner *Policy
	// heldAt keeps the policy's freshness back while some changed rows' keys are not yet known.
	heldAt atomic.Int64

	mu      sync.Mutex
	waiting *deferredBatch
	last    *deferredBatch // the latest that has not ended
	wake    syncx.Signal

	awaiting atomic.Int32  // counts the calls of await
	gaveUp   atomic.Uint32 // counts the drops of every key in place of a lookup, once they are done

	// Only run uses these, which are of the last lookup that timed out, and that was logged.
	timedOutAt, warnedAt time.Time
}

const notHeld int64 = math.MaxInt64

// A deferredBatch is the work of some consecutive changes.
type deferredBatch struct {
	seq     source.Seq
	heldAt  int64
	plan    *Plan              // whose rules its lookups are of
	lookups map[int][][][]byte // by rule
	seen    map[string]bool
	names   []string
	whole   bool // announce the whole policy in place of names
	awaits  int  // how many more rounds may find keys that its lookups missed
	done    chan struct{}
}

func (d *deferred) batchLocked(seq source.Seq) *deferredBatch {
	if d.waiting == nil {
		d.waiting = &deferredBatch{heldAt: notHeld, lookups: map[int][][][]byte{}, seen: map[string]bool{}, done: make(chan struct{})}
		d.last = d.waiting
		d.wake.Wake()
	}
	d.waiting.seq = max(d.waiting.seq, seq)
	d.owner.inv.Feed.WantVisible(seq)
	return d.waiting
}

// addLookup queues a changed row, or reports that all keys must be dropped instead.
func (d *deferred) addLookup(plan *Plan, seq source.Seq, rule int, values [][]byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.batchLocked(seq)
	id := binary.AppendUvarint(make([]byte, 0, 64), uint64(rule))
	for _, value := range values {
		id = append(binary.AppendUvarint(id, uint64(len(value))), value...)
	}
	switch known := r.seen[string(id)]; {
	case len(r.seen) > 0 && !r.plan.hasRulesOf(plan):
		return false
	case known:
		return true
	case len(r.seen) >= d.owner.inv.mostLookedUp():
		return false
	}
	r.seen[string(id)] = true
	kept := make([][]byte, len(values))
	for i, value := range values {
		kept[i] = bytes.Clone(value)
	}
	r.plan, r.lookups[rule] = plan, append(r.lookups[rule], kept)
	r.heldAt = min(r.heldAt, d.owner.inv.clock(d.owner.inv.Feed.FreshAsOf()))
	d.heldAt.Store(min(d.heldAt.Load(), r.heldAt))
	return true
}

// allDropped takes the drop of every key, which leaves nothing for the lookups that wait to find.
func (d *deferred) allDropped(seq source.Seq) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.waiting; r != nil && r.seq <= seq {
		clear(r.lookups)
		clear(r.seen)
	}
	if d.owner.policy.Config.Publish != "" {
		r := d.batchLocked(seq)
		r.whole, r.names = true, nil
	}
}

// addAnnouncement queues keys, and patterns of keys, for the policy's channel.
func (d *deferred) addAnnouncement(seq source.Seq, keys []cache.Key, globs []string) {
	if d.owner.policy.Config.Publish == "" {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.batchLocked(seq)
	if r.whole || len(r.names)+len(keys)+len(globs) > maxDeferred {
		r.whole, r.names = true, nil
		return
	}
	r.names = append(r.names, globs...)
	for _, key := range keys {
		name := strings.Clone(key.Name)
		if d.owner.policy.Pattern.Wildcard() && seq != 0 {
			name += "*"
		}
		r.names = append(r.names, name)
	}
}

// Announce publishes keys that were dropped for another reason than a change, if the policy has a channel.
func (p *Policy) Announce(keys []cache.Key) { p.deferred.addAnnouncement(0, keys, nil) }

// await waits for the work that has been queued so far.
func (d *deferred) await(ctx context.Context) error {
	d.mu.Lock()
	last := d.last
	d.mu.Unlock()
	if last == nil {
		return nil
	}
	d.awaiting.Add(1)
	defer d.awaiting.Add(-1)
	d.wake.Wake()
	select {
	case <-last.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run works on each batch at once. Catching up costs the database several statements, so
// it serves all the batches of a round, which lasts a small part of max_lag unless a Sync waits.
func (d *deferred) run(ctx context.Context) {
	const roundsPerLag = 8
	var open []*deferredBatch
	var roundEnds time.Time // zero until a batch has looked something up
	for live := true; live; {
		if roundEnds.IsZero() {
			live = d.wake.Await(ctx)
		} else {
			live = d.wake.Wait(ctx, time.Until(roundEnds))
		}
		d.mu.Lock()
		r := d.waiting
		d.waiting = nil
		d.mu.Unlock()
		if r != nil {
			if open = append(open, r); d.work(ctx, r) && roundEnds.IsZero() {
				roundEnds = time.Now().Add(d.owner.inv.MaxLag / time.Duration(roundsPerLag*(1+r.awaits)))
			}
		}
		if !roundEnds.IsZero() {
			if live && d.awaiting.Load() == 0 && time.Now().Before(roundEnds) {
				continue
			}
			d.tryOrDropAll(ctx, open[len(open)-1].seq, d.catchUp)
		}
		open, roundEnds = d.closeBatches(open, live), time.Time{}
	}
}

// work reports whether it has dropped keys by looking them up.
func (d *deferred) work(ctx context.Context, r *deferredBatch) (lookedUp bool) {
	for wait := 100 * time.Microsecond; d.owner.inv.Feed.Visible() < r.seq && syncx.Sleep(ctx, wait); {
		wait = min(2*wait, 10*time.Millisecond)
	}
	if len(r.lookups) > 0 {
		r.awaits = r.plan.ChainedLookups
		lookedUp = d.tryOrDropAll(ctx, r.seq, func(ctx context.Context) error { return d.lookUp(ctx, r) })
	}
	d.announce(ctx, r)
	r.lookups, r.seen, r.names = nil, nil, nil
	return lookedUp
}

// tryOrDropAll reports whether a step succeeded. If not, every key has been dropped.
func (d *deferred) tryOrDropAll(ctx context.Context, seq source.Seq, step func(context.Context) error) bool {
	for ctx.Err() == nil {
		if step(ctx) == nil {
			return true
		} else if d.owner.invalidateAll(ctx, seq) == nil {
			d.gaveUp.Add(1)
			break
		}
		syncx.Sleep(ctx, retryDelay)
	}
	return false
}

// closeBatches ends the batches that no later one can add to, and returns the others.
func (d *deferred) closeBatches(open []*deferredBatch, live bool) []*deferredBatch {
	d.mu.Lock()
	defer d.mu.Unlock()
	held, more := notHeld, false
	if d.waiting != nil {
		held, more = d.waiting.heldAt, live && len(d.waiting.lookups) > 0
	}
	ended := 0
	for i, r := range open {
		// They end in order, so that the last stands for all.
		if r.awaits--; ended == i && (!more || r.awaits < 0) {
			ended++
		} else {
			held = min(held, r.heldAt)
		}
	}
	if ended == len(open) && d.waiting == nil {
		d.last = nil
	}
	d.heldAt.Store(held)
	for _, r := range open[:ended] {
		close(r.done)
	}
	return slices.Delete(open, 0, ended)
}

func (d *deferred) announce(ctx context.Context, r *deferredBatch) {
	if r.whole {
		r.names = []string{d.owner.policy.Pattern.Glob()}
	}
	if len(r.names) == 0 || ctx.Err() != nil {
		return
	}
	if err := d.owner.inv.Store.Publish(ctx, d.owner.policy.Config.Publish, r.names); err != nil {
		d.owner.inv.Logger.Warn("invalidated keys were not announced", "policy", d.owner.policy.Name(), "error", err)
	}
}
