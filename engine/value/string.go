package value

import (
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// Overwrite returns a part of a string, to be written to in place. A long one may have been pinned.
func Overwrite(db *keyspace.DB, e hashtable.Entry, offset, length int) []byte {
	part := e.Value()[offset:][:length]
	db.Keyspace.Arena.WillWrite(e.Ref(), part)
	return part
}

// ExtendString pads a string with zero bytes to at least length, creating it if it is missing.
func ExtendString(db *keyspace.DB, key []byte, e hashtable.Entry, length int) hashtable.Entry {
	old := len(Of(e))
	switch {
	case !e.Exists():
		e = db.Put(key, e, hashtable.Shape{Kind: keyspace.KindString}, length)
	case length > old:
		e = db.Keys.Splice(e, old, 0, length-old)
	}
	arena.Zero(e.Value()[old:])
	return e
}

// RewriteString changes a string's bytes and nothing else of its key.
func RewriteString(db *keyspace.DB, key []byte, e hashtable.Entry, value []byte) {
	if e.Exists() && len(e.Value()) == len(value) {
		bulk.Copy(Overwrite(db, e, 0, len(value)), value)
	} else {
		db.PutValue(key, e, keptShape(e, keyspace.KindString), value)
	}
}
