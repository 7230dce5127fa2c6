package readthrough

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/invalidate/windows"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A flight is the load of one key, which concurrent misses share (single flight).
type flight struct {
	cache.Load
	lease  cache.Lease // with no token, the answer is neither shared nor stored
	queued time.Time
	alone  bool // it shares its query with no other key

	// These are set under the scheduler's mu as the query leaves.
	sent     int64 // 0 until then
	storable bool
	plan     *invalidate.Plan
	scope    invalidate.Scope
	visible  source.Seq
	copy     *windows.Copy

	span *source.Span // of an answer that is offered to the store
}

// scopeUnder sets the flight's plan and scope, and parses its key only if the plan is new. It needs the scheduler's mu.
func (f *flight) scopeUnder(plan *invalidate.Plan) invalidate.Scope {
	if f.plan != plan {
		f.plan, f.scope = plan, plan.ScopeOf(unsafex.Bytes(f.lease.Key.Name))
	}
	return f.scope
}

// leaseBatch bounds the working memory of taking leases.
const leaseBatch = 256

// Load implements store.ReadThrough.
func (c *Coordinator) Load(deps []*cache.KeyDependency) {
	parted := len(deps) > leaseBatch
	for ; len(deps) > leaseBatch; deps = deps[leaseBatch:] {
		c.enqueue(deps[:leaseBatch], false)
	}
	if !c.enqueue(deps, true) && parted {
		s := &c.scheduler
		s.mu.Lock()
		defer s.mu.Unlock()
		s.startWorkerLocked()
	}
}

// enqueue gives each dependency its answer or a flight, and reports whether that took leases. Only
// a call's last part starts a worker, so that all its keys can share their queries.
func (c *Coordinator) enqueue(deps []*cache.KeyDependency, last bool) (leased bool) {
	now := time.Now()
	asked, keys := make([]*cache.KeyDependency, 0, len(deps)), make([]cache.Key, 0, len(deps))
	for _, dep := range deps {
		st := ownerOf(dep)
		if dep.Client != internalClient && st.policy.Loads() {
			st.hooks.Misses.Add(1)
		}
		dep.Load = st.answerAtOnce(dep, now)
		if dep.Load != nil {
			continue
		}
		key := st.leaseKey(string(dep.Key))
		key.Margin, key.Reservation = st.hooks.StaleWindow, dep.Reservation
		if dep.BypassCache {
			key.Margin = math.MaxInt64
		}
		asked, keys = append(asked, dep), append(keys, key)
	}
	if len(keys) == 0 {
		return false
	}
	s := &c.scheduler
	s.mu.Lock()
	s.leasing++
	s.mu.Unlock()
	leases, err := c.store.Lease(c.ctx, keys)

	var unused []cache.Lease
	s.mu.Lock()
	for i, dep := range asked {
		st := ownerOf(dep)
		switch {
		case err != nil:
			dep.Load = finished(cache.Value{}, st.failure(err))
		case leases[i].RemoteLoad != nil:
			dep.Load = leases[i].RemoteLoad
			if dep.Client != internalClient {
				st.hooks.Misses.Add(-1) // the read will be counted when it looks again
			}
		case leases[i].Token == 0:
			dep.Load = retry
		default:
			f := s.byToken[leases[i].Token]
			if f == nil || !st.mayShare(f, now) {
				first := f == nil
				f = s.enqueueLocked(st, leases[i], now)
				if first && f.Done() {
					unused = append(unused, leases[i])
				}
			}
			if f.sent != 0 {
				// The query may have missed a change that is visible by now, but whose lookup has yet to find this key.
				dep.AsOf = min(dep.AsOf, uint64(f.visible))
			}
			dep.Load = &f.Load
		}
	}
	s.leasing--
	s.forgetCompletedLocked(now)
	if last {
		s.startWorkerLocked()
	}
	s.mu.Unlock()
	c.release(unused)
	return true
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
		return finished(source.Absent(st.policy), nil)
	}
	if err := st.followed.KnownMisfit(); err != nil {
		st.counts.failures.Add(1)
		return finished(cache.Value{}, st.failure(err))
	}
	if err := st.breaker.Refusal(now); err != nil {
		st.counts.shed.Add(1)
		return finished(cache.Value{}, st.failure(err))
	}
	return nil
}

func (st *policyState) leaseKey(name string) cache.Key {
	key := st.followed.Key(name)
	key.Groups = st.groups(unsafex.Bytes(name))
	return key
}

func (st *policyState) groups(name []byte) cache.Groups { return st.followed.Plan().GroupsOf(name) }

// mayShare reports whether a reader that holds a flight's lease may take its answer.
func (st *policyState) mayShare(f *flight, now time.Time) bool {
	c := st.c
	switch {
	case f.sent == 0:
		return true
	case f.sent <= c.deletion(unsafex.Bytes(f.lease.Key.Name)).Load():
		return false
	case st.isOvertaken(f) && st.followed.LastChange(f.scope) <= st.followed.Visible():
		return false // the reader may already count on that change, as a WATCH does
	case f.storable && st.followed.IsFresh(now):
		return true // the lease is live, so the answer is as good as a cached row
	}
	return f.sent > c.syncedAt.Load() && c.clock(now)-f.sent < int64(c.inv.MaxLag)
}

func (c *Coordinator) release(leases []cache.Lease) {
	if len(leases) == 0 {
		return
	}
	if err := c.store.Release(c.ctx, leases); err != nil {
		c.inv.Logger.Debug("leases were not released", "error", err)
	}
}

// failure is the reply to a read whose key could not be loaded.
func (st *policyState) failure(err error) error {
	if errors.Is(err, memory.ErrFull) {
		return err
	}
	return resp.Errorf("ERR cannot load the key of the policy %q: %s", st.policy.Name(), oneLine(err.Error()))
}
