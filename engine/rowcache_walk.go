package engine

import (
	"bytes"
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Peek implements cache.RowCache.
func (e *Engine) Peek(_ context.Context, keys []cache.Key) ([]cache.Entry, error) {
	copies := make([]cache.Entry, len(keys))
	e.ks.InSlices(len(keys), func(i int) {
		db, key := e.ks.DBs[keys[i].DB], unsafex.Bytes(keys[i].Name)
		entry, inNegatives := db.FindCopy(key, keys[i].Policy)
		if !entry.Exists() {
			return
		}
		c := cache.Entry{Held: true, Provisional: keyspace.IsTTLCapped(entry.Tag()), Expires: time.UnixMilli(entry.ExpireAt())}
		if !inNegatives {
			c.Value = valueOfCopy(db, key, entry)
		} else if c.Value = decodeDisplaced(bytes.Clone(entry.Value())); isAbsent(c.Value) {
			c.Value, c.Null = cache.Value{}, true
		}
		c.Value.TTL = timeLeft(e.ks, entry)
		copies[i] = c
	})
	return copies, nil
}

// valueOfCopy returns a string or hash in memory of its own.
func valueOfCopy(db *keyspace.DB, key []byte, entry hashtable.Entry) (val cache.Value) {
	switch entry.Kind() {
	case keyspace.KindString:
		val.Type, val.Text = cache.String, bytes.Clone(entry.Value())
	case keyspace.KindHash:
		val.Type = cache.Hash
		h := value.HashIn(db, key, entry)
		for field, text := range h.All {
			val.Fields = append(val.Fields, bytes.Clone(field), bytes.Clone(text))
		}
	}
	return val
}

// Walk implements cache.RowCache. Leases come first, since one can turn into a copy at any time.
func (e *Engine) Walk(ctx context.Context, visit func([]cache.Key) error) error {
	w := copyWalk{engine: e}
	for _, db := range e.ks.DBs {
		if err := visit(w.leases(db)); err != nil {
			return err
		}
		for _, negatives := range []bool{false, true} {
			for more := true; more; more = w.cursor != 0 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := visit(w.step(db, negatives)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

type copyWalk struct {
	engine  *Engine
	cursor  uint64
	entries []hashtable.Entry
	names   []byte
	keys    []cache.Key
}

func (w *copyWalk) leases(db *keyspace.DB) []cache.Key {
	w.engine.lock()
	defer w.engine.unlock()
	w.keys = w.keys[:0]
	for name, held := range db.Leases {
		if w.engine.ks.Generations.IsCurrent(held.Tag) {
			w.keys = append(w.keys, cache.Key{DB: db.Number, Name: name, Policy: w.engine.ks.Generations.PolicyOf(held.Tag)})
		}
	}
	return w.keys
}

func (w *copyWalk) step(db *keyspace.DB, negatives bool) []cache.Key {
	e := w.engine
	e.lock()
	defer e.unlock()
	table := db.Keys
	if negatives {
		table = db.Negatives
	}
	w.entries, w.cursor = table.Scan(w.entries[:0], w.cursor, keyspace.EntriesPerStep)
	w.names, w.keys = w.names[:0], w.keys[:0]
	for _, entry := range w.entries {
		if tag := entry.Tag(); tag != 0 && !e.ks.IsDead(entry) {
			start := len(w.names)
			w.names = append(w.names, entry.Key()...)
			w.keys = append(w.keys, cache.Key{DB: db.Number, Name: unsafex.String(w.names[start:]), Policy: e.ks.Generations.PolicyOf(tag)})
		}
	}
	return w.keys
}
