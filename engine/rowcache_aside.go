package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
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

func (c *session) tagsWrites(call *store.Call) bool {
	return c.tx.Nested || call.Queued == nil && hasWrittenKeys(call)
}

// beforeWrites pushes a lifetime for each dependency, which afterWrites pops.
func (c *session) beforeWrites(call *store.Call) (mayRun bool) {
	before := c.engine.lifetimes
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		before = append(before, c.dropIfStale(dep))
		if dep.Amends && !before[len(before)-1].existed {
			c.refuse(call, dep.Hooks.Unfilled)
			return false
		}
	}
	c.engine.lifetimes = before
	return true
}

func (c *session) afterWrites(call *store.Call) {
	const keptLifetimes = 1024
	e := c.engine
	outer := len(e.lifetimes) - len(call.Dependencies)
	for i, before := range e.lifetimes[outer:] {
		dep := &call.Dependencies[i]
		if dep.Use != cache.Write {
			continue
		}
		db := e.ks.DBs[dep.DB]
		tagWritten(db, dep, before)
		if c.tx.Nested && e.ks.Eviction.TookCopy && !before.existed {
			db.Drop(dep.Key) // this may be the rest of a value whose beginning was evicted
		}
	}
	e.lifetimes = e.lifetimes[:outer]
	if outer == 0 && cap(e.lifetimes) > keptLifetimes {
		e.lifetimes = nil
	}
}

// dropIfStale removes what the call may not see, and returns the lifetime of what is left.
func (c *session) dropIfStale(dep *cache.KeyDependency) lifetime {
	if dep.Hooks.Written == nil {
		return lifetime{}
	}
	db := c.engine.ks.DBs[dep.DB]
	if e := db.Find(dep.Key); e.Exists() {
		ttlCapped := keyspace.IsTTLCapped(e.Tag())
		if c.engine.ks.IsCopyFor(e, dep.Policy) && (ttlCapped || !dep.BypassCache) {
			return lifetime{e.ExpireAt(), ttlCapped, true}
		}
		db.Drop(dep.Key)
	}
	if dep.Use == cache.Read {
		dep.Hooks.Misses.Add(1)
	}
	return lifetime{}
}

func tagWritten(db *keyspace.DB, dep *cache.KeyDependency, before lifetime) {
	e := db.Edit(dep.Key)
	if !e.Exists() {
		return
	}
	now, expireAt := db.Keyspace.Now, e.ExpireAt()
	options := dep.Hooks.Written(dep.Key, timeLeft(db.Keyspace, e), expireAt != before.expireAt)
	if options.TTL != timeLeft(db.Keyspace, e) {
		expireAt = expireAtOf(db.Keyspace, cache.Value{TTL: options.TTL})
	}
	if dep.Renews {
		expireAt = min(expireAt, before.expireAt)
	}
	tag := db.Keyspace.NewTag(dep.Policy, options.Group)
	limit := func(latest int64) {
		if tag |= keyspace.TTLCappedTag; expireAt == 0 || expireAt > latest {
			expireAt = latest
		}
	}
	if options.Provisional > 0 {
		limit(now + options.Provisional.Milliseconds() - 1) // an entry lives through its expiry time's millisecond
	}
	if before.ttlCapped {
		limit(before.expireAt)
	}
	db.Keys.SetLifetime(e, expireAt, tag)
}

// timeLeft is 0 only for an entry without an expiry time.
func timeLeft(ks *keyspace.Keyspace, entry hashtable.Entry) time.Duration {
	const longestMillis = 200 * 365 * 24 * 3600 * 1000 // fits a Duration
	if entry.ExpireAt() == 0 {
		return 0
	}
	return time.Duration(min(max(entry.ExpireAt()-ks.Now, 1), longestMillis)) * time.Millisecond
}
