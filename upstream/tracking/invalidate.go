package tracking

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// relay passes on the upstream's invalidation of some keys, or of all. It runs on a connection's goroutine.
func (s *Session) relay(push client.Reply) {
	names := push.Invalidated()
	if names.IsNull() {
		s.Registry.L1.InvalidateAll()
		s.invalidate(nil)
	}
	var keys []string
	for _, name := range names.Items() {
		if !s.Registry.IsOwnKey(name.Bytes()) {
			keys = append(keys, unsafex.String(name.Bytes()))
		}
	}
	s.invalidateKeys(keys)
}

// invalidateKeys invalidates L1 first, whose own invalidation may be late: the application may read again on another connection.
func (s *Session) invalidateKeys(keys []string) {
	for i, key := range keys {
		s.Registry.L1.Invalidate(unsafex.Bytes(key))
		keys[i] = strings.Clone(key) // it may be held back
	}
	if len(keys) > 0 {
		s.invalidate(keys)
	}
}

// invalidate takes nil for all keys.
func (s *Session) invalidate(keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		delete(s.rows, key)
	}
	if s.holding {
		s.held = append(s.held, keys)
	} else if s.IsOn() {
		s.deliverLocked(keys)
	}
}

func (s *Session) deliverLocked(keys []string) {
	target := s.target
	if target != s.Pipe.Client && target.Host.Gone() {
		target = nil
	}
	s.options.Send(s.Pipe.Client, target, keys)
}

// trackRows tracks the rows that a finished call has read, given its resolved dependencies.
func (s *Session) trackRows(call *store.Call, deps []cache.KeyDependency) {
	if len(deps) == 0 {
		return
	}
	for i := range call.Queued {
		n := min(len(call.Queued[i].Dependencies), len(deps))
		s.trackRows(&call.Queued[i], deps[:n])
		deps = deps[n:]
	}
	if !call.Spec.Is(command.ReadOnly) && call.Spec.Group != command.GroupScripting {
		return
	}
	for i := range deps {
		if dep := &deps[i]; !s.mayKeep(dep) {
			s.invalidateKeys([]string{unsafex.String(dep.Key)})
		}
	}
}

// invalidateReads follows commands whose reads the upstream has not tracked.
func (s *Session) invalidateReads(calls []store.Call) {
	var keys []string
	for i := range calls {
		switch call := &calls[i]; {
		case call.Reply != nil:
		case call.Spec.Group == command.GroupScripting:
			s.invalidate(nil) // it may have read any
			return
		case call.Spec.Is(command.ReadOnly):
			for _, key := range call.Spec.AppendKeys(nil, call.Args) {
				keys = append(keys, unsafex.String(call.Args[key.Index]))
			}
		}
	}
	s.invalidateKeys(keys)
}

func (s *Session) mayKeep(dep *cache.KeyDependency) bool {
	changes := dep.Hooks.Changes
	switch {
	case s.options.Broadcast:
		return !s.hasPrefix(unsafex.String(dep.Key), strings.HasPrefix) || !changes.Outdated(dep)
	case !changesUnseen(dep) && (!s.options.NoLoop || dep.IsCacheAside()): // NOLOOP hides the end of a value that was overlaid for the read
		return !changes.Outdated(dep)
	}
	s.mu.Lock()
	s.rows[string(dep.Key)] = true
	s.mu.Unlock()
	return changes.Track(dep, s.Pipe.Client.ID)
}

// changesUnseen reports whether what was read for a dependency can change while the upstream's key does not.
func changesUnseen(dep *cache.KeyDependency) bool {
	if dep.IsCacheAside() {
		return !dep.Hooks.Groups(dep.Key).IsEmpty()
	}
	return dep.Load == nil || !dep.Load.InKey || dep.Load.Grouped
}

// hasPrefix reports whether the client is in broadcast mode with a prefix that matches some text.
func (s *Session) hasPrefix(text string, matches func(text, prefix string) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.IsOn() && slices.ContainsFunc(s.options.Prefixes, func(prefix string) bool { return matches(text, prefix) })
}

func (s *Session) awaitsRow(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows[key]
}
