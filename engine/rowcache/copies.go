package rowcache

import (
	"bytes"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

func storeFill(ks *keyspace.Keyspace, f *cache.Fill) {
	key := f.Lease.Key
	db, name := ks.DBs[key.DB], unsafex.Bytes(key.Name)
	shape := hashtable.Shape{ExpireAt: expireAfter(ks, f.Value.TTL)}
	shape.Tag, shape.TagTail = ks.NewTag(key.Policy, key.Groups)
	f.Displaced = !key.Overwrites && holdsForeign(db, name)
	switch {
	case f.Displaced:
		storeDisplaced(db, name, f.Value, shape)
	case !f.Value.Exists():
		db.Drop(name)
		ks.Touch(db.Negatives.Insert(name, shape, 0))
	default:
		storeCopy(db, name, f.Value, shape)
	}
}

func storeCopy(db *keyspace.DB, key []byte, row cache.Value, shape hashtable.Shape) {
	old := db.Edit(key)
	if old.Exists() && old.Tag() != 0 && readCopy(db, key, old).Equal(row) {
		db.Keys.SetLifetime(old, shape.ExpireAt, shape.Tag, shape.TagTail) // a renewal is no change to a watcher
		return
	}
	putCopy(db, key, old, shape, row)
	db.Changed(key, fillEvents[row.Type].class, fillEvents[row.Type].name)
}

// fillEvents has the notification of the command with which an application would fill each type.
var fillEvents = [...]struct {
	class keyspace.EventClass
	name  string
}{
	cache.String:    {keyspace.ClassString, "set"},
	cache.Hash:      {keyspace.ClassHash, "hset"},
	cache.Set:       {keyspace.ClassSet, "sadd"},
	cache.SortedSet: {keyspace.ClassSortedSet, "zadd"},
	cache.List:      {keyspace.ClassList, "rpush"},
}

func putCopy(db *keyspace.DB, key []byte, old hashtable.Entry, shape hashtable.Shape, row cache.Value) {
	switch row.Type {
	case cache.Hash:
		shape.Kind = keyspace.KindHash
		h := value.Hash{DB: db, Key: key, Entry: db.Put(key, old, shape, 0)}
		h.SetAll(row.Fields)
	case cache.Set:
		value.PutSet(db, key, old, shape, row.Fields)
	case cache.SortedSet:
		members := make([]value.Scored, 0, len(row.Fields)/2)
		for pair := range slices.Chunk(row.Fields, 2) {
			score, _ := resp.ParseFloat(pair[1])
			members = append(members, value.Scored{Member: pair[0], Score: score})
		}
		value.PutZSet(db, key, old, shape, members)
	case cache.List:
		list := value.ListBuilder{Ks: db.Keyspace, Shape: shape}
		for _, element := range row.Fields {
			list.Add(element)
		}
		list.Store(db, key, old)
	default:
		shape.Kind = keyspace.KindString
		db.PutValue(key, old, shape, row.Text)
	}
}

// readCopy returns a value of a type that is loaded, in memory of its own.
func readCopy(db *keyspace.DB, key []byte, e hashtable.Entry) (row cache.Value) {
	add := func(field []byte) bool {
		row.Fields = append(row.Fields, bytes.Clone(field))
		return true
	}
	switch e.Kind() {
	case keyspace.KindString:
		row.Type, row.Text = cache.String, bytes.Clone(e.Value())
	case keyspace.KindHash:
		row.Type = cache.Hash
		h := value.HashIn(db, key, e)
		h.All(func(field, text []byte) bool { return add(field) && add(text) })
	case keyspace.KindSet:
		row.Type = cache.Set
		s := value.SetIn(db, key, e)
		s.Members(add)
	case keyspace.KindSortedSet:
		row.Type = cache.SortedSet
		z := value.ZSetIn(db, key, e)
		for member, score := range z.All {
			row.Fields = append(row.Fields, bytes.Clone(member), resp.AppendFloat(nil, score))
		}
	case keyspace.KindList:
		row.Type = cache.List
		var list value.List
		list.Open(db, key, e)
		list.WalkSpelled(0, list.Len(), false, add)
	}
	return row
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
