package keyspace

import "github.com/tiercel-cache/tiercel/internal/unsafex"

// A Watch is the keys that one client has given to WATCH. The zero value has none.
type Watch struct {
	keys  []watchedKey
	dirty bool
}

type watchedKey struct {
	db  *DB
	key string
}

// Add watches a key from now on.
func (w *Watch) Add(db *DB, key []byte) {
	db.Find(key) // the removal of one that has already expired is no change
	if _, watching := db.watchers[string(key)][w]; watching {
		return
	}
	name := string(key)
	if db.watchers[name] == nil {
		db.watchers[name] = map[*Watch]struct{}{}
	}
	db.watchers[name][w] = struct{}{}
	w.keys = append(w.keys, watchedKey{db, name})
}

// Len is the number of keys.
func (w *Watch) Len() int { return len(w.keys) }

// Changed reports whether a key has changed since it was added.
func (w *Watch) Changed() bool {
	for _, watched := range w.keys {
		watched.db.Find(unsafex.Bytes(watched.key)) // one that has expired meanwhile is removed now, which is a change
	}
	return w.dirty
}

// Clear stops watching.
func (w *Watch) Clear() {
	for _, watched := range w.keys {
		watchers := watched.db.watchers
		delete(watchers[watched.key], w)
		if len(watchers[watched.key]) == 0 {
			delete(watchers, watched.key)
		}
	}
	*w = Watch{}
}

func (db *DB) touchWatchedKey(key []byte) {
	for watcher := range db.watchers[string(key)] {
		watcher.dirty = true
	}
}

// touchAllWatchedKeys spares keys that are missing both now and in next.
func (db *DB) touchAllWatchedKeys(next *DB) {
	for name := range db.watchers {
		if key := unsafex.Bytes(name); db.Find(key).Exists() || next != nil && next.Find(key).Exists() {
			db.touchWatchedKey(key)
		}
	}
}
