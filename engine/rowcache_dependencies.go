package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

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
	db, hooks := c.engine.ks.DBs[dep.DB], dep.Hooks
	if dep.ExceedsColumnWidth {
		return db.Find(dep.Key).Exists()
	}
	e, inNegatives := db.FindCopy(dep.Key, dep.Policy)
	dep.Displaced = inNegatives && len(e.Value()) > 0
	switch {
	case !e.Exists():
		return false
	case dep.ServeStale:
		return true
	case dep.BypassCache:
		return keyspace.IsTTLCapped(e.Tag())
	case !c.engine.endsWithin(e, hooks.StaleWindow):
		return true
	case hooks.OnStaleRead == nil:
		return false
	}
	if _, loading := liveLease(db, unsafex.String(dep.Key)); !loading {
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

// beforeRows readies the keys of a call that has dependencies. If the call may not run, it writes the reply.
func (c *session) beforeRows(call *store.Call) (mayRun bool) {
	if !c.tx.Nested {
		c.overlayLoads(call)
	} else if !c.overlayStored(call) {
		c.refuse(call, errNotLoaded)
		return false
	}
	return !c.tagsWrites(call) || c.beforeWrites(call)
}

// afterRows runs after a call that beforeRows has let run.
func (c *session) afterRows(call *store.Call) {
	if c.tagsWrites(call) {
		c.afterWrites(call)
	}
	if dep := &call.Dependencies[0]; call.WantStamp && dep.Hooks.StaleWindow > 0 {
		// A read in the copy's stale window must come here, to have it loaded again.
		if e := c.tx.DB.Keys.Find(dep.Key); e.Exists() {
			call.Result.Stamp = call.Result.Stamp.Until(e.ExpireAt() - dep.Hooks.StaleWindow.Milliseconds())
		}
	}
}

// overlayLoads is for an outermost call, which lacks nothing. A stored copy wins over a load, as it is no older.
func (c *session) overlayLoads(call *store.Call) {
	for i := range call.Dependencies {
		if dep := &call.Dependencies[i]; dep.Load != nil && dep.Hooks.Written == nil && !c.isStored(dep) {
			c.addOverlay(dep, dep.Load.Value, expireAtOf(c.engine.ks, dep.Load.Value))
		} else if dep.Displaced {
			c.overlayDisplaced(dep)
		}
	}
}

const errNotLoaded resp.Error = "TRYAGAIN the key is not cached, and cannot be loaded in the middle of a transaction or script; " +
	"a script must name it among its KEYS"

// overlayStored is for a command of a transaction or script, which cannot wait for a load.
func (c *session) overlayStored(call *store.Call) (hasAll bool) {
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		if !dep.Loads || dep.Hooks.Written != nil {
			continue
		}
		if _, overlaid := c.tx.FindOverlaid(dep.Key); overlaid {
			continue
		}
		if dep.ServeStale = dep.StaleIfError; !c.isStored(dep) {
			return false
		}
		if dep.Displaced {
			c.overlayDisplaced(dep)
		}
	}
	return true
}

func (c *session) addOverlay(dep *cache.KeyDependency, value cache.Value, expireAt int64) {
	db := c.engine.ks.DBs[dep.DB]
	rows := c.tx.OverlayOf(db)
	if rows == nil {
		rows = c.engine.ks.NewTempDB()
		c.tx.Overlay = append(c.tx.Overlay, keyspace.Overlaid{Over: db, Rows: rows})
	}
	switch {
	case rows.Keys.Find(dep.Key).Exists() || rows.Negatives.Find(dep.Key).Exists():
	case isAbsent(value):
		rows.Negatives.Insert(dep.Key, hashtable.Shape{}, 0)
	default:
		putLoaded(rows, dep.Key, hashtable.Entry{}, hashtable.Shape{ExpireAt: expireAt}, value)
	}
}
