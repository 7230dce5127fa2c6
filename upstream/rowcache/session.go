package rowcache

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A Session resolves one client's key dependencies. A cached row is fetched with its record and validated before
// its call runs. The dependency then has a finished Load, as if just loaded, and most reads are answered from that.
type Session struct {
	Cache *Cache
	Pipe  *pipeline.Pipeline
	L1    *nearcache.Session

	// groups holds the cache-aside groups' tokens that were read during this batch.
	groups groupTokens
	// removals counts the calls that have been started and may delete loaded keys.
	removals int
	// account stands for the client in fetches, and fetched is what those have reserved.
	account *store.Client
	fetched atomic.Int64
}

// fetcher returns a pipeline whose replies count against the client, twice: a read of a row makes a copy.
func (s *Session) fetcher() *pipeline.Pipeline {
	if s.account == nil {
		reserve := s.Pipe.Client.Reserve
		s.account = &store.Client{Reserve: func(bytes int, mayWait bool) bool {
			if reserve == nil || !reserve(2*bytes, mayWait) {
				return reserve == nil
			}
			s.fetched.Add(int64(2 * bytes))
			return true
		}}
	}
	pl := s.Cache.router.Internal()
	pl.Client = s.account
	return pl
}

// ReleaseFetched gives back the memory of the rows that were fetched, once calls have been answered from them.
func (s *Session) ReleaseFetched() {
	if s.fetched.Load() != 0 {
		s.Pipe.Client.Reserve(-int(s.fetched.Swap(0)), false)
	}
}

func isResolved(dep *cache.KeyDependency) bool { return !dep.Loads || dep.IsLoaded() }

// isOutdated reports whether a row was fetched ahead of a call that may have deleted it.
func (s *Session) isOutdated(load *cache.Load) bool { return load.Era != 0 && load.Era <= s.removals }

// StartBatch forgets the groups' tokens.
func (s *Session) StartBatch() { s.groups = nil }

// Started notes a call that has been given its ops.
func (s *Session) Started(call *store.Call) {
	if s.Cache.IsOn() && removesRows(call) {
		s.removals++
	}
}

// removesRows reports whether a call may delete a loaded key.
func removesRows(call *store.Call) bool {
	deletes := func(dep cache.KeyDependency) bool { return dep.Use == cache.Delete && !dep.IsCacheAside() }
	return call.Reply == nil && !call.Spec.Is(command.ReadOnly) && (slices.ContainsFunc(call.Dependencies, deletes) || nearcache.WritesAllKeys(call))
}

// Resolve reports whether the first of the calls can run. It fetches for the others too.
func (s *Session) Resolve(calls []store.Call) bool {
	busy := !s.Pipe.IsEmpty()
	if slices.ContainsFunc(calls[0].Dependencies, isOverlong) && (busy || !s.resolveOverlong(&calls[0])) {
		return false
	}
	deps, look := calls[0].Dependencies, false
	for i := range deps {
		dep := &deps[i]
		if dep.Load != nil && (s.isOutdated(dep.Load) || s.isUnusable(&calls[0], dep.Load)) {
			dep.Load = nil
		}
		if !isResolved(dep) {
			if busy && (dep.Missing || s.L1.IsBeingWritten(dep.Key)) {
				return false
			}
			look = look || dep.Load == nil || dep.ServeStale
		}
	}
	if look {
		s.Fetch(calls, true)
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

func isOverlong(dep cache.KeyDependency) bool { return dep.ExceedsColumnWidth }

// resolveOverlong reports whether all of a call's keys that exceed their column's width exist. They are
// then the application's, and no longer dependencies. Nothing may be in flight.
func (s *Session) resolveOverlong(call *store.Call) bool {
	pl := s.Cache.router.Internal()
	for _, dep := range call.Dependencies {
		if dep.ExceedsColumnWidth {
			pl.AddCommand(dep.DB, pl.Map.SlotOf(dep.Key), "EXISTS", string(dep.Key))
		}
	}
	if slices.ContainsFunc(pl.Run(), func(o pipeline.Op) bool { return o.Reply.Int() != 1 }) {
		return false
	}
	call.Dependencies = slices.DeleteFunc(call.Dependencies, isOverlong)
	for i := range call.Queued {
		call.Queued[i].Dependencies = slices.DeleteFunc(call.Queued[i].Dependencies, isOverlong)
	}
	return true
}

const (
	// fetchBytes is the working memory that a fetch takes for each key.
	fetchBytes = 2 << 10
	// One fetch has up to fetchBatch keys. With no more than smallFetch, it reserves nothing.
	fetchBatch, smallFetch = 512, 16
)

// reserveFetch returns how many of so many keys there is memory to fetch at once. It never waits for others,
// whose nodes may be down.
func reserveFetch(claim *memory.Claim, keys int) int {
	keys = min(keys, fetchBatch)
	for keys > smallFetch && !claim.Try(int64(keys)*fetchBytes) {
		keys = max(smallFetch, keys/2)
	}
	return keys
}

// wanted sorts the dependencies of one Fetch by how they are looked for.
type wanted struct {
	loaded, aside []*cache.KeyDependency
	inPlace       []inPlaceRead
}

// Fetch gives each dependency that is cached a finished Load, and marks the others Missing.
// With again it also fetches those that were missing before.
func (s *Session) Fetch(calls []store.Call, again bool) {
	var w wanted
	isDue := again && s.Pipe.IsEmpty()
	due := 0 // how many of loaded belong to a call that nothing is ahead of
	for i := range calls {
		call := &calls[i]
		if len(call.Dependencies) > 0 && (i == 0 || s.L1.Peek(call) == nil) {
			s.want(&w, call, i == 0, again)
		}
		if i == 0 && isDue {
			due = len(w.loaded)
			s.ReleaseFetched()
		}
		if again && removesRows(call) {
			break
		}
	}
	s.Pipe.Flush()
	for _, r := range s.readInPlace(w.inPlace) {
		if dep := &r.call.Dependencies[0]; r.call == &calls[0] && isDue {
			w.loaded, due = slices.Insert(w.loaded, 0, dep), 1
		} else {
			w.loaded = append(w.loaded, dep)
		}
	}
	claim := memory.Claim{Quota: &s.Cache.fetches}
	for len(w.loaded) > 0 {
		n := reserveFetch(&claim, len(w.loaded))
		s.fetchLoaded(w.loaded[:n], due)
		w.loaded, due = w.loaded[n:], due-n
	}
	claim.Lower(0)
	if len(w.aside) > 0 {
		s.fetchAside(calls, w.aside)
	}
}

func (s *Session) want(w *wanted, call *store.Call, isFirst, again bool) {
	for n := range call.Dependencies {
		switch dep := &call.Dependencies[n]; {
		case !s.shouldFetch(dep, again) || !isFirst && s.L1.IsBeingWritten(dep.Key):
		case dep.IsCacheAside():
			w.aside = append(w.aside, dep)
		case dep.BypassCache && !dep.ServeStale:
			dep.Missing = true
		case s.readsInPlace(call):
			if record, version := s.L1.Vouched(dep); record != nil {
				w.inPlace = append(w.inPlace, inPlaceRead{call, record, version})
			} else {
				w.loaded = append(w.loaded, dep)
			}
		case call.Spec != command.MGet || !s.resolveFromL1(dep):
			w.loaded = append(w.loaded, dep)
		}
	}
}

func (s *Session) fetchLoaded(loaded []*cache.KeyDependency, due int) {
	locs := make([]keyLocation, len(loaded))
	for i, dep := range loaded {
		locs[i] = s.Cache.locateDependency(dep)
	}
	for i, f := range s.Cache.fetch(s.fetcher(), locs) {
		// A row that does not fit is no miss: a load would find it cached. One fetched ahead of its turn gets another try.
		if dep := loaded[i]; !f.noRoom {
			dep.Missing = !s.useFetched(dep, &f)
		} else if i < due {
			dep.Load, dep.Missing = new(cache.Load), true
			dep.Load.Finish(cache.Value{}, client.NoRoom.Err())
		}
	}
}

// fetchAside takes keys under a policy whose readers wait for a rebuild of a missing key.
func (s *Session) fetchAside(calls []store.Call, aside []*cache.KeyDependency) {
	s.readGroups(calls, true)
	for i, o := range s.dropStale(s.Cache.router.Internal(), aside) {
		aside[i].Missing = o.Reply.HasPrefix(":-2")
		if !aside[i].Missing {
			aside[i].Load = new(cache.Load)
			aside[i].Load.Finish(cache.Value{}, nil)
		}
	}
}

func (s *Session) shouldFetch(dep *cache.KeyDependency, again bool) bool {
	if load := dep.Load; again && load != nil && load.Done() && (errors.Is(load.Err, cache.ErrRetry) || s.isOutdated(load)) {
		dep.Load = nil
	}
	return dep.Loads && (dep.Load == nil && (again || !dep.Missing) || again && dep.ServeStale && !isResolved(dep))
}

// useFetched resolves a dependency from a fetched row, if that is valid and fresh enough.
func (s *Session) useFetched(dep *cache.KeyDependency, f *fetched) bool {
	hooks := dep.Hooks
	stale := f.Value.TTL <= hooks.StaleWindow
	if !f.Held || stale && hooks.OnStaleRead == nil && !dep.ServeStale {
		return false
	}
	dep.Load = &cache.Load{InKey: f.inKey && !dep.ServeStale, Grouped: !f.groups.IsEmpty(), Era: s.removals + 1}
	if !stale && !dep.ServeStale {
		dep.Load.Version = f.version.Until(s.L1.Now() + (f.Value.TTL - hooks.StaleWindow).Milliseconds())
		if f.inKey && len(f.Value.Fields) > smallCollection {
			s.L1.Vouch(dep, f.record, dep.Load.Version)
		}
	} else if !dep.ServeStale {
		hooks.OnStaleRead(dep.Key)
	}
	dep.Load.Finish(f.Value, nil)
	return true
}

var wordGet = []byte("GET")

// resolveFromL1 gives one of MGET's keys what L1 has for its GET.
func (s *Session) resolveFromL1(dep *cache.KeyDependency) bool {
	reply := s.L1.Peek(&store.Call{Request: store.Request{Spec: command.Get, Args: [][]byte{wordGet, dep.Key}}, Dependencies: []cache.KeyDependency{*dep}})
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

// dropStale removes the cache-aside values that no longer count. Each reply is the key's PTTL.
func (s *Session) dropStale(pl *pipeline.Pipeline, deps []*cache.KeyDependency) []pipeline.Op {
	for _, dep := range deps {
		c := s.checkFor(command.Get, dep)
		pl.AddInternal(c.db, c.slot, &pipeline.Request{Compose: c.dropIfStale})
	}
	return pl.Run()
}

// PrepareWatch returns the arguments for a WATCH. A loaded key's record takes its place: that changes with the row or the
// negative entry, whereas the key also changes whenever a value is overlaid there for one transaction.
// A stale cache-aside value is removed now, since its removal by a later read would look like a change.
func (s *Session) PrepareWatch(call *store.Call) ([][]byte, error) {
	var aside []*cache.KeyDependency
	args, deps := slices.Clone(call.Args), call.Dependencies
	for i := 1; len(deps) > 0 && i < len(args); i++ {
		switch dep := &deps[0]; {
		case !bytes.Equal(dep.Key, args[i]):
		case dep.IsCacheAside():
			aside, deps = append(aside, dep), deps[1:]
		default:
			args[i], deps = []byte(s.Cache.locateDependency(dep).record), deps[1:]
		}
	}
	if aside == nil {
		return args, nil
	}
	return args, pipeline.FirstFailure(s.dropStale(s.Cache.router.New(), aside))
}

// readGroups gets the tokens of the calls' cache-aside groups: always, or if the first call lacks one.
func (s *Session) readGroups(calls []store.Call, always bool) {
	var lives groupLives
	for i := range calls {
		for _, dep := range calls[i].Dependencies {
			if !dep.IsCacheAside() {
				continue
			}
			groups := dep.Hooks.Groups(dep.Key)
			if !slices.ContainsFunc(groups.List(), s.lacksToken) || !always && i > 0 && s.L1.Peek(&calls[i]) != nil {
				continue
			}
			if lives == nil {
				lives = groupLives{}
			}
			lives.add(groups, dep.Hooks.Remote.Limit)
		}
		if lives == nil && (!always || i == len(calls)-1) {
			return
		}
	}
	s.Pipe.Flush()
	tokens := s.Cache.readTokens(lives)
	maps.Copy(tokens, s.groups)
	s.groups = tokens
}

func (s *Session) lacksToken(group uint64) bool {
	_, read := s.groups[group]
	return !read
}
