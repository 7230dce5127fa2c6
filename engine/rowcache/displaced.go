package rowcache

import (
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

// storeDisplaced encodes a copy as its type, and then its text or its fields, each behind its length.
func storeDisplaced(db *keyspace.DB, key []byte, row cache.Value, shape hashtable.Shape) {
	encoded := append([]byte{byte(row.Type)}, row.Text...)
	for _, field := range row.Fields {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(field))), field...)
	}
	if old, found := findDisplaced(db, key); found && !old.Equal(row) {
		db.ChangedUnseen(key)
	}
	db.ForgetNegative(key)
	e := db.Negatives.Insert(key, shape, len(encoded))
	copy(e.Value(), encoded)
	db.Keyspace.Touch(e)
}

// findDisplaced returns a key's displaced copy, which is Nil for a negative entry.
func findDisplaced(db *keyspace.DB, key []byte) (row cache.Value, found bool) {
	if e := db.Negatives.Find(key); e.Exists() && !db.Keyspace.IsDead(e) {
		return decodeDisplaced(e.Value()), true
	}
	return row, false
}

// decodeDisplaced takes the value of an entry of Negatives, and refers to it.
func decodeDisplaced(encoded []byte) (row cache.Value) {
	if len(encoded) == 0 {
		return row
	}
	row.Type, encoded = cache.Type(encoded[0]), encoded[1:]
	if row.Type == cache.String {
		row.Text = encoded
		return row
	}
	for len(encoded) > 0 {
		length, n := binary.Uvarint(encoded)
		row.Fields, encoded = append(row.Fields, encoded[n:][:length]), encoded[n:][length:]
	}
	return row
}

// deleteRow is a client's DEL of a key under a policy. It spares a foreign value that the policy hides,
// and takes the deletion of a negative entry as word that the row is there now.
func deleteRow(db *keyspace.DB, dep *cache.KeyDependency) (existed bool) {
	if row, found := findDisplaced(db, dep.Key); found && (!row.Exists() || dep.Hooks.Hides()) {
		existed = row.Exists()
		db.ChangedUnseen(dep.Key)
	}
	if !dep.Hooks.Hides() || !holdsForeign(db, dep.Key) {
		return db.Drop(dep.Key) || existed
	}
	db.Keyspace.ReadCachedRow = true // a replay of the command would delete the value
	db.Forget(dep.Key)
	return existed
}
