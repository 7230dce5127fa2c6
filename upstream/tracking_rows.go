package upstream

import (
	"maps"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// The upstream tracks the values that it holds. Read-through tracks the rest of what a key under a policy can read as.

// allKeysReply stands for all keys in an invalidation.
var allKeysReply = Reply("_\r\n")

// trackRows tracks the rows that a finished call has read, given its resolved dependencies.
func (t *tracking) trackRows(call *store.Call, deps []cache.KeyDependency) {
	if len(deps) == 0 {
		return
	}
	for i := range call.Queued {
		n := min(len(call.Queued[i].Dependencies), len(deps))
		t.trackRows(&call.Queued[i], deps[:n])
		deps = deps[n:]
	}
	if !call.Spec.Is(command.ReadOnly) && call.Spec.Group != command.GroupScripting {
		return
	}
	for i := range deps {
		if dep := &deps[i]; !t.mayKeep(dep) {
			t.invalidateKeys([][]byte{dep.Key})
		}
	}
}

// invalidateReads follows commands whose reads the upstream has not tracked.
func (t *tracking) invalidateReads(calls []store.Call) {
	var keys [][]byte
	for i := range calls {
		switch call := &calls[i]; {
		case call.Reply != nil:
		case call.Spec.Group == command.GroupScripting:
			t.invalidate(allKeysReply) // it may have read any
			return
		case call.Spec.Is(command.ReadOnly):
			for _, key := range call.Spec.AppendKeys(nil, call.Args) {
				keys = append(keys, call.Args[key.Index])
			}
		}
	}
	t.invalidateKeys(keys)
}

func (t *tracking) mayKeep(dep *cache.KeyDependency) bool {
	changes, key := dep.Hooks.Changes, unsafex.String(dep.Key)
	switch {
	case t.client.Broadcast.Load():
		return !t.matchesPrefix(key) || !changes.Outdated(dep)
	case !changesUnseen(dep) && (!t.noLoop || isCacheAside(dep)): // NOLOOP hides the end of a value that was overlaid for the read
		return !changes.Outdated(dep)
	}
	t.mu.Lock()
	t.rows[strings.Clone(key)] = true
	t.mu.Unlock()
	return changes.Track(dep, t.client.ID)
}

// changesUnseen reports whether what was read for a dependency can change while the upstream's key does not.
func changesUnseen(dep *cache.KeyDependency) bool {
	if isCacheAside(dep) {
		return dep.Hooks.Remote.Group(dep.Key) != 0
	}
	return dep.Load == nil || !dep.Load.InKey || dep.Load.Grouped
}

func (t *tracking) matchesPrefix(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// relayKeys passes on the upstream's invalidation of some keys, but for the sidecars' own, or of all.
func (t *tracking) relayKeys(names Reply) {
	if names.IsNull() {
		t.store.near.versions.BumpAll()
		t.invalidate(names)
		return
	}
	var keys [][]byte
	for _, name := range names.Items() {
		if key := name.Bytes(); !t.store.copies.isOwn(key) {
			keys = append(keys, key)
		}
	}
	t.invalidateKeys(keys)
}

func (cs *copyState) isOwn(name []byte) bool {
	text := unsafex.String(name)
	return strings.HasPrefix(text, sourcePrefix) || cs.prefix != "" && (strings.HasPrefix(text, cs.prefix) || strings.HasPrefix(text, "tiercel:fleet:"))
}

// invalidateKeys invalidates L1 first, whose own invalidation may be late: the application may read again on another connection.
func (t *tracking) invalidateKeys(keys [][]byte) {
	if len(keys) == 0 {
		return
	}
	nc := &t.store.near
	t.mu.Lock()
	for _, key := range keys {
		nc.versions.Bump(nc.hash(key))
		delete(t.rows, string(key))
	}
	t.mu.Unlock()
	var w resp.Writer
	w.Command(keys...)
	t.invalidate(w.Buf)
}

// setTracker takes nil for a client that has stopped tracking.
func (s *Store) setTracker(client int64, t *tracking) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.tracking, client); t != nil {
		s.tracking[client] = t
	}
}

func (s *Store) trackers() []*tracking {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tracking))
}

// HasTrackers reports whether any client tracks keys.
func (s *Store) HasTrackers() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tracking) > 0
}

// Invalidate implements cache.Trackers.
func (s *Store) Invalidate(client int64, key string) {
	s.mu.Lock()
	t := s.tracking[client]
	s.mu.Unlock()
	if t != nil && t.awaitsRow(key) {
		t.invalidateKeys([][]byte{unsafex.Bytes(key)})
	}
}

func (t *tracking) awaitsRow(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rows[key]
}

// Broadcast implements cache.Trackers.
func (s *Store) Broadcast(keys []cache.Key) {
	for _, t := range s.trackers() {
		var names [][]byte
		for _, key := range keys {
			if t.matchesPrefix(key.Name) {
				names = append(names, unsafex.Bytes(key.Name))
			}
		}
		t.invalidateKeys(names)
	}
}

// FlushPrefix implements cache.Trackers.
func (s *Store) FlushPrefix(prefix string) {
	for _, t := range s.trackers() {
		t.mu.Lock()
		overlaps := slices.ContainsFunc(t.prefixes, func(own string) bool { return cache.PrefixesOverlap(own, prefix) })
		t.mu.Unlock()
		if overlaps {
			t.invalidate(allKeysReply)
		}
	}
}

// FlushTracking implements cache.Trackers.
func (s *Store) FlushTracking() {
	for _, t := range s.trackers() {
		t.invalidate(allKeysReply)
	}
}
