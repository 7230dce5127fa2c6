package engine

import (
	"context"
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
)

// A loaded key may hold a foreign value: one that the application wrote before there was a policy.
// That stays in the keyspace untouched, so snapshots and the log keep it. The row's copy is displaced:
// it lies among the negative entries, which have no value, and is laid over the key for each call that reads it.

func holdsForeign(db *keyspace.DB, key []byte) bool {
	e := db.Find(key)
	return e.Exists() && e.Tag() == 0
}

// storeDisplaced encodes a copy as its shape, and then its text or its fields, each behind its length.
func storeDisplaced(db *keyspace.DB, key []byte, value cache.Value, shape hashtable.Shape) {
	encoded := append([]byte{byte(value.Type)}, value.Text...)
	for _, field := range value.Fields {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(field))), field...)
	}
	if old := db.Negatives.Find(key); old.Exists() && !db.Keyspace.IsDead(old) && !decodeDisplaced(old.Value()).Equal(value) {
		db.ChangedUnseen(key)
	}
	db.ForgetNegative(key)
	e := db.Negatives.Insert(key, shape, len(encoded))
	copy(e.Value(), encoded)
	db.Keyspace.Touch(e)
}

// decodeDisplaced takes the value of an entry of negatives, and refers to it.
func decodeDisplaced(encoded []byte) (value cache.Value) {
	if len(encoded) == 0 {
		return value
	}
	if value.Type, encoded = cache.Type(encoded[0]), encoded[1:]; value.Type == cache.String {
		value.Text = encoded
		return value
	}
	for len(encoded) > 0 {
		length, n := binary.Uvarint(encoded)
		value.Fields, encoded = append(value.Fields, encoded[n:][:length]), encoded[n:][length:]
	}
	return value
}

// overlayDisplaced takes a dependency that isStored has just found to be displaced.
func (c *session) overlayDisplaced(dep *cache.KeyDependency) {
	e := c.engine.ks.DBs[dep.DB].Negatives.Find(dep.Key)
	c.addOverlay(dep, decodeDisplaced(e.Value()), e.ExpireAt())
}

// dropCopy is drop for a client's DEL of a key whose policy hides foreign values.
func dropCopy(db *keyspace.DB, key []byte) (existed bool) {
	if e := db.Negatives.Find(key); e.Exists() && !db.Keyspace.IsDead(e) && !isAbsent(decodeDisplaced(e.Value())) {
		existed = true
		db.ChangedUnseen(key)
	}
	if !holdsForeign(db, key) {
		return db.Drop(key) || existed
	}
	db.Keyspace.ReadCachedRow = true // a replay of the command would delete the value
	db.Forget(key)
	return existed
}

// WalkForeign implements cache.RowCache.
func (e *Engine) WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error {
	var entries []hashtable.Entry
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		e.lock()
		entries, cursor = e.ks.DBs[db].Keys.Scan(entries[:0], cursor, keyspace.EntriesPerStep)
		for _, entry := range entries {
			if entry.Tag() == 0 && !e.ks.IsDead(entry) && wanted(entry.Key()) {
				visit(entry.Key())
			}
		}
		e.unlock()
	}
	return nil
}

// deleteRow is keyspace.Hooks.DeleteRow.
func deleteRow(db *keyspace.DB, dep *cache.KeyDependency) (existed bool) {
	announceNegative(db, dep.Key)
	if dep.Hooks.Hides() {
		return dropCopy(db, dep.Key)
	}
	return db.Drop(dep.Key)
}
