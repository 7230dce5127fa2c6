// Package tracking relays CLIENT TRACKING. The upstream tracks the values that it holds, and read-through
// tracks the rest of what a key under a policy can read as. A Session merges the two for one client.
// The options and messages are those of internal/tracking.
package tracking

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
)

// A Registry holds the clients that track keys, and implements cache.Trackers. It is safe for concurrent use.
type Registry struct {
	L1 *nearcache.Cache
	// IsOwnKey reports whether a key is one of the sidecars' own, of which clients hear nothing.
	IsOwnKey func(key []byte) bool
	// Client returns the client with an ID, or nil.
	Client func(id int64) *store.Client

	mu       sync.Mutex
	sessions map[int64]*Session
}

// set takes nil for a client that has stopped tracking.
func (r *Registry) set(id int64, s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions == nil {
		r.sessions = map[int64]*Session{}
	}
	r.sessions[id] = s
	if s == nil {
		delete(r.sessions, id)
	}
}

func (r *Registry) all() []*Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.sessions))
}

// HasTrackers reports whether any client tracks keys.
func (r *Registry) HasTrackers() bool { return len(r.all()) > 0 }

// Invalidate implements cache.Trackers.
func (r *Registry) Invalidate(id int64, key string) {
	r.mu.Lock()
	s := r.sessions[id]
	r.mu.Unlock()
	if s != nil && s.awaitsRow(key) {
		s.invalidateKeys([]string{key})
	}
}

// Broadcast implements cache.Trackers.
func (r *Registry) Broadcast(keys []cache.Key) {
	for _, s := range r.all() {
		var names []string
		for _, key := range keys {
			if s.hasPrefix(key.Name, strings.HasPrefix) {
				names = append(names, key.Name)
			}
		}
		s.invalidateKeys(names)
	}
}

// FlushPrefix implements cache.Trackers.
func (r *Registry) FlushPrefix(prefix string) {
	for _, s := range r.all() {
		if s.hasPrefix(prefix, cache.PrefixesOverlap) {
			s.invalidate(nil)
		}
	}
}

// FlushTracking implements cache.Trackers.
func (r *Registry) FlushTracking() {
	for _, s := range r.all() {
		s.invalidate(nil)
	}
}
