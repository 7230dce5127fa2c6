package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// overlaid is a temporary database that shadows another for one call, with loaded rows that are not stored under their keys.
type overlaid struct {
	over *database
	rows *database // a negative entry there hides a stored copy
}

// Probe implements store.Conn.
func (c *session) Probe(calls []store.Call) {
	c.engine.lock()
	defer c.engine.unlock()
	for i := range calls {
		for n := range calls[i].Dependencies {
			dep := &calls[i].Dependencies[n]
			dep.Missing = c.lacks(dep)
		}
	}
}

// isStored reports whether the key has a copy that the call may use.
func (c *session) isStored(dep *cache.KeyDependency) bool {
	db, hooks := c.engine.dbs[dep.DB], dep.Hooks
	if dep.ExceedsColumnWidth {
		return db.find(dep.Key).Exists()
	}
	e, inNegatives := db.findCopy(dep.Key, dep.Policy)
	dep.Displaced = inNegatives && len(e.Value()) > 0
	switch {
	case !e.Exists():
		return false
	case dep.ServeStale:
		return true
	case dep.BypassCache:
		return isTTLCapped(e.Tag())
	case !c.engine.endsWithin(e, hooks.StaleWindow):
		return true
	case hooks.OnStaleRead == nil:
		return false
	}
	if _, loading := db.liveLease(unsafex.String(dep.Key)); !loading {
		hooks.OnStaleRead(dep.Key)
	}
	return true
}

func (c *session) lacks(dep *cache.KeyDependency) bool {
	loaded := dep.Load != nil && dep.Load.Done() && dep.Load.Err == nil
	return dep.Loads && !loaded && !c.isStored(dep)
}

func (c *session) lacksAny(deps []cache.KeyDependency) bool {
	for i := range deps {
		if c.lacks(&deps[i]) {
			return true
		}
	}
	return false
}

// runWithDependencies runs a call that lacks nothing. A stored copy wins over a load, as it is no older.
func (c *session) runWithDependencies(call *store.Call) {
	for i := range call.Dependencies {
		if dep := &call.Dependencies[i]; dep.Load != nil && dep.Hooks.Written == nil && !c.isStored(dep) {
			c.addOverlay(dep, dep.Load.Value, c.engine.expireAtOf(dep.Load.Value))
		} else if dep.Displaced {
			c.overlayDisplaced(dep)
		}
	}
	if call.Queued == nil && hasWrittenKeys(call) {
		c.runOnWrittenKeys(call)
	} else {
		c.run(call)
	}
	if dep := &call.Dependencies[0]; call.WantStamp && dep.Hooks.StaleWindow > 0 {
		// A read in the copy's stale window must come here, to have it loaded again.
		if e := c.db.keys.Find(dep.Key); e.Exists() {
			call.Result.Stamp = call.Result.Stamp.Until(e.ExpireAt() - dep.Hooks.StaleWindow.Milliseconds())
		}
	}
}

func (c *session) discardOverlay() {
	for _, o := range c.overlay {
		o.rows.discard()
	}
	c.overlay = nil
}

const errNotLoaded resp.Error = "TRYAGAIN the key is not cached, and cannot be loaded in the middle of a transaction or script; " +
	"a script must name it among its KEYS"

// runNestedWithDependencies runs a command of a transaction or script, which cannot wait for a load.
func (c *session) runNestedWithDependencies(call *store.Call) {
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		if !dep.Loads || dep.Hooks.Written != nil {
			continue
		}
		if _, overlaid := c.findOverlaid(dep.Key); overlaid {
			continue
		}
		if dep.ServeStale = dep.StaleIfError; !c.isStored(dep) {
			c.refuse(call, errNotLoaded)
			return
		}
		if dep.Displaced {
			c.overlayDisplaced(dep)
		}
	}
	c.runOnWrittenKeys(call)
}

// refuse answers a call without running it.
func (c *session) refuse(call *store.Call, err error) {
	call.Result.Start = c.out.Len()
	c.out.Error(err)
	call.Result.End = c.out.Len()
}

func (c *session) addOverlay(dep *cache.KeyDependency, value cache.Value, expireAt int64) {
	db := c.engine.dbs[dep.DB]
	rows := c.overlayOf(db)
	if rows == nil {
		rows = c.engine.newTempDB()
		c.overlay = append(c.overlay, overlaid{db, rows})
	}
	switch {
	case rows.keys.Find(dep.Key).Exists() || rows.negatives.Find(dep.Key).Exists():
	case isAbsent(value):
		rows.negatives.Insert(dep.Key, hashtable.Shape{}, 0)
	default:
		rows.putLoaded(dep.Key, hashtable.Entry{}, hashtable.Shape{ExpireAt: expireAt}, value)
	}
}

func (c *session) overlayOf(db *database) *database {
	for _, o := range c.overlay {
		if o.over == db {
			return o.rows
		}
	}
	return nil
}

func (c *session) findOverlaid(key []byte) (e hashtable.Entry, overlaid bool) {
	rows := c.overlayOf(c.db)
	if rows == nil {
		return hashtable.Entry{}, false
	}
	e = rows.keys.Find(key)
	overlaid = e.Exists() || rows.negatives.Find(key).Exists()
	c.engine.readCachedRow = c.engine.readCachedRow || overlaid
	return e, overlaid
}
