package engine

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Lease implements cache.RowCache.
func (e *Engine) Lease(_ context.Context, keys []cache.Key) ([]cache.Lease, error) {
	leases := make([]cache.Lease, len(keys))
	e.ks.InSlices(len(keys), func(i int) {
		key, db := keys[i], e.ks.DBs[keys[i].DB]
		leases[i].Key = key
		if entry, _ := db.FindCopy(unsafex.Bytes(key.Name), key.Policy); entry.Exists() && !e.endsWithin(entry, key.Margin) {
			return
		}
		held, live := liveLease(db, key.Name)
		if !live || e.ks.Generations.PolicyOf(held.Tag) != key.Policy {
			e.lastLease++
			held = keyspace.Lease{Token: e.lastLease, Tag: e.ks.NewTag(key.Policy, key.Group)}
			db.Leases[key.Name] = held
		}
		leases[i].Token = held.Token
	})
	return leases, nil
}

// Fill implements cache.RowCache.
func (e *Engine) Fill(_ context.Context, fills []cache.Fill) ([]bool, error) {
	stored := make([]bool, len(fills))
	e.ks.InSlices(len(fills), func(i int) {
		if key := fills[i].Lease.Key; e.endLease(fills[i].Lease) && e.ks.Memory.RoomForCopy(&fills[i]) {
			db, name, value := e.ks.DBs[key.DB], unsafex.Bytes(key.Name), fills[i].Value
			shape := hashtable.Shape{ExpireAt: expireAtOf(e.ks, value), Tag: e.ks.NewTag(key.Policy, key.Group)}
			if fills[i].Displaced = !key.Overwrites && holdsForeign(db, name); fills[i].Displaced {
				storeDisplaced(db, name, value, shape)
			} else {
				storeCopy(db, name, value, shape)
			}
			stored[i] = true
		}
	})
	return stored, nil
}

// Release implements cache.RowCache.
func (e *Engine) Release(_ context.Context, leases []cache.Lease) error {
	e.ks.InSlices(len(leases), func(i int) { e.endLease(leases[i]) })
	return nil
}

// Drop implements cache.RowCache.
func (e *Engine) Drop(_ context.Context, keys []cache.Key) error {
	e.ks.InSlices(len(keys), func(i int) { dropChanged(e.ks.DBs[keys[i].DB], unsafex.Bytes(keys[i].Name), keys[i].Policy) })
	return nil
}

// DropPolicy implements cache.RowCache.
func (e *Engine) DropPolicy(_ context.Context, policy cache.PolicyID) error {
	e.lock()
	defer e.unlock()
	e.ks.Versions.BumpAll() // a new policy has no copies, but L1 may hold what its keys were before
	e.ks.Generations.Invalidate(policy)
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
	e.ks.InSlices(len(groups), func(i int) { e.ks.Generations.InvalidateGroup(groups[i]) })
	return nil
}

// Publish implements cache.RowCache.
func (e *Engine) Publish(_ context.Context, channel string, messages []string) error {
	e.ks.InSlices(len(messages), func(i int) { e.broker.Publish(pubsub.Channel, unsafex.Bytes(channel), unsafex.Bytes(messages[i])) })
	return nil
}

func liveLease(db *keyspace.DB, key string) (held keyspace.Lease, live bool) {
	held, live = db.Leases[key]
	return held, live && db.Keyspace.Generations.IsCurrent(held.Tag)
}

func (e *Engine) endLease(l cache.Lease) (wasLive bool) {
	db := e.ks.DBs[l.Key.DB]
	held, live := liveLease(db, l.Key.Name)
	if held.Token != l.Token {
		return false
	}
	delete(db.Leases, l.Key.Name)
	return live
}

// endsWithin reports whether an entry has no more than a margin left to live.
func (e *Engine) endsWithin(entry hashtable.Entry, margin time.Duration) bool {
	return margin > 0 && entry.ExpireAt()-e.ks.Now <= margin.Milliseconds()
}

// dropChanged is drop for a row that has changed. It leaves a value that is not the policy's copy: one that
// the policy hides, or one under a key that no policy covers, as when the row's text holds the pattern's separator.
func dropChanged(db *keyspace.DB, key []byte, policy cache.PolicyID) {
	if e := db.Find(key); e.Exists() && db.Keyspace.IsCopyFor(e, policy) {
		db.Drop(key)
		return
	}
	db.Forget(key)
	db.ChangedUnseen(key) // a client may have read that there was no such row, or a row that is not under the key
}

// announceNegative takes a client's DEL of a negative entry as word that the row is there now.
func announceNegative(db *keyspace.DB, key []byte) {
	if e := db.Negatives.Find(key); e.Exists() && !db.Keyspace.IsDead(e) && isAbsent(decodeDisplaced(e.Value())) {
		db.ChangedUnseen(key)
	}
}

func storeCopy(db *keyspace.DB, key []byte, value cache.Value, shape hashtable.Shape) {
	if isAbsent(value) {
		db.Drop(key)
		db.Keyspace.Touch(db.Negatives.Insert(key, shape, 0))
		return
	}
	old := db.Edit(key)
	if old.Exists() && old.Tag() != 0 && valueOfCopy(db, key, old).Equal(value) {
		db.Keys.SetLifetime(old, shape.ExpireAt, shape.Tag) // a renewal is no change to a watcher
		return
	}
	putLoaded(db, key, old, shape, value)
	if value.Type == cache.String {
		db.Changed(key, keyspace.ClassString, "set")
	} else {
		db.Changed(key, keyspace.ClassHash, "hset")
	}
}

func putLoaded(db *keyspace.DB, key []byte, old hashtable.Entry, shape hashtable.Shape, val cache.Value) {
	if val.Type == cache.String {
		shape.Kind = keyspace.KindString
		db.PutValue(key, old, shape, val.Text)
		return
	}
	shape.Kind = keyspace.KindHash
	h := value.Hash{DB: db, Key: key, Entry: db.Put(key, old, shape, 0)}
	h.SetAll(val.Fields)
}

func isAbsent(value cache.Value) bool {
	return value.Type == cache.Nil || value.Type == cache.Hash && len(value.Fields) == 0
}

func expireAtOf(ks *keyspace.Keyspace, value cache.Value) int64 {
	if value.TTL == 0 {
		return 0
	}
	return ks.Now + value.TTL.Milliseconds()
}
