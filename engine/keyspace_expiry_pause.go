package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// spares reports whether a command must leave a dead entry in place. A write cannot, as it may make the key anew.
func (c *session) spares(e hashtable.Entry) bool {
	return c.engine.paused.Load() && e.Tag() == 0 && c.call.Spec.Is(command.ReadOnly)
}

// findSparing is database.find for a read.
func (c *session) findSparing(key []byte) hashtable.Entry {
	if e := c.db.keys.Find(key); e.Exists() && c.engine.isDead(e) && c.spares(e) {
		return hashtable.Entry{}
	}
	return c.db.find(key)
}
