package keyspace

import "github.com/tiercel-cache/tiercel/engine/ds/hashtable"

func (db *DB) ExpireKey(key []byte, e hashtable.Entry, expireAt int64) {
	if expireAt <= db.Keyspace.Now {
		db.Delete(key, e)
		return
	}
	db.Keys.SetExpireAt(e, expireAt)
	db.Changed(key, ClassGeneric, "expire")
}

func (db *DB) Persist(key []byte, e hashtable.Entry) (hadTTL bool) {
	if e.ExpireAt() == 0 {
		return false
	}
	db.Keys.SetExpireAt(e, 0)
	db.Changed(key, ClassGeneric, "persist")
	return true
}

// ExpireSome removes keys whose time has come though nobody asked for them.
func (db *DB) ExpireSome() (more bool) {
	var scratch [64]hashtable.Entry
	expired, moreKeys := db.Keys.AppendExpired(scratch[:0], db.Keyspace.Now, EntriesPerStep)
	for _, e := range expired {
		db.DeleteExpired(e)
	}
	expired, moreNegatives := db.Negatives.AppendExpired(scratch[:0], db.Keyspace.Now, EntriesPerStep)
	for _, e := range expired {
		db.Negatives.Remove(e)
	}
	return moreKeys || moreNegatives
}

// FieldExpiry is what the keyspace needs to know of hashes, to remove their fields on time.
type FieldExpiry interface {
	// Soonest returns a time before which no field of a hash expires, or 0 if none ever does.
	Soonest(db *DB, hash hashtable.Entry) int64
	// ExpireSome removes some of the fields whose time has come, and the key if none is left.
	ExpireSome(db *DB, key []byte, hash hashtable.Entry)
}

// ExpectFieldExpiry runs when a field gets an expiry time. Until the first does, hashes pay nothing for them.
func (ks *Keyspace) ExpectFieldExpiry(fields FieldExpiry) { ks.fieldExpiry, ks.observed = fields, true }

// FieldsExpire reports whether any field has ever had an expiry time.
func (ks *Keyspace) FieldsExpire() bool { return ks.fieldExpiry != nil }

func (db *DB) soonestField(e hashtable.Entry) int64 {
	if !db.Keyspace.FieldsExpire() || !e.Exists() || e.Kind() != KindHash {
		return 0
	}
	return db.Keyspace.fieldExpiry.Soonest(db, e)
}

// ScheduleFields brings a key's entry in ExpiringHashes in line with what the key now holds.
func (db *DB) ScheduleFields(key []byte) {
	if !db.Keyspace.FieldsExpire() {
		return
	}
	switch due, soonest := db.ExpiringHashes.Find(key), db.soonestField(db.Keys.Find(key)); {
	case due.Exists() && db.beingExpired.Exists() && due.Ref() == db.beingExpired.Ref(): // it must outlast the use of its key
	case due.Exists() && soonest == 0:
		db.ExpiringHashes.Remove(due)
	case due.Exists():
		db.ExpiringHashes.SetExpireAt(due, soonest)
	case soonest != 0:
		db.ExpiringHashes.Insert(key, hashtable.Shape{ExpireAt: soonest}, 0)
	}
}

// ExpireSomeFields removes fields whose time has come though nobody asked for them.
func (db *DB) ExpireSomeFields() (more bool) {
	due, more := db.ExpiringHashes.AppendExpired(nil, db.Keyspace.Now, EntriesPerStep/8)
	for _, e := range due {
		key := e.Key()
		db.beingExpired = e
		if hash := db.Find(key); db.soonestField(hash) != 0 {
			db.Keyspace.fieldExpiry.ExpireSome(db, key, hash)
		}
		db.beingExpired = hashtable.Entry{}
		if soonest := db.soonestField(db.Keys.Find(key)); soonest != 0 {
			db.ExpiringHashes.Reschedule(e, soonest)
		} else {
			db.ExpiringHashes.Remove(e)
		}
	}
	return more || len(due) > 0
}
