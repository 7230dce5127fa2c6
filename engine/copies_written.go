package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Under a cache-aside policy the application writes the copies, with ordinary commands. So that
// no handler has to know, each key is vetted before the command and tagged after it.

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
	deadline    int64
	provisional bool
	existed     bool
}

func (c *session) runOnWrittenKeys(call *store.Call) {
	var scratch [8]lifetime
	before := scratch[:0]
	for i := range call.Dependencies {
		need := &call.Dependencies[i]
		if before = append(before, c.vet(need)); need.Amends && !before[i].existed {
			c.refuse(call, need.Hooks.Unfilled)
			return
		}
	}
	c.run(call)
	for i := range call.Dependencies {
		need := &call.Dependencies[i]
		if need.Use != cache.Write {
			continue
		}
		db := c.engine.dbs[need.DB]
		if db.tagWritten(need, before[i]); c.nested && c.engine.eviction.tookCopy && !before[i].existed {
			db.drop(need.Key) // this may be the rest of a value whose beginning was evicted
		}
	}
}

// vet removes what the call may not see, and returns the lifetime of what is left.
func (c *session) vet(need *cache.KeyDependency) lifetime {
	if need.Hooks.Written == nil {
		return lifetime{}
	}
	db := c.engine.dbs[need.DB]
	if e := db.find(need.Key); e.Exists() {
		provisional := isProvisional(e.Tag())
		if c.engine.isCopyFor(e, need.Policy) && (provisional || !need.BypassCache) {
			return lifetime{e.Deadline(), provisional, true}
		}
		db.drop(need.Key)
	}
	if need.Use == cache.Read {
		need.Hooks.Misses.Add(1)
	}
	return lifetime{}
}

func (db *database) tagWritten(need *cache.KeyDependency, before lifetime) {
	e := db.edit(need.Key)
	if !e.Exists() {
		return
	}
	now, deadline := db.engine.now, e.Deadline()
	terms := need.Hooks.Written(need.Key, db.engine.timeLeft(e), deadline != before.deadline)
	if terms.TTL != db.engine.timeLeft(e) {
		deadline = db.engine.deadlineOf(cache.Value{TTL: terms.TTL})
	}
	if need.Renews {
		deadline = min(deadline, before.deadline)
	}
	tag := db.engine.newTag(need.Policy, terms.Group)
	limit := func(latest int64) {
		if tag |= provisionalTag; deadline == 0 || deadline > latest {
			deadline = latest
		}
	}
	if terms.Provisional > 0 {
		limit(now + terms.Provisional.Milliseconds() - 1) // an entry lives through its deadline's millisecond
	}
	if before.provisional {
		limit(before.deadline)
	}
	db.keys.SetLifetime(e, deadline, tag)
}

// timeLeft is 0 only for an entry without a deadline.
func (e *Engine) timeLeft(entry packed.Entry) time.Duration {
	const longestMillis = 200 * 365 * 24 * 3600 * 1000 // fits a Duration
	if entry.Deadline() == 0 {
		return 0
	}
	return time.Duration(min(max(entry.Deadline()-e.now, 1), longestMillis)) * time.Millisecond
}
