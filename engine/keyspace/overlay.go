package keyspace

import "github.com/tiercel-cache/tiercel/engine/ds/hashtable"

// Overlaid is a temporary database that shadows another for one call, with loaded rows that are not stored under their keys.
type Overlaid struct {
	Over *DB
	Rows *DB // a negative entry there hides a stored copy
}

func (tx *Tx) DiscardOverlay() {
	for _, o := range tx.Overlay {
		o.Rows.Discard()
	}
	tx.Overlay = nil
}

func (tx *Tx) OverlayOf(db *DB) *DB {
	for _, o := range tx.Overlay {
		if o.Over == db {
			return o.Rows
		}
	}
	return nil
}

func (tx *Tx) FindOverlaid(key []byte) (e hashtable.Entry, overlaid bool) {
	rows := tx.OverlayOf(tx.DB)
	if rows == nil {
		return hashtable.Entry{}, false
	}
	e = rows.Keys.Find(key)
	overlaid = e.Exists() || rows.Negatives.Find(key).Exists()
	tx.Keyspace.ReadCachedRow = tx.Keyspace.ReadCachedRow || overlaid
	return e, overlaid
}
