package keeper

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/keeper/limit"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A flight is the load of one key, which concurrent misses share (single flight).
type flight struct {
	cache.Load
	lease  cache.Lease // with no token, the answer is neither shared nor stored
	queued int64
	alone  bool // it shares its query with no other key

	// These are set under flights.mu as the query leaves.
	sent     int64 // 0 until then
	storable bool
	rowHash  uint64
	visible  source.Seq
}

// flights holds the loads that are queued or under way.
type flights struct {
	mu      sync.Mutex
	byToken map[uint64]*flight
	// leasing counts the readers between taking a lease and looking for its flight.
	// For their sake a flight stays in byToken for a moment after it has completed.
	leasing     int
	completed   []*flight
	completedAt int64

	turns      []*policyState // the policies with queued flights, served in turn
	queued     int
	running    int
	idle       int          // workers that are yet to take a batch
	wakeWorker syncx.Signal // unbuffered, so that only a waiting worker takes it
	rate       limit.Rate
}

// Load implements store.ReadThrough.
func (k *Keeper) Load(deps []*cache.KeyDependency) {
	now := time.Now()
	asked, keys := make([]*cache.KeyDependency, 0, len(deps)), make([]cache.Key, 0, len(deps))
	for _, dep := range deps {
		st := ownerOf(dep)
		if dep.Client != internalClient && st.policy.Loads() {
			st.hooks.Misses.Add(1)
		}
		if dep.Load = st.answerAtOnce(dep, now); dep.Load != nil {
			continue
		}
		key := st.leaseKey(string(dep.Key))
		if key.Margin = st.hooks.StaleWindow; dep.BypassCache {
			key.Margin = math.MaxInt64
		}
		asked, keys = append(asked, dep), append(keys, key)
	}
	if len(keys) == 0 {
		return
	}
	fs := &k.flights
	fs.mu.Lock()
	fs.leasing++
	fs.mu.Unlock()
	leases, err := k.store.Lease(k.ctx, keys)

	var unused []cache.Lease
	fs.mu.Lock()
	for i, dep := range asked {
		st := ownerOf(dep)
		switch {
		case err != nil:
			dep.Load = finished(cache.Value{}, st.failure(err))
		case leases[i].RemoteLoad != nil:
			if dep.Load = leases[i].RemoteLoad; dep.Client != internalClient {
				st.hooks.Misses.Add(-1) // the read will be counted when it looks again
			}
		case leases[i].Token == 0:
			dep.Load = retry
		default:
			f := fs.byToken[leases[i].Token]
			if f == nil || !st.mayShare(f, now) {
				first := f == nil
				if f = k.enqueueLocked(st, leases[i], now); first && f.Done() {
					unused = append(unused, leases[i])
				}
			}
			dep.Load = &f.Load
		}
	}
	fs.leasing--
	fs.forgetCompletedLocked(k.clock(now))
	k.startWorkerLocked()
	fs.mu.Unlock()
	k.release(unused)
}

// internalClient is the Client of a dependency that comes from warming or refresh, and not from a read.
const internalClient = -1

var retry = finished(cache.Value{}, cache.ErrRetry)

func ownerOf(dep *cache.KeyDependency) *policyState { return dep.Hooks.Owner.(*policyState) }

// answerAtOnce returns the answer to a miss that needs no query, or nil.
func (st *policyState) answerAtOnce(dep *cache.KeyDependency, now time.Time) *cache.Load {
	switch {
	case dep.ExceedsColumnWidth:
		return finished(cache.Value{}, resp.Errorf("TRYAGAIN the key has a row if a column of the policy %q has been widened, which is not known yet", st.policy.Name()))
	case !st.policy.Loads() && dep.Client == 0:
		return missed
	case !st.policy.Loads():
		return cmp.Or(st.misses.Join(dep.Key, dep.Client, st.policy.Config.Coalesce), missed)
	case st.rulesOut(dep.Key, now):
		st.counts.filtered.Add(1)
		return finished(loader.Absent(st.policy), nil)
	}
	if m := st.misfit.Load(); m != nil && st.isKnownMisfit() {
		st.counts.failures.Add(1)
		return finished(cache.Value{}, st.failure(m.err))
	}
	if err := st.breaker.Refusal(now); err != nil {
		st.counts.shed.Add(1)
		return finished(cache.Value{}, st.failure(err))
	}
	return nil
}

func (st *policyState) leaseKey(name string) cache.Key {
	key := st.key(name)
	if plan := st.plan.Load(); plan.Grouped {
		key.Group = plan.KeyRowHash(unsafex.Bytes(name))
	}
	return key
}

// mayShare reports whether a reader that holds a flight's lease may take its answer.
func (st *policyState) mayShare(f *flight, now time.Time) bool {
	k := st.k
	switch {
	case f.sent == 0:
		return true
	case f.sent <= k.deletion(unsafex.Bytes(f.lease.Key.Name)).Load():
		return false
	case st.isOvertaken(f) && st.lastChange(f.rowHash) <= k.feed.Visible():
		return false // the reader may already count on that change, as a WATCH does
	case f.storable && st.isFresh(now):
		return true // the lease is live, so the answer is as good as a stored copy
	}
	return f.sent > k.syncedAt.Load() && k.clock(now)-f.sent < int64(k.cfg.MaxLag)
}

var errQueueFull = errors.New("too many keys are waiting for the database; see mysql.max_queued_keys")

// enqueueLocked queues a new flight, or returns one that has already failed.
func (k *Keeper) enqueueLocked(st *policyState, lease cache.Lease, now time.Time) *flight {
	fs, f := &k.flights, &flight{lease: lease, queued: k.clock(now)}
	if err := k.ctx.Err(); err != nil || fs.queued >= k.cfg.Limits.MaxQueuedKeys {
		if err == nil {
			err = errQueueFull
		}
		st.counts.shed.Add(1)
		f.Finish(cache.Value{}, st.failure(err))
		return f
	}
	st.pushLocked(f)
	if lease.Token != 0 {
		fs.byToken[lease.Token] = f
	}
	return f
}

func (st *policyState) pushLocked(f *flight) {
	fs := &st.k.flights
	if len(st.queue) == 0 {
		fs.turns = append(fs.turns, st)
	}
	st.queue = append(st.queue, f)
	fs.queued++
}

func (fs *flights) forgetCompletedLocked(now int64) {
	const timeout = int64(100 * time.Millisecond)
	if len(fs.completed) == 0 || fs.leasing > 0 && now-fs.completedAt < timeout {
		return
	}
	for _, f := range fs.completed {
		if fs.byToken[f.lease.Token] == f {
			delete(fs.byToken, f.lease.Token)
		}
	}
	fs.completed = slices.Delete(fs.completed, 0, len(fs.completed))
}

func (k *Keeper) release(leases []cache.Lease) {
	if len(leases) == 0 {
		return
	}
	if err := k.store.Release(k.ctx, leases); err != nil {
		k.cfg.Logger.Debug("leases were not released", "error", err)
	}
}

// failure is the reply to a read whose key could not be loaded.
func (st *policyState) failure(err error) error {
	if errors.Is(err, memory.ErrFull) {
		return err
	}
	return resp.Errorf("ERR cannot load the key of the policy %q: %s", st.policy.Name(), oneLine(err.Error()))
}
