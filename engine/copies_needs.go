package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/packed"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// overlaid stands in for one database's keys while a call runs on loaded rows that are not stored under their keys.
type overlaid struct {
	over *database
	rows *database // a null marker there hides a stored copy
}

// Probe implements store.Conn.
func (c *session) Probe(calls []store.Call) {
	c.engine.lock()
	defer c.engine.unlock()
	for i := range calls {
		for n := range calls[i].Dependencies {
			need := &calls[i].Dependencies[n]
			need.Missing = c.lacks(need)
		}
	}
}

// isStored reports whether the key has a copy that the call may use.
func (c *session) isStored(need *cache.KeyDependency) bool {
	db, rules := c.engine.dbs[need.DB], need.Hooks
	if need.ExceedsColumnWidth {
		return db.find(need.Key).Exists()
	}
	e, inNulls := db.findCopy(need.Key, need.Policy)
	need.Displaced = inNulls && len(e.Value()) > 0
	switch {
	case !e.Exists():
		return false
	case need.ServeStale:
		return true
	case need.BypassCache:
		return isProvisional(e.Tag())
	case !c.engine.endsWithin(e, rules.StaleWindow):
		return true
	case rules.OnStaleRead == nil:
		return false
	}
	if _, loading := db.liveLease(unsafex.String(need.Key)); !loading {
		rules.OnStaleRead(need.Key)
	}
	return true
}

func (c *session) lacks(need *cache.KeyDependency) bool {
	loaded := need.Load != nil && need.Load.Done() && need.Load.Err == nil
	return need.Loads && !loaded && !c.isStored(need)
}

func (c *session) lacksAny(needs []cache.KeyDependency) bool {
	for i := range needs {
		if c.lacks(&needs[i]) {
			return true
		}
	}
	return false
}

// runWithNeeds runs a call that lacks nothing. A stored copy wins over a load, as it is no older.
func (c *session) runWithNeeds(call *store.Call) {
	for i := range call.Dependencies {
		if need := &call.Dependencies[i]; need.Load != nil && need.Hooks.Written == nil && !c.isStored(need) {
			c.lay(need, need.Load.Value, c.engine.deadlineOf(need.Load.Value))
		} else if need.Displaced {
			c.layDisplaced(need)
		}
	}
	if call.Queued == nil && hasWrittenKeys(call) {
		c.runOnWrittenKeys(call)
	} else {
		c.run(call)
	}
	if need := &call.Dependencies[0]; call.WantStamp && need.Hooks.StaleWindow > 0 {
		// A read in the copy's grace must come here, to have it loaded again.
		if e := c.db.keys.Find(need.Key); e.Exists() {
			call.Stamp = call.Stamp.Until(e.Deadline() - need.Hooks.StaleWindow.Milliseconds())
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

// runNestedWithNeeds runs a command of a transaction or script, which cannot wait for a load.
func (c *session) runNestedWithNeeds(call *store.Call) {
	for i := range call.Dependencies {
		need := &call.Dependencies[i]
		if !need.Loads || need.Hooks.Written != nil {
			continue
		}
		if _, overlaid := c.findOverlaid(need.Key); overlaid {
			continue
		}
		if need.ServeStale = need.StaleIfError; !c.isStored(need) {
			c.refuse(call, errNotLoaded)
			return
		}
		if need.Displaced {
			c.layDisplaced(need)
		}
	}
	c.runOnWrittenKeys(call)
}

// refuse answers a call without running it.
func (c *session) refuse(call *store.Call, err error) {
	call.Start = c.out.Len()
	c.out.Error(err)
	call.End = c.out.Len()
}

func (c *session) lay(need *cache.KeyDependency, value cache.Value, deadline int64) {
	db := c.engine.dbs[need.DB]
	rows := c.overlayOf(db)
	if rows == nil {
		rows = c.engine.newDraft()
		c.overlay = append(c.overlay, overlaid{db, rows})
	}
	switch {
	case rows.keys.Find(need.Key).Exists() || rows.nulls.Find(need.Key).Exists():
	case isAbsent(value):
		rows.nulls.Insert(need.Key, packed.Shape{}, 0)
	default:
		rows.putLoaded(need.Key, packed.Entry{}, packed.Shape{Deadline: deadline}, value)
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

func (c *session) findOverlaid(key []byte) (e packed.Entry, overlaid bool) {
	rows := c.overlayOf(c.db)
	if rows == nil {
		return packed.Entry{}, false
	}
	e = rows.keys.Find(key)
	overlaid = e.Exists() || rows.nulls.Find(key).Exists()
	c.engine.metCopy = c.engine.metCopy || overlaid
	return e, overlaid
}
