package readthrough

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// run loads a batch and completes its flights.
func (st *policyState) run(batch []*flight) {
	if len(batch) == 0 {
		return
	}
	if err := st.breaker.Allow(time.Now()); err != nil {
		st.fail(batch, err, &st.counts.shed)
		return
	}
	ctx, cancel := context.WithTimeout(st.c.ctx, st.c.inv.Limits.QueryTimeout)
	defer cancel()
	var results []source.Result
	plan, err := st.followed.AwaitPlan(ctx)
	if err == nil {
		st.awaitVisible(ctx, plan, batch)
		results, err = st.query(ctx, plan, batch)
	}
	if results != nil && source.IsMisfit(err) {
		// A table has changed, and the feed has not said so yet.
		results = nil
		plan, err = st.followed.PlanAfter(ctx, plan)
		if err == nil {
			results, err = st.query(ctx, plan, batch)
		}
	}
	_, timedOut := errors.AsType[source.TimeoutError](err)
	timedOut = timedOut || err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	queryTimedOut := timedOut && results != nil
	if timedOut && !source.IsLocked(err) {
		results, err = nil, fmt.Errorf("the database did not answer within mysql.query_timeout (%v)", st.c.inv.Limits.QueryTimeout)
	}
	st.breaker.Record(err, source.IsOutage(err), time.Now())
	if queryTimedOut && st.c.scheduler.retryAlone(st, batch) {
		return
	}
	if results == nil {
		st.fail(batch, err, &st.counts.failures)
		return
	}
	st.complete(batch, results)
}

// maxVisibilityWait is a few round trips. A commit that takes longer to show is being held, as by semi-synchronous replication.
const maxVisibilityWait = 2 * time.Millisecond

// awaitVisible briefly holds back a query for keys that have only just changed. Its answers could not be stored,
// and a hot key would be loaded for every read until the feed next looked.
func (st *policyState) awaitVisible(ctx context.Context, plan *invalidate.Plan, batch []*flight) {
	visible := st.followed.Visible()
	last := visible
	st.c.scheduler.mu.Lock()
	for _, f := range batch {
		last = max(last, st.followed.LastChange(f.scopeUnder(plan)))
	}
	st.c.scheduler.mu.Unlock()
	if visible != 0 && last > visible {
		ctx, cancel := context.WithTimeout(ctx, maxVisibilityWait)
		defer cancel()
		st.c.inv.Feed.AwaitVisible(ctx, last)
	}
}

// query decides which answers may be stored, and only then asks for them.
// shared is the first error that is not one key's own.
//
// The server logs a change before queries can see it, so a lease is not enough:
//
//	follower   marks the change, drops the key
//	reader                                      takes a lease, reads the old row
//	MySQL                                                                         commits
//
// An answer is stored only if its key's last change was visible before the query left.
// A change that is marked after this point revokes the lease instead.
func (st *policyState) query(ctx context.Context, plan *invalidate.Plan, batch []*flight) (results []source.Result, shared error) {
	c, names := st.c, make([]string, len(batch))
	c.scheduler.mu.Lock()
	visible, sent := st.followed.Visible(), c.clock(time.Now())
	guarded := visible != 0 && st.followed.Guards(plan)
	for i, f := range batch {
		key, scope := f.lease.Key, f.scopeUnder(plan)
		names[i], f.sent, f.visible = key.Name, sent, visible
		leased := f.lease.Token != 0 && !f.lease.Void // no drop would revoke a void lease
		if f.lease.Token != 0 {
			f.copy = st.followed.BeginCopy(plan, key.Name)
		}
		// An earlier plan may have chosen the lease's groups.
		droppable := scope.Row != 0 && key.Groups == scope.Groups
		f.storable = guarded && leased && droppable && st.followed.LastChange(scope) <= visible
	}
	c.scheduler.mu.Unlock()
	results = make([]source.Result, 0, len(names))
	for part := range slices.Chunk(names, plan.MaxBatch) {
		st.counts.queries.Add(1)
		results = append(results, plan.Load(ctx, part)...)
	}
	for i := range results {
		if err := results[i].Err; source.IsOutage(err) || source.IsMisfit(err) {
			return results, err
		}
	}
	return results, nil
}

func (st *policyState) fail(batch []*flight, err error, count *atomic.Int64) {
	if len(batch) > 0 {
		count.Add(int64(len(batch)))
		st.complete(batch, slices.Repeat([]source.Result{{Err: err}}, len(batch)))
	}
}

// complete stores what may be stored, and answers the readers.
func (st *policyState) complete(batch []*flight, results []source.Result) {
	c := st.c
	fills := make([]cache.Fill, 0, len(batch))
	filled := make([]*flight, 0, len(batch))
	var unused []cache.Lease
	var loaded, stored int64
	for i, f := range batch {
		r := &results[i]
		if r.Err == nil {
			r.Value.TTL = st.lifetime(r)
			loaded++
			if f.lease.Token != 0 { // and so not for CACHE.VERIFY
				st.countReload(f.lease.Key, &r.Value)
			}
		}
		switch lease := f.lease; {
		case r.Value.TTL > 0 && f.storable && !r.NonCanonicalKey:
			f.span = r.Span
			lease.Key.Groups = f.plan.GroupsOfCopy(f.scope, r)
			fills, filled = append(fills, cache.Fill{Lease: lease, Value: r.Value}), append(filled, f)
		case lease.Token != 0:
			unused = append(unused, lease)
		}
	}
	if len(fills) > 0 {
		outcomes, err := c.store.Fill(c.ctx, fills)
		if err != nil {
			c.inv.Logger.Debug("loaded values were not stored", "error", err)
		}
		st.noteDisplaced(fills)
		for i, ok := range outcomes {
			if fill := &fills[i]; ok {
				stored++
				st.followed.StoredCopy(filled[i].copy, filled[i].span)
				filled[i].InKey, filled[i].Grouped = !fill.Displaced && fill.Value.Exists(), !fill.Lease.Key.Groups.IsEmpty()
			}
		}
	}
	c.release(unused)
	st.broadcastOvertaken(batch)
	st.counts.loads.Add(loaded)
	st.counts.unstored.Add(loaded - stored)

	c.scheduler.complete(batch)
	for i, f := range batch {
		if err := results[i].Err; err != nil {
			f.Finish(cache.Value{}, st.failure(err))
		} else {
			f.Finish(results[i].Value, nil)
		}
	}
}

// lifetime is how long the store keeps a result, or 0.
func (st *policyState) lifetime(r *source.Result) time.Duration {
	ttl := st.policy.TTL
	if r.Rows == 0 {
		ttl = st.policy.NullTTL
	}
	if ttl == 0 {
		return 0
	}
	return st.policy.Jittered(ttl) + st.hooks.StaleWindow
}

// fetch loads keys for its own use, within the same limits as reads.
func (st *policyState) fetch(ctx context.Context, keys []cache.Key) ([]*flight, error) {
	s, fetched := &st.c.scheduler, make([]*flight, len(keys))
	s.mu.Lock()
	for i, key := range keys {
		fetched[i] = s.enqueueLocked(st, cache.Lease{Key: key}, time.Now())
	}
	s.startWorkerLocked()
	s.mu.Unlock()
	for _, f := range fetched {
		if err := await(ctx, &f.Load); err != nil {
			return nil, err
		}
	}
	return fetched, nil
}

func await(ctx context.Context, load *cache.Load) error {
	if done := syncx.NewSignal(); !load.Await(done) && !done.Await(ctx) {
		return ctx.Err()
	}
	return nil
}

// isOvertaken reports whether a flight's query may have missed a change that is known by now.
func (st *policyState) isOvertaken(f *flight) bool {
	return f.visible != 0 && st.followed.LastChange(f.scope) > f.visible
}

// broadcastOvertaken covers a client in broadcast mode that has heard of a change, and read the old row again
// before the change was visible. It must come before the replies.
func (st *policyState) broadcastOvertaken(batch []*flight) {
	var keys []cache.Key
	for _, f := range batch {
		if st.isOvertaken(f) {
			keys = append(keys, f.lease.Key)
		}
	}
	if keys != nil {
		st.c.inv.Trackers.Broadcast(keys)
	}
}
