package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Under a cache-aside policy the application writes the copies, with ordinary commands. So that
// no handler has to know, a stale value is dropped before the command, and each key is tagged after it.

func hasWrittenKeys(call *store.Call) bool {
	for i := range call.Dependencies {
		if call.Dependencies[i].Hooks.Written != nil {
			return true
		}
	}
	return false
}

// lifetime is the part of an entry that a write may replace and its policy must remember.
type lifetime struct {
	expireAt  int64
	ttlCapped bool
	existed   bool
}

func (c *session) runOnWrittenKeys(call *store.Call) {
	var scratch [8]lifetime
	before := scratch[:0]
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		if before = append(before, c.dropIfStale(dep)); dep.Amends && !before[i].existed {
			c.refuse(call, dep.Hooks.Unfilled)
			return
		}
	}
	c.run(call)
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		if dep.Use != cache.Write {
			continue
		}
		db := c.engine.dbs[dep.DB]
		if db.tagWritten(dep, before[i]); c.nested && c.engine.eviction.tookCopy && !before[i].existed {
			db.drop(dep.Key) // this may be the rest of a value whose beginning was evicted
		}
	}
}

// dropIfStale removes what the call may not see, and returns the lifetime of what is left.
func (c *session) dropIfStale(dep *cache.KeyDependency) lifetime {
	if dep.Hooks.Written == nil {
		return lifetime{}
	}
	db := c.engine.dbs[dep.DB]
	if e := db.find(dep.Key); e.Exists() {
		ttlCapped := isTTLCapped(e.Tag())
		if c.engine.isCopyFor(e, dep.Policy) && (ttlCapped || !dep.BypassCache) {
			return lifetime{e.ExpireAt(), ttlCapped, true}
		}
		db.drop(dep.Key)
	}
	if dep.Use == cache.Read {
		dep.Hooks.Misses.Add(1)
	}
	return lifetime{}
}

func (db *database) tagWritten(dep *cache.KeyDependency, before lifetime) {
	e := db.edit(dep.Key)
	if !e.Exists() {
		return
	}
	now, expireAt := db.engine.now, e.ExpireAt()
	options := dep.Hooks.Written(dep.Key, db.engine.timeLeft(e), expireAt != before.expireAt)
	if options.TTL != db.engine.timeLeft(e) {
		expireAt = db.engine.expireAtOf(cache.Value{TTL: options.TTL})
	}
	if dep.Renews {
		expireAt = min(expireAt, before.expireAt)
	}
	tag := db.engine.newTag(dep.Policy, options.Group)
	limit := func(latest int64) {
		if tag |= ttlCappedTag; expireAt == 0 || expireAt > latest {
			expireAt = latest
		}
	}
	if options.Provisional > 0 {
		limit(now + options.Provisional.Milliseconds() - 1) // an entry lives through its expiry time's millisecond
	}
	if before.ttlCapped {
		limit(before.expireAt)
	}
	db.keys.SetLifetime(e, expireAt, tag)
}

// timeLeft is 0 only for an entry without an expiry time.
func (e *Engine) timeLeft(entry hashtable.Entry) time.Duration {
	const longestMillis = 200 * 365 * 24 * 3600 * 1000 // fits a Duration
	if entry.ExpireAt() == 0 {
		return 0
	}
	return time.Duration(min(max(entry.ExpireAt()-e.now, 1), longestMillis)) * time.Millisecond
}
