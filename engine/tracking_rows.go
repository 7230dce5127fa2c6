package engine

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// trackRow follows a tracked read of a key under a policy.
func (c *session) trackRow(dep *cache.KeyDependency) {
	changes, key := dep.Hooks.Changes, unsafex.String(dep.Key)
	switch {
	case c.tracking.broadcast:
		if slices.ContainsFunc(c.tracking.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) && changes.Outdated(dep) {
			c.sendInvalidation([]string{key})
		}
	case c.changesUnseen(dep) && !changes.Track(dep, c.tx.Client.ID), changes.Outdated(dep):
		c.engine.invalidateReaders(dep.Key, nil)
	}
}

// changesUnseen reports whether what a key reads as can change without passing the keyspace's hooks.
func (c *session) changesUnseen(dep *cache.KeyDependency) bool {
	if _, unstored := c.tx.FindOverlaid(dep.Key); unstored {
		return true
	}
	if e := c.tx.DB.Keys.Find(dep.Key); e.Exists() {
		return keyspace.IsGrouped(e.Tag())
	}
	return dep.Hooks.Written == nil
}

// Invalidate implements cache.Trackers.
func (e *Engine) Invalidate(_ int64, key string) {
	e.lock()
	defer e.unlock()
	e.invalidateReaders(unsafex.Bytes(key), nil)
}

// Broadcast implements cache.Trackers.
func (e *Engine) Broadcast(keys []cache.Key) {
	e.ks.InSlices(len(keys), func(i int) { e.invalidate(unsafex.Bytes(keys[i].Name), nil) })
}

// FlushPrefix implements cache.Trackers.
func (e *Engine) FlushPrefix(prefix string) {
	e.lock()
	defer e.unlock()
	flushed := map[*session]bool{}
	for tracked, sessions := range e.tracker.prefixes {
		for c := range sessions {
			if cache.PrefixesOverlap(tracked, prefix) && !flushed[c] {
				flushed[c] = true
				c.sendInvalidation(nil)
			}
		}
	}
}

// FlushTracking implements cache.Trackers.
func (e *Engine) FlushTracking() {
	e.lock()
	defer e.unlock()
	e.invalidateAll()
}
