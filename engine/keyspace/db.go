package keyspace

import (
	"container/list"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// A DB is one numbered keyspace.
//
// A command changes a key in three steps: Edit finds it, the methods here or writes to its value
// change it, and Changed announces that. Expiry takes the same steps.
type DB struct {
	Keyspace *Keyspace
	Number   int
	Keys     *hashtable.Table
	// Negatives holds what is cached outside Keys: negative entries, for keys that have no row, and the
	// displaced rows of keys that hold the application's own value. Commands never see it.
	Negatives *hashtable.Table
	// ExpiringHashes says when to look at each hash that has fields with expiry times.
	ExpiringHashes *hashtable.Table
	// beingExpired is the entry of ExpiringHashes whose key ExpireSomeFields is using, if any.
	beingExpired hashtable.Entry
	Leases       map[string]*Lease
	watchers     map[string]map[*Watch]struct{}
	Waiters      map[string]*list.List // of the engine's sessions, longest waiting first
}

func newDB(ks *Keyspace, number int) *DB {
	return &DB{
		Keyspace: ks, Number: number, Keys: ks.newTable(), Negatives: ks.newTable(), ExpiringHashes: ks.newTable(),
		Leases: map[string]*Lease{}, Waiters: map[string]*list.List{}, watchers: map[string]map[*Watch]struct{}{},
	}
}

func (ks *Keyspace) newTable() *hashtable.Table {
	return hashtable.NewPrefetching(ks.Arena, &ks.prefetchQueue)
}

// Find returns a key's entry, or the zero Entry if it is missing or has expired.
func (db *DB) Find(key []byte) hashtable.Entry {
	e := db.Keys.Find(key)
	if e.Exists() && e.HasTTLOrTag() {
		if db.Keyspace.IsDead(e) {
			db.DeleteExpired(e)
			return hashtable.Entry{}
		}
		if e.Tag() != 0 {
			db.Keyspace.ReadCachedRow = true
		}
	}
	return e
}

// IsDead reports whether an entry is past its expiry time, or a copy of an invalidated generation.
func (ks *Keyspace) IsDead(entry hashtable.Entry) bool {
	expireAt, tag := entry.ExpireAt(), entry.Tag()
	return expireAt != 0 && expireAt < ks.Now || tag != 0 && !ks.Generations.IsCurrent(tag, entry.TagTail())
}

// DeleteExpired removes an entry that has expired or been invalidated, and announces it.
func (db *DB) DeleteExpired(e hashtable.Entry) {
	if expireAt := e.ExpireAt(); expireAt != 0 && expireAt < db.Keyspace.Now {
		db.Keyspace.Stats.Expired++
		db.removeUnasked(e, ClassExpired, "expired")
	} else {
		db.removeUnasked(e, ClassGeneric, "del")
	}
}

// removeUnasked takes all three steps for an entry that no command has asked to remove. Its block
// is freed last, since there may be no memory for a copy of a long key.
func (db *DB) removeUnasked(e hashtable.Entry, class EventClass, event string) {
	db.WillChange(e)
	db.Keyspace.Objects.discardFrom(e)
	db.Keys.Unlink(e)
	db.Changed(e.Key(), class, event)
	db.Keyspace.Arena.Free(e.Ref())
}

// Edit looks a key up for a command that may change it.
func (db *DB) Edit(key []byte) hashtable.Entry {
	e := db.Find(key)
	if e.Exists() {
		if by := db.Keyspace.Running; by == nil || !by.Client.NoTouch.Load() {
			db.Keyspace.Touch(e)
		}
		db.WillChange(e)
	}
	return e
}

// Put gives a key a new shape and a value of valueLen bytes, which the caller fills.
// old is what Edit returned for it.
func (db *DB) Put(key []byte, old hashtable.Entry, shape hashtable.Shape, valueLen int) hashtable.Entry {
	if old.Exists() {
		db.Keyspace.Objects.discardFrom(old)
		return db.Keys.Reshape(old, shape, valueLen)
	}
	e := db.Keys.Insert(key, shape, valueLen)
	db.Keyspace.Touch(e)
	db.created(key)
	return e
}

// PutValue is Put for a value that lies elsewhere than in old.
func (db *DB) PutValue(key []byte, old hashtable.Entry, shape hashtable.Shape, value []byte) hashtable.Entry {
	e := db.Put(key, old, shape, len(value))
	bulk.Copy(e.Value(), value)
	return e
}

// PutObject is Put for a value that is an object, which the keyspace then owns.
func (db *DB) PutObject(key []byte, old hashtable.Entry, shape hashtable.Shape, value Object) hashtable.Entry {
	shape.Boxed = true
	e := db.Put(key, old, shape, boxSize)
	db.Keyspace.Objects.box(e, value)
	return e
}

// Move gives a missing key, in any database, the value and expiry time of an entry that Edit returned, and removes that.
// An object or a long string only changes hands.
func (db *DB) Move(e hashtable.Entry, to *DB, key []byte) {
	db.Keyspace.Touch(db.Keys.Move(e, to.Keys, key, Untagged(e)))
	to.created(key)
}

// Untagged is an entry's shape under another name, where it is no policy's copy.
func Untagged(e hashtable.Entry) hashtable.Shape {
	shape := e.Shape()
	shape.Tag, shape.TagTail = 0, 0
	return shape
}

// Remove deletes an entry that Edit returned.
func (db *DB) Remove(e hashtable.Entry) {
	db.Keyspace.Objects.discardFrom(e)
	db.Keys.Remove(e)
}

// Delete removes what Edit returned, if that is an entry, and announces it as DEL does.
func (db *DB) Delete(key []byte, e hashtable.Entry) {
	if e.Exists() {
		db.Remove(e)
		db.Changed(key, ClassGeneric, "del")
	}
}

// Flush empties the database at once, and frees its memory in the background.
func (db *DB) Flush() {
	ks := db.Keyspace
	db.willReplaceAll(nil)
	ks.Stats.Changes += int64(db.Keys.Len())
	for _, table := range db.tables() {
		ks.Objects.Discard(&droppedKeys{*table, &ks.Objects})
		*table = ks.newTable()
	}
	db.replacedAll()
}

func (db *DB) tables() [3]**hashtable.Table {
	return [...]**hashtable.Table{&db.Keys, &db.Negatives, &db.ExpiringHashes}
}

// Swap exchanges the keys of two databases.
func (db *DB) Swap(other *DB) {
	db.willReplaceAll(other)
	other.willReplaceAll(db)
	for i, table := range db.tables() {
		*table, *other.tables()[i] = *other.tables()[i], *table
	}
	db.Keyspace.InvalidateTracked()
	db.Keyspace.Generations.invalidateAll() // no invalidation would find a copy in another database
	db.replacedAll()
	other.replacedAll()
}

// NewTempDB returns a database that no client sees, and of whose keys nothing is announced.
func (ks *Keyspace) NewTempDB() *DB {
	return &DB{Keyspace: ks, Number: -1, Keys: hashtable.New(ks.Arena), Negatives: hashtable.New(ks.Arena)}
}

// Discard frees a temporary database.
func (db *DB) Discard() {
	objects := &db.Keyspace.Objects
	objects.Discard(&droppedKeys{db.Keys, objects})
	objects.Discard(&droppedKeys{db.Negatives, objects})
}
