package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
)

// startWorkerLocked starts a worker if flights are queued and none is about to take them.
// A worker starts the next as it takes its batch, so misses that come meanwhile join that batch.
func (k *Keeper) startWorkerLocked() {
	fs := &k.flights
	if fs.queued > 0 && fs.idle == 0 && fs.running < k.cfg.Limits.MaxQueries && k.ctx.Err() == nil {
		fs.running++
		fs.idle++
		select {
		case fs.wakeWorker <- struct{}{}:
		default:
			k.workers.Go(k.serve)
		}
	}
}

// serve is a worker's goroutine. It parks when idle, since a new goroutine would have to grow its stack again.
func (k *Keeper) serve() {
	for k.work(); k.flights.wakeWorker.Await(k.ctx); {
		k.work()
	}
}

// work runs queries until none is queued.
func (k *Keeper) work() {
	fs := &k.flights
	for {
		fs.rate.Wait(k.ctx, k.cfg.Limits.MaxQueriesPerSecond)
		fs.mu.Lock()
		fs.idle--
		st, late, batch := k.takeLocked()
		k.startWorkerLocked()
		fs.mu.Unlock()

		st.counts.shed.Add(int64(len(late)))
		st.fail(late, errWaited)
		st.run(batch)

		fs.mu.Lock()
		if fs.queued == 0 || fs.idle > 0 {
			fs.running--
			fs.mu.Unlock()
			return
		}
		fs.idle++
		fs.mu.Unlock()
	}
}

var errWaited = errors.New("it waited longer than mysql.query_timeout for its turn; see mysql.max_queries and mysql.max_queries_per_second")

// takeLocked returns the next policy's batch, and its flights that have waited too long.
// Only the one idle worker takes, so the queue that it was started for is still there.
func (k *Keeper) takeLocked() (st *policyState, late, batch []*flight) {
	fs := &k.flights
	st = fs.turns[0]
	fs.turns = slices.Delete(fs.turns, 0, 1)
	oldest := k.clock(time.Now()) - int64(k.cfg.Limits.QueryTimeout)
	start := 0
	for start < len(st.queue) && st.queue[start].queued < oldest {
		start++
	}
	end := min(len(st.queue), start+st.plan.Load().MaxBatch())
	end = start + sharing(st.queue[start:end])
	late, batch = st.queue[:start], st.queue[start:end]
	fs.queued -= end
	if st.queue = st.queue[end:]; len(st.queue) > 0 {
		fs.turns = append(fs.turns, st)
	} else {
		st.queue = nil
	}
	return st, late, batch
}

// run loads a batch and completes its flights.
func (st *policyState) run(batch []*flight) {
	if len(batch) == 0 {
		return
	}
	if err := st.breaker.Allow(time.Now()); err != nil {
		st.counts.shed.Add(int64(len(batch)))
		st.fail(batch, err)
		return
	}
	ctx, cancel := context.WithTimeout(st.k.ctx, st.k.cfg.Limits.QueryTimeout)
	defer cancel()
	var results []loader.Result
	plan, err := st.currentPlan(ctx)
	if err == nil {
		results = st.query(ctx, plan, batch)
		err = sharedError(results)
	}
	if results != nil && loader.IsDefinition(err) {
		// A table has changed, and the follower has not said so yet.
		if plan, err = st.planAfter(ctx, plan); err == nil {
			results = st.query(ctx, plan, batch)
			err = sharedError(results)
		} else {
			results = nil
		}
	}
	timedOut := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) || loader.IsTimeout(err)
	queryTimedOut := timedOut && results != nil
	if timedOut {
		results, err = nil, fmt.Errorf("the database did not answer within mysql.query_timeout (%v)", st.k.cfg.Limits.QueryTimeout)
	}
	st.breaker.Record(err, loader.IsOutage(err), time.Now())
	if queryTimedOut && st.retryAlone(batch) {
		return
	}
	if results == nil {
		st.counts.failures.Add(int64(len(batch)))
		st.fail(batch, err)
		return
	}
	st.complete(batch, results)
}

// sharedError returns the first error that is not one key's own.
func sharedError(results []loader.Result) error {
	for i := range results {
		if err := results[i].Err; loader.IsOutage(err) || loader.IsDefinition(err) {
			return err
		}
	}
	return nil
}

// query decides which answers may be stored, and only then asks for them.
//
// The server logs a change before queries can see it, so a lease is not enough:
//
//	follower   marks the change, drops the key
//	reader                                      takes a lease, reads the old row
//	MySQL                                                                         commits
//
// An answer is stored only if its key's last change was visible before the query left.
// A change that is marked after this point revokes the lease instead.
func (st *policyState) query(ctx context.Context, plan *plan, batch []*flight) []loader.Result {
	k, names := st.k, make([]string, len(batch))
	k.flights.mu.Lock()
	visible, sent := k.feed.Visible(), k.clock(time.Now())
	guarded := visible != 0 && st.followed.Load() && st.planInForce() == plan && st.suitsFleet(plan)
	for i, f := range batch {
		key := f.lease.Key
		rowHash := plan.KeyRowHash(unsafex.Bytes(key.Name))
		names[i], f.sent, f.rowHash, f.visible = key.Name, sent, rowHash, visible
		f.storable = guarded && f.lease.Token != 0 && !f.lease.Void && rowHash != 0 && (key.Group == rowHash || !plan.Grouped) &&
			st.lastChange(rowHash) <= visible
	}
	k.flights.mu.Unlock()
	results := make([]loader.Result, 0, len(names))
	for part := range slices.Chunk(names, plan.MaxBatch()) {
		st.counts.queries.Add(1)
		results = append(results, plan.Load(ctx, part)...)
	}
	return results
}

func (st *policyState) fail(batch []*flight, err error) {
	if len(batch) > 0 {
		st.complete(batch, slices.Repeat([]loader.Result{{Err: err}}, len(batch)))
	}
}

// complete stores what may be stored, and answers the readers.
func (st *policyState) complete(batch []*flight, results []loader.Result) {
	k := st.k
	fills := make([]cache.Fill, 0, len(batch))
	filled := make([]*flight, 0, len(batch))
	var unused []cache.Lease
	var loaded, stored int64
	for i, f := range batch {
		r := &results[i]
		if r.Err == nil {
			r.Value.TTL = st.lifetime(r)
			loaded++
		}
		switch lease := f.lease; {
		case r.Value.TTL > 0 && f.storable && !r.NonCanonicalKey:
			if r.Alone {
				lease.Key.Group = 0
			}
			fills, filled = append(fills, cache.Fill{Lease: lease, Value: r.Value}), append(filled, f)
		case lease.Token != 0:
			unused = append(unused, lease)
		}
	}
	if len(fills) > 0 {
		outcomes, err := k.store.Fill(k.ctx, fills)
		if err != nil {
			k.cfg.Logger.Debug("loaded values were not stored", "error", err)
		}
		st.noteDisplaced(fills)
		for i, ok := range outcomes {
			if fill := &fills[i]; ok {
				stored++
				filled[i].InKey, filled[i].Grouped = !fill.Displaced && (fill.Value.Type == cache.String || len(fill.Value.Fields) > 0), fill.Lease.Key.Group != 0
			}
		}
	}
	k.release(unused)
	st.broadcastOvertaken(batch)
	st.counts.loads.Add(loaded)
	st.counts.unstored.Add(loaded - stored)

	fs, now := &k.flights, k.clock(time.Now())
	fs.mu.Lock()
	if len(fs.completed) == 0 {
		fs.completedAt = now
	}
	fs.completed = append(fs.completed, batch...)
	fs.forgetCompletedLocked(now)
	fs.mu.Unlock()
	for i, f := range batch {
		if err := results[i].Err; err != nil {
			f.Finish(cache.Value{}, st.failure(err))
		} else {
			f.Finish(results[i].Value, nil)
		}
	}
}

// lifetime is how long the store keeps a result, or 0.
func (st *policyState) lifetime(r *loader.Result) time.Duration {
	ttl := st.policy.TTL
	if !r.Found {
		if ttl = st.policy.NullTTL; ttl == 0 {
			return 0
		}
	}
	return st.policy.Jittered(ttl) + st.hooks.StaleWindow
}

// fetch loads keys for the keeper's own use, within the same limits as reads.
func (st *policyState) fetch(ctx context.Context, keys []cache.Key) ([]*flight, error) {
	k, fetched := st.k, make([]*flight, len(keys))
	k.flights.mu.Lock()
	for i, key := range keys {
		fetched[i] = k.enqueueLocked(st, cache.Lease{Key: key}, time.Now())
	}
	k.startWorkerLocked()
	k.flights.mu.Unlock()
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
