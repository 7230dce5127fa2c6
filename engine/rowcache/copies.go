package rowcache

import (
	"bytes"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

func storeFill(ks *keyspace.Keyspace, f *cache.Fill) {
	key := f.Lease.Key
	db, name := ks.DBs[key.DB], unsafex.Bytes(key.Name)
	shape := hashtable.Shape{ExpireAt: expireAfter(ks, f.Value.TTL), Tag: ks.NewTag(key.Policy, key.Group)}
	f.Displaced = !key.Overwrites && holdsForeign(db, name)
	switch {
	case f.Displaced:
		storeDisplaced(db, name, f.Value, shape)
	case isAbsent(f.Value):
		db.Drop(name)
		ks.Touch(db.Negatives.Insert(name, shape, 0))
	default:
		storeCopy(db, name, f.Value, shape)
	}
}

func storeCopy(db *keyspace.DB, key []byte, row cache.Value, shape hashtable.Shape) {
	old := db.Edit(key)
	if old.Exists() && old.Tag() != 0 && readCopy(db, key, old).Equal(row) {
		db.Keys.SetLifetime(old, shape.ExpireAt, shape.Tag) // a renewal is no change to a watcher
		return
	}
	putCopy(db, key, old, shape, row)
	if row.Type == cache.String {
		db.Changed(key, keyspace.ClassString, "set")
	} else {
		db.Changed(key, keyspace.ClassHash, "hset")
	}
}

func putCopy(db *keyspace.DB, key []byte, old hashtable.Entry, shape hashtable.Shape, row cache.Value) {
	if row.Type == cache.String {
		shape.Kind = keyspace.KindString
		db.PutValue(key, old, shape, row.Text)
		return
	}
	shape.Kind = keyspace.KindHash
	h := value.Hash{DB: db, Key: key, Entry: db.Put(key, old, shape, 0)}
	h.SetAll(row.Fields)
}

// readCopy returns a string or hash in memory of its own.
func readCopy(db *keyspace.DB, key []byte, e hashtable.Entry) (row cache.Value) {
	switch e.Kind() {
	case keyspace.KindString:
		row.Type, row.Text = cache.String, bytes.Clone(e.Value())
	case keyspace.KindHash:
		row.Type = cache.Hash
		h := value.HashIn(db, key, e)
		for field, text := range h.All {
			row.Fields = append(row.Fields, bytes.Clone(field), bytes.Clone(text))
		}
	}
	return row
}

func isAbsent(row cache.Value) bool {
	return row.Type == cache.Nil || row.Type == cache.Hash && len(row.Fields) == 0
}

func expireAfter(ks *keyspace.Keyspace, ttl time.Duration) int64 {
	if ttl == 0 {
		return 0
	}
	return ks.Now + ttl.Milliseconds()
}

// timeLeft is 0 only for an entry without an expiry time.
func timeLeft(ks *keyspace.Keyspace, e hashtable.Entry) time.Duration {
	const longestMillis = 200 * 365 * 24 * 3600 * 1000 // fits a Duration
	if e.ExpireAt() == 0 {
		return 0
	}
	return time.Duration(min(max(e.ExpireAt()-ks.Now, 1), longestMillis)) * time.Millisecond
}

// endsWithin reports whether an entry has no more than a margin left to live.
func endsWithin(ks *keyspace.Keyspace, e hashtable.Entry, margin time.Duration) bool {
	return margin > 0 && e.ExpireAt()-ks.Now <= margin.Milliseconds()
}
