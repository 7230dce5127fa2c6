package rowcache

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// asideWrites serves cache-aside policies, under which the application writes the copies with ordinary
// commands. A stale value is dropped before the command, and each key is tagged after it.
type asideWrites struct {
	ks *keyspace.Keyspace
	// lifetimes is a stack with an element for each dependency of the calls under way.
	lifetimes []lifetime
}

// lifetime is the part of an entry that a write may replace and its policy must remember.
type lifetime struct {
	expireAt  int64
	ttlCapped bool
	existed   bool
}

// needsTagging is false for an EXEC, whose commands are each tagged in turn.
func needsTagging(tx *keyspace.Tx, call *store.Call) bool {
	return cache.HasCacheAside(call.Dependencies) && (tx.Nested || call.Queued == nil)
}

// before pushes a lifetime for each dependency, unless it refuses the call.
func (a *asideWrites) before(deps []cache.KeyDependency) error {
	stack := a.lifetimes
	for i := range deps {
		stack = append(stack, a.dropIfStale(&deps[i]))
		if deps[i].Amends && !stack[len(stack)-1].existed {
			return deps[i].Hooks.Unfilled
		}
	}
	a.lifetimes = stack
	return nil
}

// after pops them, and tags the keys that were written.
func (a *asideWrites) after(deps []cache.KeyDependency, nested bool) {
	const keptLifetimes = 1024
	outer := len(a.lifetimes) - len(deps)
	for i, before := range a.lifetimes[outer:] {
		dep := &deps[i]
		if dep.Use != cache.Write {
			continue
		}
		a.tag(dep, before)
		if nested && a.ks.Eviction.TookCopy && !before.existed {
			a.ks.DBs[dep.DB].Drop(dep.Key) // this may be the rest of a value whose beginning was evicted
		}
	}
	a.lifetimes = a.lifetimes[:outer]
	if outer == 0 && cap(a.lifetimes) > keptLifetimes {
		a.lifetimes = nil
	}
}

// dropIfStale removes what the call may not see, and returns the lifetime of what is left.
func (a *asideWrites) dropIfStale(dep *cache.KeyDependency) lifetime {
	if !dep.IsCacheAside() {
		return lifetime{}
	}
	db := a.ks.DBs[dep.DB]
	if e := db.Find(dep.Key); e.Exists() {
		ttlCapped := keyspace.IsTTLCapped(e.Tag())
		if a.ks.IsCopyFor(e, dep.Policy) && (ttlCapped || !dep.BypassCache) {
			return lifetime{e.ExpireAt(), ttlCapped, true}
		}
		db.Drop(dep.Key)
	}
	if dep.Use == cache.Read {
		dep.Hooks.Misses.Add(1)
	}
	return lifetime{}
}

func (a *asideWrites) tag(dep *cache.KeyDependency, before lifetime) {
	db := a.ks.DBs[dep.DB]
	e := db.Edit(dep.Key)
	if !e.Exists() {
		return
	}
	expireAt, ttl := e.ExpireAt(), timeLeft(a.ks, e)
	options := dep.Hooks.Written(dep.Key, ttl, expireAt != before.expireAt)
	if options.TTL != ttl {
		expireAt = expireAfter(a.ks, options.TTL)
	}
	if dep.Renews {
		expireAt = min(expireAt, before.expireAt)
	}
	tag, tagTail := a.ks.NewTag(dep.Policy, options.Groups)
	limit := func(latest int64) {
		tag |= keyspace.TTLCappedTag
		if expireAt == 0 || expireAt > latest {
			expireAt = latest
		}
	}
	if options.TTLCap > 0 {
		limit(a.ks.Now + options.TTLCap.Milliseconds() - 1) // an entry lives through its expiry time's millisecond
	}
	if before.ttlCapped {
		limit(before.expireAt)
	}
	db.Keys.SetLifetime(e, expireAt, tag, tagTail)
}
