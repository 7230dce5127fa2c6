package pubsub

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// trackRow follows a tracked read of a key under a policy.
func (t *Tracker) trackRow(tx *keyspace.Tx, c trackingClient, dep *cache.KeyDependency) {
	changes, key := dep.Hooks.Changes, unsafex.String(dep.Key)
	switch {
	case c.options.Broadcast:
		if slices.ContainsFunc(c.options.Prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) && changes.Outdated(dep) {
			t.send(c, []string{key})
		}
	case changesUnseen(tx, dep) && !changes.Track(dep, tx.Client.ID), changes.Outdated(dep):
		t.invalidateReaders(key, nil)
	}
}

// changesUnseen reports whether what a key reads as can change without passing the keyspace's hooks.
func changesUnseen(tx *keyspace.Tx, dep *cache.KeyDependency) bool {
	if _, unstored := tx.FindOverlaid(dep.Key); unstored {
		return true
	}
	if e := tx.DB.Keys.Find(dep.Key); e.Exists() {
		return keyspace.IsGrouped(e.Tag())
	}
	return !dep.IsCacheAside()
}

// Invalidate implements cache.Trackers.
func (t *Tracker) Invalidate(_ int64, key string) {
	t.ks.Lock()
	defer t.ks.Unlock()
	t.invalidateReaders(key, nil)
}

// Broadcast implements cache.Trackers.
func (t *Tracker) Broadcast(keys []cache.Key) {
	t.ks.InSlices(len(keys), func(i int) { t.invalidate(unsafex.Bytes(keys[i].Name), nil) })
}

// FlushPrefix implements cache.Trackers.
func (t *Tracker) FlushPrefix(prefix string) {
	t.ks.Lock()
	defer t.ks.Unlock()
	for _, c := range t.clients {
		if slices.ContainsFunc(c.options.Prefixes, func(tracked string) bool { return cache.PrefixesOverlap(tracked, prefix) }) {
			t.send(c, nil)
		}
	}
}

// FlushTracking implements cache.Trackers.
func (t *Tracker) FlushTracking() {
	t.ks.Lock()
	defer t.ks.Unlock()
	t.invalidateAll()
}
