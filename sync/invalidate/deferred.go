package invalidate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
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

	mu               sync.Mutex
	waiting, running *deferredBatch
	wake             syncx.Signal

	timedOutAt time.Time // of the last lookup that did; only run uses it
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
	awaits  int  // how many more batches may find keys that its lookups missed
	done    chan struct{}
}

func (d *deferred) batchLocked(seq source.Seq) *deferredBatch {
	if d.waiting == nil {
		d.waiting = &deferredBatch{heldAt: notHeld, lookups: map[int][][][]byte{}, seen: map[string]bool{}, done: make(chan struct{})}
		d.wake.Wake()
	}
	d.waiting.seq = max(d.waiting.seq, seq)
	return d.waiting
}

// lookupTimeout leaves a policy fresh when its lookups are given up.
func (inv *Invalidator) lookupTimeout() time.Duration {
	return min(inv.Limits.QueryTimeout, inv.MaxLag/2)
}

// mostLookedUp is how many rows a batch may look up. It leaves the loads half of any limit on the rate.
func (inv *Invalidator) mostLookedUp() int {
	if inv.Limits.MaxQueriesPerSecond == 0 {
		return maxDeferred
	}
	queries := max(1, inv.lookupTimeout().Seconds()*float64(inv.Limits.MaxQueriesPerSecond)/2)
	return int(min(queries*source.MaxLookups, maxDeferred))
}

// hasRulesOf reports whether another plan's rules are the same.
func (plan *Plan) hasRulesOf(other *Plan) bool {
	return plan == other || reflect.DeepEqual(plan.Rules, other.Rules)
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
	last := cmp.Or(d.waiting, d.running)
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

func (d *deferred) run(ctx context.Context) {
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
		for wait := 100 * time.Microsecond; d.owner.inv.Feed.Visible() < r.seq && syncx.Sleep(ctx, wait); {
			wait = min(2*wait, 10*time.Millisecond)
		}
		for len(r.lookups) > 0 && ctx.Err() == nil && d.lookUp(ctx, r) != nil && d.owner.invalidateAll(ctx, r.seq) != nil {
			syncx.Sleep(ctx, retryDelay)
		}
		d.announce(ctx, r)
		r.awaits = d.owner.policy.ChainedLookups()
		open = d.closeBatches(append(open, r), live)
	}
}

// closeBatches ends the batches that no later one can add to, and returns the others.
func (d *deferred) closeBatches(open []*deferredBatch, live bool) []*deferredBatch {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = nil
	held, more := notHeld, false
	if d.waiting != nil {
		held, more = d.waiting.heldAt, live && len(d.waiting.lookups) > 0
	}
	ended := 0
	for _, r := range open {
		r.awaits--
		if more && r.awaits >= 0 {
			held = min(held, r.heldAt)
		} else {
			ended++
		}
	}
	d.heldAt.Store(held)
	for _, r := range open[:ended] {
		close(r.done)
	}
	return slices.Delete(open, 0, ended)
}

var (
	errTooManyKeys = errors.New("the changed rows lead to too many keys to drop one by one")
	errOtherRules  = errors.New("the policy's rules have changed")
	errBackingOff  = errors.New("a keys query has just timed out")
)

// lookUp drops the keys of a batch's changed rows. Dropping all keys is always right
// instead, so it gives up well before the policy would stop being fresh. It then backs off,
// since a fleet's freshness waits for every policy's lookups, and would not outlast two such delays in a row.
func (d *deferred) lookUp(ctx context.Context, r *deferredBatch) error {
	if time.Since(d.timedOutAt) < min(d.owner.inv.MaxLag, d.owner.inv.Limits.QueryTimeout) {
		return errBackingOff
	}
	ctx, cancel := context.WithTimeout(ctx, d.owner.inv.lookupTimeout())
	defer cancel()
	plan, err := d.owner.CurrentPlan(ctx)
	if err != nil {
		return err
	}
	if !plan.hasRulesOf(r.plan) {
		return errOtherRules
	}
	var found invalidation
	found.begin(d.owner, plan, r.seq)
	values := make([][]byte, len(d.owner.policy.Pattern.Names()))
	for rule, changed := range r.lookups {
		placeholders := plan.Rules[rule].Placeholders
		for rows := range slices.Chunk(changed, source.MaxLookups) {
			d.owner.inv.Rate.Wait(ctx, d.owner.inv.Limits.MaxQueriesPerSecond)
			err := plan.Lookup(ctx, rule, rows, func(given [][]byte) error {
				for i, placeholder := range placeholders {
					values[placeholder] = given[i]
				}
				if found.size() >= maxDeferred || !found.add(values, policy.SubsetOf(placeholders...)) {
					return errTooManyKeys
				}
				return nil
			})
			if err != nil {
				if ctx.Err() != nil {
					d.timedOutAt = time.Now()
				}
				d.owner.inv.Logger.Warn("dropping all of a policy's keys, since a keys query failed", "policy", d.owner.policy.Name(), "error", err)
				return err
			}
		}
	}
	if err := found.apply(ctx); err != nil {
		return err
	}
	// The queries saw the tables as they are now, and missed any key whose link to a changed row has
	// since gone. That change drops the key, so the batch is not over until it has been applied too.
	return d.owner.inv.Feed.Sync(ctx)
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
