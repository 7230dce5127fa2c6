package engine

import (
	"container/list"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A database is one numbered keyspace.
//
// A command changes a key in three steps: edit finds it, the methods here or writes to its value
// change it, and changed announces that. Expiry takes the same steps.
type database struct {
	engine *Engine
	number int
	keys   *hashtable.Table
	// negatives holds the negative entries: keys for which the source has no row. Commands never see it.
	negatives *hashtable.Table
	// expiringHashes says when to look at each hash that has fields with expiry times.
	expiringHashes *hashtable.Table
	leases         map[string]lease
	watchers       map[string]sessionSet
	waiters        map[string]*list.List // of *session, longest waiting first
}

func newDatabase(e *Engine, number int) *database {
	return &database{
		engine: e, number: number, keys: e.newTable(), negatives: e.newTable(), expiringHashes: e.newTable(),
		leases: map[string]lease{}, waiters: map[string]*list.List{},
	}
}

func (e *Engine) newTable() *hashtable.Table {
	return hashtable.NewPrefetching(e.arena, &e.prefetchQueue)
}

// find returns a key's entry, or the zero Entry if it is missing or has expired.
func (db *database) find(key []byte) hashtable.Entry {
	e := db.keys.Find(key)
	if e.Exists() && e.HasTTLOrTag() {
		if db.engine.isDead(e) {
			db.deleteExpired(e)
			return hashtable.Entry{}
		}
		if e.Tag() != 0 {
			db.engine.readCachedRow = true
		}
	}
	return e
}

// isDead reports whether an entry is past its expiry time, or a copy of a invalidated generation.
func (e *Engine) isDead(entry hashtable.Entry) bool {
	expireAt, tag := entry.ExpireAt(), entry.Tag()
	return expireAt != 0 && expireAt < e.now || tag != 0 && !e.generations.isCurrent(tag)
}

// deleteExpired removes an entry that has expired or been invalidated, and announces it.
func (db *database) deleteExpired(e hashtable.Entry) {
	var scratch [128]byte
	key := append(scratch[:0], e.Key()...)
	expireAt := e.ExpireAt()
	db.willChange(e)
	db.remove(e)
	if expireAt != 0 && expireAt < db.engine.now {
		db.engine.stats.Expired++
		db.changed(key, classExpired, "expired")
	} else {
		db.changed(key, classGeneric, "del")
	}
}

// edit looks a key up for a command that may change it.
func (db *database) edit(key []byte) hashtable.Entry {
	e := db.find(key)
	if e.Exists() {
		if by := db.engine.running; by == nil || !by.client.NoTouch.Load() {
			db.engine.touch(e)
		}
		db.willChange(e)
	}
	return e
}

// put gives a key a new shape and a value of valueLen bytes, which the caller fills.
// old is what edit returned for it.
func (db *database) put(key []byte, old hashtable.Entry, shape hashtable.Shape, valueLen int) hashtable.Entry {
	if old.Exists() {
		db.engine.objects.discardFrom(old)
		return db.keys.Reshape(old, shape, valueLen)
	}
	e := db.keys.Insert(key, shape, valueLen)
	db.engine.touch(e)
	db.created(key)
	return e
}

// putValue is put for a value that lies elsewhere than in old.
func (db *database) putValue(key []byte, old hashtable.Entry, shape hashtable.Shape, value []byte) hashtable.Entry {
	e := db.put(key, old, shape, len(value))
	copy(e.Value(), value)
	return e
}

// putObject is put for a value that is an object, which the keyspace then owns.
func (db *database) putObject(key []byte, old hashtable.Entry, shape hashtable.Shape, value object) hashtable.Entry {
	shape.Boxed = true
	e := db.put(key, old, shape, boxSize)
	db.engine.objects.box(e, value)
	return e
}

// remove deletes an entry that edit returned.
func (db *database) remove(e hashtable.Entry) {
	db.engine.objects.discardFrom(e)
	db.keys.Remove(e)
}

// delete removes an entry that edit returned, and announces it as DEL does.
func (db *database) delete(key []byte, e hashtable.Entry) {
	db.remove(e)
	db.changed(key, classGeneric, "del")
}

// flush empties the database at once, and frees its memory in the background.
func (db *database) flush() {
	e := db.engine
	db.willReplaceAll(nil)
	e.stats.Changes += int64(db.keys.Len())
	for _, table := range db.tables() {
		e.objects.discard(&droppedKeys{*table, &e.objects})
		*table = e.newTable()
	}
	db.replacedAll()
}

func (db *database) tables() [3]**hashtable.Table {
	return [...]**hashtable.Table{&db.keys, &db.negatives, &db.expiringHashes}
}

// keptExpireAt is the expiry time that a key keeps when only its value changes.
func keptExpireAt(old hashtable.Entry) int64 {
	if !old.Exists() {
		return 0
	}
	return old.ExpireAt()
}
