package engine

import (
	"bytes"
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Peek implements cache.RowCache.
func (e *Engine) Peek(_ context.Context, keys []cache.Key) ([]cache.Entry, error) {
	copies := make([]cache.Entry, len(keys))
	e.inSlices(len(keys), func(i int) {
		db, key := e.dbs[keys[i].DB], unsafex.Bytes(keys[i].Name)
		entry, inNegatives := db.findCopy(key, keys[i].Policy)
		if !entry.Exists() {
			return
		}
		c := cache.Entry{Held: true, Provisional: isTTLCapped(entry.Tag()), Expires: time.UnixMilli(entry.ExpireAt())}
		if !inNegatives {
			c.Value = db.valueOfCopy(key, entry)
		} else if c.Value = decodeDisplaced(bytes.Clone(entry.Value())); isAbsent(c.Value) {
			c.Value, c.Null = cache.Value{}, true
		}
		c.Value.TTL = e.timeLeft(entry)
		copies[i] = c
	})
	return copies, nil
}

// valueOfCopy returns a string or hash in memory of its own.
func (db *database) valueOfCopy(key []byte, entry hashtable.Entry) (value cache.Value) {
	switch entry.Kind() {
	case kindString:
		value.Type, value.Text = cache.String, bytes.Clone(entry.Value())
	case kindHash:
		value.Type = cache.Hash
		h := db.hashIn(key, entry)
		for field, text := range h.all {
			value.Fields = append(value.Fields, bytes.Clone(field), bytes.Clone(text))
		}
	}
	return value
}

// Walk implements cache.RowCache. Leases come first, since one can turn into a copy at any time.
func (e *Engine) Walk(ctx context.Context, visit func([]cache.Key) error) error {
	w := copyWalk{engine: e}
	for _, db := range e.dbs {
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

func (w *copyWalk) leases(db *database) []cache.Key {
	w.engine.lock()
	defer w.engine.unlock()
	w.keys = w.keys[:0]
	for name, held := range db.leases {
		if w.engine.generations.isCurrent(held.tag) {
			w.keys = append(w.keys, cache.Key{DB: db.number, Name: name, Policy: w.engine.generations.policyOf(held.tag)})
		}
	}
	return w.keys
}

func (w *copyWalk) step(db *database, negatives bool) []cache.Key {
	e := w.engine
	e.lock()
	defer e.unlock()
	table := db.keys
	if negatives {
		table = db.negatives
	}
	w.entries, w.cursor = table.Scan(w.entries[:0], w.cursor, entriesPerStep)
	w.names, w.keys = w.names[:0], w.keys[:0]
	for _, entry := range w.entries {
		if tag := entry.Tag(); tag != 0 && !e.isDead(entry) {
			start := len(w.names)
			w.names = append(w.names, entry.Key()...)
			w.keys = append(w.keys, cache.Key{DB: db.number, Name: unsafex.String(w.names[start:]), Policy: e.generations.policyOf(tag)})
		}
	}
	return w.keys
}
