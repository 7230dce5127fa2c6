package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/packed"
)

// A field's deadline is that of its entry in the hash's table, so a hash with any is never packed.
// database.expiringHashes has an entry for each such hash, due no later than its soonest field.

func (h *hash) hasDeadlines() bool { return h.table != nil && h.table.Expiring() > 0 }

func (h *hash) isDead(field packed.Entry) bool {
	deadline := field.Deadline()
	return deadline != 0 && deadline < h.db.engine.now
}

// expireFields removes about limit fields whose time has come, and the key if none is left.
// Until it has caught up, the hash's other methods pass over the dead ones.
func (h *hash) expireFields(limit int) {
	e := h.db.engine
	if !h.hasDeadlines() || h.table.Soonest() >= e.now || h.db.number < 0 || e.replaying {
		return
	}
	expired, _ := h.table.AppendExpired(nil, e.now, limit)
	if len(expired) == 0 {
		return
	}
	h.db.willExpireFields(h, expired)
	for _, field := range expired {
		h.table.Remove(field)
	}
	e.stats.ExpiredFields += int64(len(expired))
	running := e.running
	e.running = nil // it is nobody's own change
	h.changed("hexpired")
	e.running = running
}

// readWholeHash is readHash for a command that needs no dead field to be left.
func (c *session) readWholeHash(key []byte) (hash, error) {
	h, err := c.readHash(key)
	h.expireFields(math.MaxInt)
	return h, err
}

// setDeadline gives an existing field a deadline, or with 0 takes it away.
func (h *hash) setDeadline(field []byte, deadline int64) {
	if h.table == nil {
		h.unpack()
	}
	e := h.table.Find(field)
	h.table.WillChange(e)
	h.table.SetDeadline(e, deadline)
	h.db.engine.hashesExpire, h.db.engine.followed = true, true
}

// deadline returns a field's deadline, which is 0 for none.
func (h *hash) deadline(field []byte) (deadline int64, found bool) {
	if h.table == nil {
		_, found = h.get(field)
	} else if e := h.table.Find(field); e.Exists() && !h.isDead(e) {
		return e.Deadline(), true
	}
	return 0, found
}

// soonestField returns a time before which no field of an entry expires, or 0 if none ever does.
func (db *database) soonestField(e packed.Entry) int64 {
	if !e.Exists() || e.Kind() != kindHash {
		return 0
	}
	if h := db.hashIn(nil, e); h.table != nil {
		return h.table.Soonest()
	}
	return 0
}

// scheduleFields brings a key's entry in expiringHashes in line with what the key now holds.
func (db *database) scheduleFields(key []byte) {
	switch due, soonest := db.expiringHashes.Find(key), db.soonestField(db.keys.Find(key)); {
	case due.Exists() && soonest == 0:
		db.expiringHashes.Remove(due)
	case due.Exists():
		db.expiringHashes.SetDeadline(due, soonest)
	case soonest != 0:
		db.expiringHashes.Insert(key, packed.Shape{Deadline: soonest}, 0)
	}
}

// expireSomeFields removes fields whose time has come though nobody asked for them.
func (db *database) expireSomeFields() (more bool) {
	due, more := db.expiringHashes.AppendExpired(nil, db.engine.now, entriesPerStep/8)
	for _, e := range due {
		key := append([]byte(nil), e.Key()...)
		db.expiringHashes.Remove(e)
		if e = db.find(key); db.soonestField(e) != 0 {
			h := db.hashIn(key, e)
			h.expireFields(entriesPerStep)
			db.scheduleFields(key)
		}
	}
	return more || len(due) > 0
}
