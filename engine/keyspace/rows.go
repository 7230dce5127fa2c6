package keyspace

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A Lease is live while it is in its database's map and its generation is current.
type Lease struct {
	cache.Reservation
	Tag, TagTail uint64
}

// FindCopy returns the value, negative entry or displaced copy that a key has for the policy, or the zero Entry.
func (db *DB) FindCopy(key []byte, policy cache.PolicyID) (e hashtable.Entry, inNegatives bool) {
	e = db.Find(key)
	inNegatives = !e.Exists() || e.Tag() == 0
	if inNegatives {
		e = db.Negatives.Find(key)
		if !e.Exists() || db.Keyspace.IsDead(e) {
			return hashtable.Entry{}, false
		}
		db.Keyspace.Touch(e)
	}
	if !db.Keyspace.IsCopyFor(e, policy) {
		return hashtable.Entry{}, false
	}
	return e, inNegatives
}

func (ks *Keyspace) IsCopyFor(entry hashtable.Entry, policy cache.PolicyID) bool {
	tag := entry.Tag()
	return tag != 0 && ks.Generations.PolicyOf(tag) == policy
}

// Drop removes all that is known of a key: its value, its negative entry and its lease.
func (db *DB) Drop(key []byte) (existed bool) {
	db.Forget(key)
	e := db.Edit(key)
	db.Delete(key, e)
	return e.Exists()
}

// Forget is Drop without the value.
func (db *DB) Forget(key []byte) {
	db.ForgetNegative(key)
	if len(db.Leases) > 0 {
		db.EndLease(unsafex.String(key))
	}
}

// EndLease removes a key's lease, if it has one.
func (db *DB) EndLease(key string) {
	if held := db.Leases[key]; held != nil {
		held.End()
		delete(db.Leases, key)
	}
}

func (db *DB) endLeases() {
	for key := range db.Leases {
		db.EndLease(key)
	}
}

func (db *DB) ForgetNegative(key []byte) {
	if e := db.Negatives.Find(key); e.Exists() {
		db.Negatives.Remove(e)
	}
}

// Overlaid is a temporary database that shadows another for one call, with loaded rows that are not stored under their keys.
type Overlaid struct {
	Over *DB
	Rows *DB // a negative entry there hides a stored copy
}

// DiscardOverlay runs after each outermost call.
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
