package upstream

import (
	"errors"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A loaded key is fetched with its record, and checked here, before its call runs. From then on it is
// as if it had just been loaded: the need has a finished Load, and most reads are answered from that.

type copyReads struct {
	// groups holds the cache-aside groups' tokens that were read during this Do.
	groups map[uint64]groupToken
	// removals counts the calls that have been started and may delete loaded keys.
	removals int
}

func isAside(need *cache.KeyDependency) bool { return need.Hooks.Written != nil }

func isMet(need *cache.KeyDependency) bool {
	return !need.Loads || need.Load != nil && need.Load.Done() && need.Load.Err == nil
}

// isOutdated reports whether a copy was fetched ahead of a call that may have deleted it.
func (s *session) isOutdated(load *cache.Load) bool { return load.Era != 0 && load.Era <= s.removals }

// meetNeeds reports whether the first of the calls can run. It fetches for the others too.
func (s *session) meetNeeds(calls []store.Call) bool {
	if slices.ContainsFunc(calls[0].Dependencies, isOutgrown) && (s.sent > 0 || !s.meetOutgrown(&calls[0])) {
		return false
	}
	needs := calls[0].Dependencies
	look := false
	for i := range needs {
		need := &needs[i]
		if need.Load != nil && s.isOutdated(need.Load) {
			need.Load = nil
		}
		if !isMet(need) {
			if s.sent > 0 && (need.Missing || s.isBeingWritten(need.Key)) {
				return false
			}
			look = look || need.Load == nil || need.ServeStale
		}
	}
	if look {
		s.look(calls, true)
	}
	met := true
	for i := range needs {
		needs[i].Missing = !isMet(&needs[i])
		met = met && !needs[i].Missing
	}
	if met {
		s.readGroups(calls, false)
	}
	return met
}

// Probe implements store.Conn.
func (s *session) Probe(calls []store.Call) {
	s.now = 0
	s.look(calls, false)
}

// removesCopies reports whether a call may delete a loaded key.
func removesCopies(call *store.Call) bool {
	if call.Reply != nil || call.Spec.Is(command.ReadOnly) {
		return false
	}
	return slices.ContainsFunc(call.Dependencies, func(need cache.KeyDependency) bool { return need.Use == cache.Delete && !isAside(&need) }) ||
		eachWrite(call, func([]byte) {}) == allKeys
}

// look gives each need that has a copy a finished Load, and marks the others Missing.
// With again it also looks for those that were missing before.
func (s *session) look(calls []store.Call, again bool) {
	var loaded, aside []*cache.KeyDependency
	var places []place
	for i := range calls {
		call := &calls[i]
		if len(call.Dependencies) > 0 && (i == 0 || !isCacheable(call) || s.peekL1(call) == nil) {
			for n := range call.Dependencies {
				switch need := &call.Dependencies[n]; {
				case !s.isWorthLooking(need, again) || i > 0 && s.isBeingWritten(need.Key):
				case isAside(need):
					aside = append(aside, need)
				case need.BypassCache && !need.ServeStale:
					need.Missing = true
				case call.Spec != command.MGet || !s.meetFromL1(need):
					loaded, places = append(loaded, need), append(places, s.store.copies.placeOfNeed(need))
				}
			}
		}
		if again && removesCopies(call) {
			break
		}
	}
	s.flush()
	for i, f := range s.store.fetch(places) {
		loaded[i].Missing = !s.take(loaded[i], &f)
	}
	s.lookAside(aside, calls)
}

func (s *session) isWorthLooking(need *cache.KeyDependency, again bool) bool {
	if load := need.Load; again && load != nil && load.Done() && (errors.Is(load.Err, cache.ErrRetry) || s.isOutdated(load)) {
		need.Load = nil
	}
	return need.Loads && (need.Load == nil && (again || !need.Missing) || again && need.ServeStale && !isMet(need))
}

// take reports whether a fetched copy meets a need.
func (s *session) take(need *cache.KeyDependency, f *fetched) bool {
	rules := need.Hooks
	aging := f.Value.TTL <= rules.StaleWindow
	if !f.Held || aging && rules.OnStaleRead == nil && !need.ServeStale {
		return false
	}
	need.Load = &cache.Load{InKey: f.inKey && !need.ServeStale, Grouped: f.group != 0, Era: s.removals + 1}
	if !aging && !need.ServeStale {
		need.Load.Stamp = f.stamp.Until(s.clock() + (f.Value.TTL - rules.StaleWindow).Milliseconds())
	} else if !need.ServeStale {
		rules.OnStaleRead(need.Key)
	}
	need.Load.Finish(f.Value, nil)
	return true
}

// meetFromL1 gives one of MGET's keys what L1 has for its GET.
func (s *session) meetFromL1(need *cache.KeyDependency) bool {
	reply := s.peekL1(&store.Call{Spec: command.Get, Args: [][]byte{wordGet, need.Key}, Dependencies: []cache.KeyDependency{*need}})
	if reply == nil {
		return false
	}
	value := cache.Value{Type: cache.String, Text: reply.Bytes()}
	if reply.IsNull() {
		value.Type = cache.Nil
	}
	need.Load, need.Missing = &cache.Load{Era: s.removals + 1}, false
	need.Load.Finish(value, nil)
	return true
}

// lookAside finds out which cache-aside keys are missing, for a policy whose readers wait for a rebuild.
func (s *session) lookAside(needs []*cache.KeyDependency, calls []store.Call) {
	if len(needs) == 0 {
		return
	}
	s.readGroups(calls, true)
	c := s.store.errands()
	for _, need := range needs {
		g := s.guardFor(command.Get, need)
		c.addErrand(need.DB, g.slot, &errand{compose: func(l *link) []words { return []words{g.vetting(l)} }})
	}
	c.run()
	for i, need := range needs {
		if need.Missing = c.ops[i].reply.begins(":-2"); !need.Missing {
			need.Load = new(cache.Load)
			need.Load.Finish(cache.Value{}, nil)
		}
	}
}

// readGroups gets the tokens of the calls' cache-aside groups: always, or if the first call lacks one.
func (s *session) readGroups(calls []store.Call, always bool) {
	var lives map[uint64]time.Duration
	for i := range calls {
		for n := range calls[i].Dependencies {
			need := &calls[i].Dependencies[n]
			if !isAside(need) {
				continue
			}
			group := need.Hooks.Remote.Group(need.Key)
			if _, known := s.groups[group]; group == 0 || known || !always && i > 0 && isCacheable(&calls[i]) && s.peekL1(&calls[i]) != nil {
				continue
			}
			if lives == nil {
				lives = map[uint64]time.Duration{}
			}
			lives[group] = need.Hooks.Remote.Limit
		}
		if lives == nil && (!always || i == len(calls)-1) {
			return
		}
	}
	s.flush()
	tokens := s.store.groupTokens(lives)
	for group, token := range s.groups {
		tokens[group] = token
	}
	s.groups = tokens
}
