package cache

import "slices"

// Changes tells of changes to the rows behind a policy's keys. A store's own WATCH and tracking see
// only what happens to the values that it holds, which misses an inserted row, a dropped group and a
// row that was answered without being stored. A store may call it under its lock.
type Changes interface {
	// Watch returns a test of whether a key's row may have changed since the call.
	Watch(key []byte) (changed func() bool)
	// Outdated reports whether a read's row has changed since the read arrived, or could do so unseen.
	Outdated(dep *KeyDependency) bool
	// Track has Trackers.Invalidate called once, when the row changes or somewhat sooner. If it
	// reports false, the client must not keep the reply.
	Track(dep *KeyDependency, client int64) bool
}

// Trackers is a store's clients that use CLIENT TRACKING. It is called with nothing locked.
type Trackers interface {
	// Invalidate ends a Changes.Track. The client may have gone.
	Invalidate(client int64, key string)
	// Broadcast tells those in broadcast mode that some keys have changed.
	Broadcast(keys []Key)
	// FlushPrefix makes those in broadcast mode forget everything, if they may hold a key with this prefix.
	FlushPrefix(prefix string)
	// FlushTracking makes them all forget everything.
	FlushTracking()
}

// PrefixesOverlap reports whether some key has both prefixes.
func PrefixesOverlap(a, b string) bool {
	n := min(len(a), len(b))
	return a[:n] == b[:n]
}

// WatchedRows holds the rows behind one client's watched keys.
type WatchedRows []func() bool

// Add takes the dependencies of a WATCH.
func (w *WatchedRows) Add(deps []KeyDependency) {
	for i := range deps {
		*w = append(*w, deps[i].Hooks.Changes.Watch(deps[i].Key))
	}
}

// Changed reports whether EXEC must fail.
func (w WatchedRows) Changed() bool {
	return slices.ContainsFunc(w, func(changed func() bool) bool { return changed() })
}
