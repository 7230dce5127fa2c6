package engine

import (
	"context"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/view"
)

// A lease is live while it is in its database's map and its generation is current.
type lease struct{ token, tag uint64 }

// Lease implements l2.Copies.
func (e *Engine) Lease(_ context.Context, keys []l2.Key) ([]l2.Lease, error) {
	leases := make([]l2.Lease, len(keys))
	e.inSlices(len(keys), func(i int) {
		key := keys[i]
		leases[i].Key = key
		db, tag := e.dbs[key.DB], e.generations.current(key.Policy)
		if db.hasCopy(view.Bytes(key.Name), key.Policy) {
			return
		}
		if db.leases[key.Name].tag != tag {
			e.lastLease++
			db.leases[key.Name] = lease{e.lastLease, tag}
		}
		leases[i].Token = db.leases[key.Name].token
	})
	return leases, nil
}

// Fill implements l2.Copies.
func (e *Engine) Fill(_ context.Context, fills []l2.Fill) ([]bool, error) {
	stored := make([]bool, len(fills))
	e.inSlices(len(fills), func(i int) {
		key := fills[i].Lease.Key
		if tag, live := e.endLease(fills[i].Lease); live {
			e.dbs[key.DB].storeCopy(view.Bytes(key.Name), fills[i].Value, tag)
			stored[i] = true
		}
	})
	return stored, nil
}

// Release implements l2.Copies.
func (e *Engine) Release(_ context.Context, leases []l2.Lease) error {
	e.inSlices(len(leases), func(i int) { e.endLease(leases[i]) })
	return nil
}

// Drop implements l2.Copies. The engine has one follower, so it needs no fence.
func (e *Engine) Drop(_ context.Context, _ l2.Fence, keys []l2.Key) error {
	e.inSlices(len(keys), func(i int) {
		if key := view.Bytes(keys[i].Name); !e.dbs[keys[i].DB].drop(key) && e.tracker.clients > 0 {
			e.invalidate(key, nil) // a client may remember that there was no such row
		}
	})
	return nil
}

// DropPolicy implements l2.Copies.
func (e *Engine) DropPolicy(_ context.Context, _ l2.Fence, policy l2.PolicyID) error {
	e.lock()
	defer e.unlock()
	e.generations.void(policy)
	e.versions.BumpAll()
	e.invalidateAll()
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

func (e *Engine) endLease(l l2.Lease) (tag uint64, live bool) {
	leases := e.dbs[l.Key.DB].leases
	held, ok := leases[l.Key.Name]
	if !ok || held.token != l.Token {
		return 0, false
	}
	delete(leases, l.Key.Name)
	return held.tag, e.generations.isCurrent(held.tag)
}

// hasCopy reports whether a key holds a value or null marker that was loaded for the policy.
func (db *database) hasCopy(key []byte, policy l2.PolicyID) bool {
	e := db.find(key)
	if !e.Exists() {
		if e = db.nulls.Find(key); !e.Exists() || db.engine.isDead(e) {
			return false
		}
	}
	return e.Tag() != 0 && db.engine.generations.policyOf(e.Tag()) == policy
}

func (db *database) storeCopy(key []byte, value l2.Value, tag uint64) {
	shape := packed.Shape{Deadline: db.engine.deadlineOf(value), Tag: tag}
	if isAbsent(value) {
		db.drop(key)
		db.nulls.Insert(key, shape, 0)
		return
	}
	db.putLoaded(key, db.edit(key), shape, value)
	if value.Shape == l2.Text {
		db.changed(key, classString, "set")
	} else {
		db.changed(key, classHash, "hset")
	}
}

func (db *database) putLoaded(key []byte, old packed.Entry, shape packed.Shape, value l2.Value) packed.Entry {
	if value.Shape == l2.Text {
		shape.Kind = kindString
		return db.putValue(key, old, shape, value.Text)
	}
	shape.Kind = kindHash
	h := hash{db: db, key: key, entry: db.put(key, old, shape, 0)}
	h.setAll(value.Fields)
	return h.entry
}

func isAbsent(value l2.Value) bool {
	return value.Shape == l2.Absent || value.Shape == l2.Fields && len(value.Fields) == 0
}

func (e *Engine) deadlineOf(value l2.Value) int64 {
	if value.TTL == 0 {
		return 0
	}
	return e.now + value.TTL.Milliseconds()
}

// drop removes all that is known of a key: its value, its null marker and its lease.
func (db *database) drop(key []byte) (existed bool) {
	db.forgetNull(key)
	if len(db.leases) > 0 {
		delete(db.leases, string(key))
	}
	e := db.edit(key)
	if e.Exists() {
		db.delete(key, e)
	}
	return e.Exists()
}

func (db *database) forgetNull(key []byte) {
	if e := db.nulls.Find(key); e.Exists() {
		db.nulls.Remove(e)
	}
}
