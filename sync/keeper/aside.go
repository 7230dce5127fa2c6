package keeper

import (
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
)

// written sets the terms of an application's write to a cache-aside key.
//
// The application may be storing a row that it read before a change:
//
//	application   reads the row                        writes the key
//	MySQL                         commits
//	keeper                                 drops the key
//
// No later event would remove that value. So within the fill window of its row's
// change it is provisional, and lives at most max_lag. The store asks under its
// lock, so a change is either marked already or will drop the value.
func (st *state) written(name []byte, ttl time.Duration, renewed bool) cache.WriteOptions {
	terms := cache.WriteOptions{TTL: ttl}
	if limit := st.policy.TTL; limit > 0 && (ttl == 0 || ttl > limit) {
		terms.TTL, renewed = limit, true
	}
	if renewed && terms.TTL > 0 {
		terms.TTL = st.policy.Jittered(terms.TTL)
	}
	var provisional bool
	if terms.Group, provisional = st.judgeWrite(name); provisional {
		terms.Provisional = st.k.cfg.MaxLag
	}
	st.wrote(name)
	return terms
}

// remoteRules is written, for a store that must know the terms beforehand.
func (st *state) remoteRules() cache.RemoteHooks {
	const unit = 1000 * time.Hour
	return cache.RemoteHooks{
		Limit: st.policy.TTL,
		Group: func(name []byte) uint64 {
			if plan := st.plan.Load(); plan.Grouped {
				return plan.KeyIdentity(name)
			}
			return 0
		},
		Foresee: func(name []byte) (share float64, provisional bool) {
			_, provisional = st.judgeWrite(name)
			return float64(st.policy.Jittered(unit)) / float64(unit), provisional
		},
		Wrote: st.wrote,
	}
}

func (st *state) judgeWrite(name []byte) (group uint64, provisional bool) {
	var identity uint64
	if plan := st.planInForce(); plan != nil {
		if identity = plan.KeyIdentity(name); plan.Grouped {
			group = identity
		}
	}
	provisional = identity == 0 || !st.followed.Load() || st.need(name, cache.Write, time.Now()).BypassCache ||
		st.lastChange(identity) > binlog.Seq(st.k.changes.settled.Load())
	if provisional {
		st.counts.provisional.Add(1)
	}
	return group, provisional
}

func (st *state) wrote(name []byte) {
	if st.policy.Config.Coalesce > 0 {
		st.rebuilds.end(string(name), nil, cache.ErrRetry)
	}
}

// maxRebuilds bounds the missing keys for which readers wait. Past it, a miss is just a miss.
const maxRebuilds = 1 << 16

// rebuilds lets one client rebuild a missing cache-aside key while others wait for its write.
type rebuilds struct {
	mu     sync.Mutex
	byName map[string]*rebuild
}

type rebuild struct {
	client int64
	load   cache.Load
	timer  *time.Timer
}

// missed answers a read with nil.
var missed = finished(cache.Value{}, nil)

func finished(value cache.Value, err error) *cache.Load {
	load := &cache.Load{}
	load.Finish(value, err)
	return load
}

// join returns what a client's read of a missing key waits for.
func (rs *rebuilds) join(name []byte, client int64, patience time.Duration) *cache.Load {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch r := rs.byName[string(name)]; {
	case r != nil && r.client != client:
		return &r.load
	case r == nil && len(rs.byName) < maxRebuilds:
		if rs.byName == nil {
			rs.byName = map[string]*rebuild{}
		}
		key, r := string(name), &rebuild{client: client}
		r.timer = time.AfterFunc(patience, func() { rs.end(key, r, nil) })
		rs.byName[key] = r
	}
	return missed
}

// end releases the readers of a key, unless only is set and is no longer its rebuild.
func (rs *rebuilds) end(name string, only *rebuild, outcome error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byName[name]; r != nil && (only == nil || r == only) {
		delete(rs.byName, name)
		r.timer.Stop()
		r.load.Finish(cache.Value{}, outcome)
	}
}
