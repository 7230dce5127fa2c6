package upstream

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// copyReads is a session's state for resolving dependencies. A cached row is fetched with its record and validated before
// its call runs. The dependency then has a finished Load, as if just loaded, and most reads are answered from that.

type copyReads struct {
	// groups holds the cache-aside groups' tokens that were read during this Do.
	groups map[uint64]groupToken
	// removals counts the calls that have been started and may delete loaded keys.
	removals int
}

func isCacheAside(dep *cache.KeyDependency) bool { return dep.Hooks.Written != nil }

func isResolved(dep *cache.KeyDependency) bool {
	return !dep.Loads || dep.Load != nil && dep.Load.Done() && dep.Load.Err == nil
}

// isOutdated reports whether a copy was fetched ahead of a call that may have deleted it.
func (s *session) isOutdated(load *cache.Load) bool { return load.Era != 0 && load.Era <= s.removals }

// resolveDependencies reports whether the first of the calls can run. It fetches for the others too.
func (s *session) resolveDependencies(calls []store.Call) bool {
	if slices.ContainsFunc(calls[0].Dependencies, isOverlong) && (s.sent > 0 || !s.resolveOverlong(&calls[0])) {
		return false
	}
	deps := calls[0].Dependencies
	look := false
	for i := range deps {
		dep := &deps[i]
		if dep.Load != nil && s.isOutdated(dep.Load) {
			dep.Load = nil
		}
		if !isResolved(dep) {
			if s.sent > 0 && (dep.Missing || s.isBeingWritten(dep.Key)) {
				return false
			}
			look = look || dep.Load == nil || dep.ServeStale
		}
	}
	if look {
		s.fetchDependencies(calls, true)
	}
	resolved := true
	for i := range deps {
		deps[i].Missing = !isResolved(&deps[i])
		resolved = resolved && !deps[i].Missing
	}
	if resolved {
		s.readGroups(calls, false)
	}
	return resolved
}

// Probe implements store.Conn.
func (s *session) Probe(calls []store.Call) {
	s.now = 0
	s.fetchDependencies(calls, false)
}

// removesCopies reports whether a call may delete a loaded key.
func removesCopies(call *store.Call) bool {
	if call.Reply != nil || call.Spec.Is(command.ReadOnly) {
		return false
	}
	return slices.ContainsFunc(call.Dependencies, func(dep cache.KeyDependency) bool { return dep.Use == cache.Delete && !isCacheAside(&dep) }) ||
		eachWrite(call, func([]byte) {}) == allKeys
}

// fetchDependencies gives each dependency that is cached a finished Load, and marks the others Missing.
// With again it also fetches those that were missing before.
func (s *session) fetchDependencies(calls []store.Call, again bool) {
	var loaded, aside []*cache.KeyDependency
	var locs []keyLocation
	for i := range calls {
		call := &calls[i]
		if len(call.Dependencies) > 0 && (i == 0 || !isCacheable(call) || s.peekL1(call) == nil) {
			for n := range call.Dependencies {
				switch dep := &call.Dependencies[n]; {
				case !s.shouldFetch(dep, again) || i > 0 && s.isBeingWritten(dep.Key):
				case isCacheAside(dep):
					aside = append(aside, dep)
				case dep.BypassCache && !dep.ServeStale:
					dep.Missing = true
				case call.Spec != command.MGet || !s.resolveFromL1(dep):
					loaded, locs = append(loaded, dep), append(locs, s.store.copies.locateDependency(dep))
				}
			}
		}
		if again && removesCopies(call) {
			break
		}
	}
	s.flush()
	for i, f := range s.store.fetch(locs) {
		loaded[i].Missing = !s.useFetched(loaded[i], &f)
	}
	s.findMissingAside(aside, calls)
}

func (s *session) shouldFetch(dep *cache.KeyDependency, again bool) bool {
	if load := dep.Load; again && load != nil && load.Done() && (errors.Is(load.Err, cache.ErrRetry) || s.isOutdated(load)) {
		dep.Load = nil
	}
	return dep.Loads && (dep.Load == nil && (again || !dep.Missing) || again && dep.ServeStale && !isResolved(dep))
}

// useFetched resolves a dependency from a fetched copy, if that is valid and fresh enough.
func (s *session) useFetched(dep *cache.KeyDependency, f *fetched) bool {
	hooks := dep.Hooks
	aging := f.Value.TTL <= hooks.StaleWindow
	if !f.Held || aging && hooks.OnStaleRead == nil && !dep.ServeStale {
		return false
	}
	dep.Load = &cache.Load{InKey: f.inKey && !dep.ServeStale, Grouped: f.group != 0, Era: s.removals + 1}
	if !aging && !dep.ServeStale {
		dep.Load.Version = f.stamp.Until(s.clock() + (f.Value.TTL - hooks.StaleWindow).Milliseconds())
	} else if !dep.ServeStale {
		hooks.OnStaleRead(dep.Key)
	}
	dep.Load.Finish(f.Value, nil)
	return true
}

// resolveFromL1 gives one of MGET's keys what L1 has for its GET.
func (s *session) resolveFromL1(dep *cache.KeyDependency) bool {
	reply := s.peekL1(&store.Call{Request: store.Request{Spec: command.Get, Args: [][]byte{wordGet, dep.Key}}, Dependencies: []cache.KeyDependency{*dep}})
	if reply == nil {
		return false
	}
	value := cache.Value{Type: cache.String, Text: reply.Bytes()}
	if reply.IsNull() {
		value.Type = cache.Nil
	}
	dep.Load, dep.Missing = &cache.Load{Era: s.removals + 1}, false
	dep.Load.Finish(value, nil)
	return true
}

// findMissingAside finds out which cache-aside keys are missing, for a policy whose readers wait for a rebuild.
func (s *session) findMissingAside(deps []*cache.KeyDependency, calls []store.Call) {
	if len(deps) == 0 {
		return
	}
	s.readGroups(calls, true)
	pl := s.store.internalPipeline()
	for _, dep := range deps {
		check := s.checkFor(command.Get, dep)
		pl.addInternal(dep.DB, check.slot, &internalRequest{compose: func(cn *client.Conn) []words { return []words{check.dropIfStaleRequest(cn)} }})
	}
	pl.run()
	for i, dep := range deps {
		if dep.Missing = pl.ops[i].reply.HasPrefix(":-2"); !dep.Missing {
			dep.Load = new(cache.Load)
			dep.Load.Finish(cache.Value{}, nil)
		}
	}
}

// readGroups gets the tokens of the calls' cache-aside groups: always, or if the first call lacks one.
func (s *session) readGroups(calls []store.Call, always bool) {
	var lives map[uint64]time.Duration
	for i := range calls {
		for n := range calls[i].Dependencies {
			dep := &calls[i].Dependencies[n]
			if !isCacheAside(dep) {
				continue
			}
			group := dep.Hooks.Remote.Group(dep.Key)
			if _, known := s.groups[group]; group == 0 || known || !always && i > 0 && isCacheable(&calls[i]) && s.peekL1(&calls[i]) != nil {
				continue
			}
			if lives == nil {
				lives = map[uint64]time.Duration{}
			}
			lives[group] = dep.Hooks.Remote.Limit
		}
		if lives == nil && (!always || i == len(calls)-1) {
			return
		}
	}
	s.flush()
	tokens := s.store.groupTokens(lives)
	maps.Copy(tokens, s.groups)
	s.groups = tokens
}
