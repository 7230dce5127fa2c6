package keyspace

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Hooks are how the packages above hear of changes. Every change to a key, by a command, an expiry or
// a fill, passes through the methods in this file, and whatever observes the keyspace is called from them.
// A hook is nil while nobody listens. It runs under the lock, and may not keep the key.
type Hooks struct {
	// Log needs ObserveChanges.
	Log Log
	// Invalidate tells the clients that track a key that it has changed; by is whose command did it, if anyone's.
	Invalidate func(key []byte, by *Tx)
	// InvalidateAll tells them that any key may have.
	InvalidateAll func()
	// Notify publishes the events of the classes in Notified, the notify-keyspace-events setting.
	Notify   func(db *DB, key []byte, event string)
	Notified EventClass
	// DeleteRow stands in for Drop when a client deletes a key under a policy.
	DeleteRow func(db *DB, dep *cache.KeyDependency) (existed bool)
}

// A Log turns changes into records from which a replay makes the same changes.
type Log interface {
	// Touch runs before a key may change. wasKept says that it exists and is no copy of a row.
	Touch(db *DB, key []byte, wasKept bool)
	// Changed runs after it has.
	Changed(db *DB, key []byte, class EventClass, event string)
	// WillExpireFields runs before a hash's dead fields are removed.
	WillExpireFields(db *DB, hash hashtable.Entry, fields [][]byte)
}

// ObserveChanges must come before the first snapshot, and with a Log.
func (ks *Keyspace) ObserveChanges() { ks.observed = true }

// WillChange runs before an existing entry may be changed or removed.
func (db *DB) WillChange(e hashtable.Entry) {
	if e.Marked(hashtable.Stamped) {
		e.Flip(hashtable.Stamped)
		db.Keyspace.Versions.Bump(hashtable.Hash(e.Key()))
	}
	if db.Keyspace.observed {
		db.Keys.WillChange(e)
		if log := db.Keyspace.Hooks.Log; log != nil {
			log.Touch(db, e.Key(), e.Tag() == 0)
		}
	}
}

// WillExpireFields runs before a hash's dead fields are removed.
func (db *DB) WillExpireFields(hash hashtable.Entry, fields [][]byte) {
	db.WillChange(hash)
	if log := db.Keyspace.Hooks.Log; log != nil {
		log.WillExpireFields(db, hash, slices.Clone(fields)) // so that the caller's can stay on its stack
	}
}

// created runs when a key comes into being, before its value is filled.
func (db *DB) created(key []byte) {
	if db.Negatives.Len() > 0 {
		db.ForgetNegative(key)
	}
	if log := db.Keyspace.Hooks.Log; log != nil {
		log.Touch(db, key, false)
	}
	db.notify(key, classNew, "new")
}

// Changed runs after a key has been changed or removed. The event is Redis's name for what happened.
func (db *DB) Changed(key []byte, class EventClass, event string) {
	ks := db.Keyspace
	ks.Stats.Changes++
	if ks.observed {
		if ks.Hooks.Log != nil {
			ks.Hooks.Log.Changed(db, key, class, event)
		}
		db.ScheduleFields(key)
	}
	if invalidate := ks.Hooks.Invalidate; invalidate != nil && class == ClassExpired {
		invalidate(key, nil)
	} else if invalidate != nil {
		invalidate(key, ks.Running)
	}
	db.notify(key, class, event)
	if len(db.watchers) > 0 {
		db.touchWatchedKey(key)
	}
	if len(db.Waiters) > 0 {
		db.SignalWaiters(key)
	}
	if len(db.Leases) > 0 && class != ClassExpired {
		db.EndLease(unsafex.String(key))
	}
}

// Annotated is Changed for a stream's groups and counters, which in Redis neither touch a watched key nor
// invalidate a client's cache. The event may be empty.
func (db *DB) Annotated(key []byte, event string) {
	db.Keyspace.Stats.Changes++
	if log := db.Keyspace.Hooks.Log; log != nil {
		log.Changed(db, key, ClassStream, event)
	}
	if event != "" {
		db.notify(key, ClassStream, event)
	}
}

// willReplaceAll runs before all keys give way at once to those of next, which is nil for none.
func (db *DB) willReplaceAll(next *DB) {
	db.Keyspace.Versions.BumpAll()
	db.touchAllWatchedKeys(next)
	db.endLeases()
}

// replacedAll runs afterwards.
func (db *DB) replacedAll() {
	for key := range db.Waiters {
		db.SignalWaiters([]byte(key))
	}
}

// Version returns the version for L1 of a reply just made from a key. It holds until the key changes or expires,
// or one of its groups is dropped. Marking the entry spares writes to all other keys the cost of telling L1.
func (db *DB) Version(key []byte) cache.Version {
	// Hits in L1 do not touch the entry, so a hot key has to come by now and then to look in use.
	const longestMillis = 10_000
	e := db.Keys.Find(key)
	if !e.Exists() {
		return cache.Version{}
	}
	until := db.Keyspace.Now + longestMillis
	if expireAt := e.ExpireAt(); expireAt != 0 {
		until = min(until, expireAt)
	}
	if expireAt := db.soonestField(e); expireAt != 0 {
		until = min(until, expireAt)
	}
	if !e.Marked(hashtable.Stamped) {
		e.Flip(hashtable.Stamped)
	}
	version := db.Keyspace.Versions.Of(hashtable.Hash(key)).Until(until)
	for stripe := range stripesOf(e.Tag(), e.TagTail()) {
		version = version.And(db.Keyspace.Versions.Of(stripe))
	}
	return version
}

// InvalidateTracked tells every tracking client that all it holds may have changed.
func (ks *Keyspace) InvalidateTracked() {
	if ks.Hooks.InvalidateAll != nil {
		ks.Hooks.InvalidateAll()
	}
}

// notify publishes an event, if its class is asked for.
func (db *DB) notify(key []byte, class EventClass, event string) {
	if db.Keyspace.Hooks.Notified&class != 0 {
		db.Keyspace.Hooks.Notify(db, key, event)
	}
}

// ChangedUnseen tells the clients that depend on a key of a change that the keyspace does not show.
func (db *DB) ChangedUnseen(key []byte) {
	db.touchWatchedKey(key)
	if invalidate := db.Keyspace.Hooks.Invalidate; invalidate != nil {
		invalidate(key, nil)
	}
}
