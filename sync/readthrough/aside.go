package readthrough

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// written returns the options for an application's write to a cache-aside key.
//
// The application may be storing a row that it read before a change:
//
//	application   reads the row                        writes the key
//	MySQL                         commits
//	invalidator                            drops the key
//
// No later event would remove that value. So within the fill window of its row's
// change its TTL is capped at max_lag. The store asks under its
// lock, so a change is either marked already or will drop the value.
func (st *policyState) written(name []byte, ttl time.Duration, renewed bool) cache.WriteOptions {
	opts := cache.WriteOptions{TTL: ttl}
	if limit := st.policy.TTL; limit > 0 && (ttl == 0 || ttl > limit) {
		opts.TTL, renewed = limit, true
	}
	if renewed && opts.TTL > 0 {
		opts.TTL = st.policy.Jittered(opts.TTL)
	}
	groups, ttlCapped := st.classifyWrite(name)
	opts.Groups = groups
	if ttlCapped {
		opts.TTLCap = st.c.inv.MaxLag
	}
	st.wrote(name)
	return opts
}

// remoteHooks is written, for a store that must know the options beforehand.
func (st *policyState) remoteHooks() cache.RemoteHooks {
	const unit = 1000 * time.Hour
	return cache.RemoteHooks{
		Limit: st.policy.TTL,
		Foresee: func(name []byte) (share float64, ttlCapped bool) {
			_, ttlCapped = st.classifyWrite(name)
			return float64(st.policy.Jittered(unit)) / float64(unit), ttlCapped
		},
		Wrote: st.wrote,
	}
}

func (st *policyState) classifyWrite(name []byte) (groups cache.Groups, ttlCapped bool) {
	plan := st.followed.PlanInForce()
	scope := plan.ScopeOf(name)
	ttlCapped = scope.Row == 0 || !st.followed.Guards(plan) || st.dependency(name, cache.Write, time.Now()).BypassCache ||
		st.followed.InFillWindow(scope)
	if ttlCapped {
		st.counts.ttlCapped.Add(1)
	}
	return scope.Groups, ttlCapped
}

func (st *policyState) wrote(name []byte) {
	if st.policy.Config.Coalesce > 0 {
		st.misses.Written(name)
	}
}

// missed answers a read with nil.
var missed = finished(cache.Value{}, nil)

func finished(value cache.Value, err error) *cache.Load {
	load := &cache.Load{}
	load.Finish(value, err)
	return load
}
