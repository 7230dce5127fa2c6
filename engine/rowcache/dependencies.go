package rowcache

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// LacksAny reports whether a call must wait for a load.
func (c *Cache) LacksAny(deps []cache.KeyDependency) bool {
	for i := range deps {
		if c.lacks(&deps[i]) {
			return true
		}
	}
	return false
}

func (c *Cache) lacks(dep *cache.KeyDependency) bool {
	return dep.Loads && !dep.IsLoaded() && !c.isStored(dep)
}

// isStored reports whether the key has a copy that the call may use, and sets dep.Displaced.
func (c *Cache) isStored(dep *cache.KeyDependency) bool {
	db, hooks := c.ks.DBs[dep.DB], dep.Hooks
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
	case !endsWithin(c.ks, e, hooks.StaleWindow):
		return true
	case hooks.OnStaleRead == nil:
		return false
	}
	if _, loading := c.leases.find(dep.DB, unsafex.String(dep.Key)); !loading {
		hooks.OnStaleRead(dep.Key)
	}
	return true
}

const errNotLoaded resp.Error = "TRYAGAIN the key is not cached, and cannot be loaded in the middle of a transaction or script; " +
	"a script must name it among its KEYS"

// Before readies the keys of a call that has dependencies, or returns why it may not run.
// The caller discards the Tx's overlay once the outermost call is over.
func (c *Cache) Before(tx *keyspace.Tx, call *store.Call) error {
	if !tx.Nested {
		c.overlayLoads(tx, call.Dependencies)
	} else if !c.overlayStored(tx, call.Dependencies) {
		return errNotLoaded
	}
	if needsTagging(tx, call) {
		return c.aside.before(call.Dependencies)
	}
	return nil
}

// After follows a call that Before has let run.
func (c *Cache) After(tx *keyspace.Tx, call *store.Call) {
	if needsTagging(tx, call) {
		c.aside.after(call.Dependencies, tx.Nested)
	}
	if dep := &call.Dependencies[0]; call.WantVersion && dep.Hooks.StaleWindow > 0 {
		// A read in the copy's stale window must come here, to have it loaded again.
		if e := tx.DB.Keys.Find(dep.Key); e.Exists() {
			call.Result.Version = call.Result.Version.Until(e.ExpireAt() - dep.Hooks.StaleWindow.Milliseconds())
		}
	}
}

// overlayLoads is for an outermost call, which lacks nothing. A stored copy wins over a load, as it is no older.
func (c *Cache) overlayLoads(tx *keyspace.Tx, deps []cache.KeyDependency) {
	for i := range deps {
		if dep := &deps[i]; dep.Load != nil && !dep.IsCacheAside() && !c.isStored(dep) {
			addOverlay(tx, dep, dep.Load.Value, expireAfter(c.ks, dep.Load.Value.TTL))
		} else if dep.Displaced {
			overlayDisplaced(tx, dep)
		}
	}
}

// overlayStored is for a command of a transaction or script, which cannot wait for a load.
func (c *Cache) overlayStored(tx *keyspace.Tx, deps []cache.KeyDependency) (hasAll bool) {
	for i := range deps {
		dep := &deps[i]
		if !dep.Loads || dep.IsCacheAside() {
			continue
		}
		if _, overlaid := tx.FindOverlaid(dep.Key); overlaid {
			continue
		}
		dep.ServeStale = dep.StaleIfError
		if !c.isStored(dep) {
			return false
		}
		if dep.Displaced {
			overlayDisplaced(tx, dep)
		}
	}
	return true
}

// overlayDisplaced takes a dependency that isStored has just found to be displaced.
func overlayDisplaced(tx *keyspace.Tx, dep *cache.KeyDependency) {
	e := tx.Keyspace.DBs[dep.DB].Negatives.Find(dep.Key)
	addOverlay(tx, dep, decodeDisplaced(e.Value()), e.ExpireAt())
}

func addOverlay(tx *keyspace.Tx, dep *cache.KeyDependency, row cache.Value, expireAt int64) {
	db := tx.Keyspace.DBs[dep.DB]
	rows := tx.OverlayOf(db)
	if rows == nil {
		rows = tx.Keyspace.NewTempDB()
		tx.Overlay = append(tx.Overlay, keyspace.Overlaid{Over: db, Rows: rows})
	}
	switch {
	case rows.Keys.Find(dep.Key).Exists() || rows.Negatives.Find(dep.Key).Exists():
	case !row.Exists():
		rows.Negatives.Insert(dep.Key, hashtable.Shape{}, 0)
	default:
		putCopy(rows, dep.Key, hashtable.Entry{}, hashtable.Shape{ExpireAt: expireAt}, row)
	}
}
