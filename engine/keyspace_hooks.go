package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
)

// Every change to a key, by a command, an expiry or a fill, passes through the hooks in this file.
// Whatever observes the keyspace is called from here and nowhere else.

// willChange runs before an existing entry may be changed or removed.
func (db *database) willChange(e hashtable.Entry) {
	if e.Marked(hashtable.Stamped) {
		e.Flip(hashtable.Stamped)
		db.engine.versions.Bump(hashtable.Hash(e.Key()))
	}
	if db.engine.hasObservers {
		db.keys.WillChange(e)
		db.engine.effects.touch(db, e.Key(), e.Tag() == 0)
	}
}

// willExpireFields runs before a hash's dead fields are removed.
func (db *database) willExpireFields(h *hash, fields [][]byte) {
	db.willChange(h.entry)
	db.engine.effects.willExpireFields(h, fields)
}

// created runs when a key comes into being, before its value is filled.
func (db *database) created(key []byte) {
	if db.negatives.Len() > 0 {
		db.forgetNegative(key)
	}
	if db.engine.hasObservers {
		db.engine.effects.touch(db, key, false)
	}
	db.notify(key, classNew, "new")
}

// changed runs after a key has been changed or removed. The event is Redis's name for what happened.
func (db *database) changed(key []byte, class eventClass, event string) {
	e := db.engine
	e.stats.Changes++
	if e.hasObservers {
		if e.effects.changed(db, key, class, event); e.hashesExpire {
			db.scheduleFields(key)
		}
	}
	if e.tracker.clients > 0 && class == classExpired {
		e.invalidate(key, nil)
	} else if e.tracker.clients > 0 {
		e.invalidate(key, e.running)
	}
	db.notify(key, class, event)
	if len(db.watchers) > 0 {
		db.touchWatchedKey(key)
	}
	if len(db.waiters) > 0 {
		db.signalWaiters(key)
	}
	if len(db.leases) > 0 && class != classExpired {
		delete(db.leases, string(key))
	}
}

// annotated is changed for a stream's groups and counters, which in Redis neither touch a watched key nor
// invalidate a client's cache. The event may be empty.
func (db *database) annotated(key []byte, event string) {
	db.engine.stats.Changes++
	db.engine.effects.changed(db, key, classStream, event)
	if event != "" {
		db.notify(key, classStream, event)
	}
}

// willReplaceAll runs before all keys give way at once to those of next, which is nil for none.
func (db *database) willReplaceAll(next *database) {
	db.engine.versions.BumpAll()
	db.touchAllWatchedKeys(next)
	clear(db.leases)
}

// replacedAll runs afterwards.
func (db *database) replacedAll() {
	for key := range db.waiters {
		db.signalWaiters([]byte(key))
	}
}

// stamp returns the version for L1 of a reply just made from a key. It holds until the key changes or expires. Marking the
// entry spares writes to all other keys the cost of telling L1.
func (db *database) stamp(key []byte) cache.Stamp {
	// Hits in L1 do not touch the entry, so a hot key has to come by now and then to look in use.
	const longestMillis = 10_000
	e := db.keys.Find(key)
	if !e.Exists() || isGrouped(e.Tag()) { // L1 would not hear of its group's drop
		return cache.Stamp{}
	}
	until := db.engine.now + longestMillis
	if expireAt := e.ExpireAt(); expireAt != 0 {
		until = min(until, expireAt)
	}
	if expireAt := db.soonestField(e); expireAt != 0 {
		until = min(until, expireAt)
	}
	if !e.Marked(hashtable.Stamped) {
		e.Flip(hashtable.Stamped)
	}
	return db.engine.versions.Of(hashtable.Hash(key)).Until(until)
}
