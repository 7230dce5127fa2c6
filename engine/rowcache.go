package engine

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A lease is live while it is in its database's map and its generation is current.
type lease struct{ token, tag uint64 }

// Lease implements cache.RowCache.
func (e *Engine) Lease(_ context.Context, keys []cache.Key) ([]cache.Lease, error) {
	leases := make([]cache.Lease, len(keys))
	e.inSlices(len(keys), func(i int) {
		key, db := keys[i], e.dbs[keys[i].DB]
		leases[i].Key = key
		if entry, _ := db.findCopy(unsafex.Bytes(key.Name), key.Policy); entry.Exists() && !e.endsWithin(entry, key.Margin) {
			return
		}
		held, live := db.liveLease(key.Name)
		if !live || e.generations.policyOf(held.tag) != key.Policy {
			e.lastLease++
			held = lease{e.lastLease, e.newTag(key.Policy, key.Group)}
			db.leases[key.Name] = held
		}
		leases[i].Token = held.token
	})
	return leases, nil
}

// Fill implements cache.RowCache.
func (e *Engine) Fill(_ context.Context, fills []cache.Fill) ([]bool, error) {
	stored := make([]bool, len(fills))
	e.inSlices(len(fills), func(i int) {
		if key := fills[i].Lease.Key; e.endLease(fills[i].Lease) && e.roomForCopy(&fills[i]) {
			db, name, value := e.dbs[key.DB], unsafex.Bytes(key.Name), fills[i].Value
			shape := hashtable.Shape{ExpireAt: e.expireAtOf(value), Tag: e.newTag(key.Policy, key.Group)}
			if fills[i].Displaced = !key.Overwrites && db.holdsForeign(name); fills[i].Displaced {
				db.storeDisplaced(name, value, shape)
			} else {
				db.storeCopy(name, value, shape)
			}
			stored[i] = true
		}
	})
	return stored, nil
}

// Release implements cache.RowCache.
func (e *Engine) Release(_ context.Context, leases []cache.Lease) error {
	e.inSlices(len(leases), func(i int) { e.endLease(leases[i]) })
	return nil
}

// Drop implements cache.RowCache.
func (e *Engine) Drop(_ context.Context, keys []cache.Key) error {
	e.inSlices(len(keys), func(i int) { e.dbs[keys[i].DB].dropChanged(unsafex.Bytes(keys[i].Name), keys[i].Policy) })
	return nil
}

// DropPolicy implements cache.RowCache.
func (e *Engine) DropPolicy(_ context.Context, policy cache.PolicyID) error {
	e.lock()
	defer e.unlock()
	e.versions.BumpAll() // a new policy has no copies, but L1 may hold what its keys were before
	e.generations.invalidate(policy)
	e.invalidateAll() // the copies die unseen
	return nil
}

// FlushTracking tells every tracking client to forget all that it has read.
func (e *Engine) FlushTracking() {
	e.lock()
	defer e.unlock()
	e.invalidateAll()
}

// DropGroups implements cache.RowCache.
func (e *Engine) DropGroups(_ context.Context, groups []uint64) error {
	e.inSlices(len(groups), func(i int) { e.generations.invalidateGroup(groups[i]) })
	return nil
}

// Publish implements cache.RowCache.
func (e *Engine) Publish(_ context.Context, channel string, messages []string) error {
	e.inSlices(len(messages), func(i int) { e.broker.Publish(pubsub.Channel, unsafex.Bytes(channel), unsafex.Bytes(messages[i])) })
	return nil
}

// inSlices calls step for 0 to n-1 under the lock, letting clients in between runs of them.
func (e *Engine) inSlices(n int, step func(i int)) {
	for start := 0; start < n; start += entriesPerStep {
		func() {
			e.lock()
			defer e.unlock()
			for i := start; i < min(n, start+entriesPerStep); i++ {
				step(i)
			}
			e.serveWaiters()
		}()
	}
}

func (db *database) liveLease(key string) (held lease, live bool) {
	held, live = db.leases[key]
	return held, live && db.engine.generations.isCurrent(held.tag)
}

func (e *Engine) endLease(l cache.Lease) (wasLive bool) {
	db := e.dbs[l.Key.DB]
	held, live := db.liveLease(l.Key.Name)
	if held.token != l.Token {
		return false
	}
	delete(db.leases, l.Key.Name)
	return live
}

// findCopy returns the value, negative entry or displaced copy that a key has for the policy, or the zero Entry.
func (db *database) findCopy(key []byte, policy cache.PolicyID) (e hashtable.Entry, inNegatives bool) {
	e = db.find(key)
	if inNegatives = !e.Exists() || e.Tag() == 0; inNegatives {
		if e = db.negatives.Find(key); !e.Exists() || db.engine.isDead(e) {
			return hashtable.Entry{}, false
		}
		db.engine.touch(e)
	}
	if !db.engine.isCopyFor(e, policy) {
		return hashtable.Entry{}, false
	}
	return e, inNegatives
}

func (e *Engine) isCopyFor(entry hashtable.Entry, policy cache.PolicyID) bool {
	tag := entry.Tag()
	return tag != 0 && e.generations.policyOf(tag) == policy
}

// endsWithin reports whether an entry has no more than a margin left to live.
func (e *Engine) endsWithin(entry hashtable.Entry, margin time.Duration) bool {
	return margin > 0 && entry.ExpireAt()-e.now <= margin.Milliseconds()
}

// dropChanged is drop for a row that has changed. It leaves a value that is not the policy's copy: one that
// the policy hides, or one under a key that no policy covers, as when the row's text holds the pattern's separator.
func (db *database) dropChanged(key []byte, policy cache.PolicyID) {
	if e := db.find(key); e.Exists() && db.engine.isCopyFor(e, policy) {
		db.drop(key)
		return
	}
	db.forget(key)
	db.changedUnseen(key) // a client may have read that there was no such row, or a row that is not under the key
}

// announceNegative takes a client's DEL of a negative entry as word that the row is there now.
func (db *database) announceNegative(key []byte) {
	if e := db.negatives.Find(key); e.Exists() && !db.engine.isDead(e) && isAbsent(decodeDisplaced(e.Value())) {
		db.changedUnseen(key)
	}
}

// changedUnseen tells the clients that depend on a key of a change that the keyspace does not show.
func (db *database) changedUnseen(key []byte) {
	db.touchWatchedKey(key)
	if db.engine.tracker.clients > 0 {
		db.engine.invalidate(key, nil)
	}
}

func (db *database) storeCopy(key []byte, value cache.Value, shape hashtable.Shape) {
	if isAbsent(value) {
		db.drop(key)
		db.engine.touch(db.negatives.Insert(key, shape, 0))
		return
	}
	old := db.edit(key)
	if old.Exists() && old.Tag() != 0 && db.valueOfCopy(key, old).Equal(value) {
		db.keys.SetLifetime(old, shape.ExpireAt, shape.Tag) // a renewal is no change to a watcher
		return
	}
	db.putLoaded(key, old, shape, value)
	if value.Type == cache.String {
		db.changed(key, classString, "set")
	} else {
		db.changed(key, classHash, "hset")
	}
}

func (db *database) putLoaded(key []byte, old hashtable.Entry, shape hashtable.Shape, value cache.Value) {
	if value.Type == cache.String {
		shape.Kind = kindString
		db.putValue(key, old, shape, value.Text)
		return
	}
	shape.Kind = kindHash
	h := hash{db: db, key: key, entry: db.put(key, old, shape, 0)}
	h.setAll(value.Fields)
}

func isAbsent(value cache.Value) bool {
	return value.Type == cache.Nil || value.Type == cache.Hash && len(value.Fields) == 0
}

func (e *Engine) expireAtOf(value cache.Value) int64 {
	if value.TTL == 0 {
		return 0
	}
	return e.now + value.TTL.Milliseconds()
}

// drop removes all that is known of a key: its value, its negative entry and its lease.
func (db *database) drop(key []byte) (existed bool) {
	db.forget(key)
	e := db.edit(key)
	if e.Exists() {
		db.delete(key, e)
	}
	return e.Exists()
}

// forget is drop without the value.
func (db *database) forget(key []byte) {
	db.forgetNegative(key)
	if len(db.leases) > 0 {
		delete(db.leases, string(key))
	}
}

func (db *database) forgetNegative(key []byte) {
	if e := db.negatives.Find(key); e.Exists() {
		db.negatives.Remove(e)
	}
}
