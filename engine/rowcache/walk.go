package rowcache

import (
	"bytes"
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Peek implements cache.RowCache.
func (c *Cache) Peek(_ context.Context, keys []cache.Key) ([]cache.Entry, error) {
	entries := make([]cache.Entry, len(keys))
	c.ks.InSlices(len(keys), func(i int) {
		db, key := c.ks.DBs[keys[i].DB], unsafex.Bytes(keys[i].Name)
		e, inNegatives := db.FindCopy(key, keys[i].Policy)
		if !e.Exists() {
			return
		}
		found := cache.Entry{Held: true, TTLCapped: keyspace.IsTTLCapped(e.Tag()), Expires: time.UnixMilli(e.ExpireAt())}
		if !inNegatives {
			found.Value = readCopy(db, key, e)
		} else if row := decodeDisplaced(bytes.Clone(e.Value())); row.Exists() {
			found.Value = row
		} else {
			found.Null = true
		}
		found.Value.TTL = timeLeft(c.ks, e)
		entries[i] = found
	})
	return entries, nil
}

// Walk implements cache.RowCache. Leases come first, since one can turn into a copy at any time.
func (c *Cache) Walk(ctx context.Context, visit func([]cache.Key) error) error {
	var keys []cache.Key
	var names []byte
	flush := func() error {
		batch := keys
		keys, names = keys[:0], names[:0]
		return visit(batch)
	}
	for _, db := range c.ks.DBs {
		add := func(name string, tag, tagTail uint64) {
			if tag != 0 && c.ks.Generations.IsCurrent(tag, tagTail) {
				keys = append(keys, cache.Key{DB: db.Number, Name: name, Policy: c.ks.Generations.PolicyOf(tag)})
			}
		}
		addEntry := func(e hashtable.Entry) {
			if start := len(names); e.Tag() != 0 {
				names = append(names, e.Key()...)
				add(unsafex.String(names[start:]), e.Tag(), e.TagTail())
			}
		}
		c.ks.Lock()
		for name, held := range db.Leases {
			add(name, held.Tag, held.TagTail)
		}
		c.ks.Unlock()
		for _, table := range []**hashtable.Table{&db.Keys, &db.Negatives} {
			if err := c.scan(ctx, table, addEntry, flush); err != nil {
				return err
			}
		}
	}
	return nil
}

// WalkForeign implements cache.RowCache.
func (c *Cache) WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error {
	return c.scan(ctx, &c.ks.DBs[db].Keys, func(e hashtable.Entry) {
		if e.Tag() == 0 && wanted(e.Key()) {
			visit(e.Key())
		}
	}, func() error { return nil })
}

// scan visits a table's live entries in steps under the lock, and calls afterStep without it.
// It takes the table's place, where FLUSHDB or SWAPDB may put another meanwhile.
func (c *Cache) scan(ctx context.Context, table **hashtable.Table, visit func(hashtable.Entry), afterStep func() error) error {
	var entries []hashtable.Entry
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.ks.Lock()
		entries, cursor = (*table).Scan(entries[:0], cursor, keyspace.EntriesPerStep)
		for _, e := range entries {
			if !c.ks.IsDead(e) {
				visit(e)
			}
		}
		c.ks.Unlock()
		if err := afterStep(); err != nil {
			return err
		}
	}
	return nil
}
