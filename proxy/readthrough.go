package proxy

import (
	"errors"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// loading is a pipeline's progress in fetching missing keys.
type loading struct {
	probed  int         // the calls before it have had their misses requested
	awaited *cache.Load // will wake the connection
	missing []*cache.KeyDependency
	// listedKeys counts the dependencies of calls that have several.
	listedKeys int
	// reloaded has had its second try at finding memory.
	reloaded *cache.KeyDependency
}

// applyPolicies builds the rest of a request from the policies' decision, or returns their refusal.
func (c *Conn) applyPolicies(db int, call *store.Call, now time.Time) error {
	for d := &c.decision; ; {
		*d = store.Decision{}
		c.server.readThrough.Inspect(d, db, call.Spec, call.Args, call.Dependencies, now)
		switch d.Action {
		case store.Pass, store.Refuse:
		case store.Load:
			call.Dependencies, call.Indirect, call.Barrier = d.Dependencies, d.Indirect, d.Barrier
		case store.Reply:
			call.Reply = d.Reply
		case store.Rewrite:
			call.Spec, call.Args = d.Spec, d.Args
			continue
		}
		return d.Err
	}
}

// load is called when the next call lacks a key. It requests that key together with those that the
// calls behind it lack, and reports whether the connection must wait.
func (c *Conn) load() (parked bool) {
	c.store.Probe(c.queue[c.head : c.head+1])
	from := min(max(c.probed, c.head+1), len(c.queue))
	bytes := loadBytes(c.queue[c.head:from])
	c.loads.Lower(bytes)
	if fits, err := c.loads.await(loadBytes(c.queue[c.head : c.head+1])); err != nil {
		fail(&c.queue[c.head], err)
		return false
	} else if !fits {
		c.loads.parked = true
		return true
	}
	end := c.lookAhead(from, bytes)
	if from < end {
		end = max(from, c.head+loadableAhead(c.queue[c.head:end]))
	}
	if c.probed <= c.head {
		c.requestLoads(c.queue[c.head:end])
	} else {
		c.requestLoads(c.queue[c.head : c.head+1])
		c.requestLoads(c.queue[c.probed:end])
	}
	c.probed = end
	c.loads.parked = c.awaitLoads()
	return c.loads.parked
}

// awaitLoads takes the outcomes of the next call's loads, up to the first that is under way.
func (c *Conn) awaitLoads() (parked bool) {
	call := &c.queue[c.head]
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		switch load := dep.Load; {
		case !dep.Missing:
		case load == c.awaited && !load.Done():
			return true
		case !load.Await(&c.Wire):
			c.awaited = load
			return true
		case errors.Is(load.Err, cache.ErrRetry):
			dep.Load = nil
		case errors.Is(load.Err, memory.ErrFull) && dep != c.reloaded && len(call.Dependencies) == 1:
			dep.Load, c.reloaded = nil, dep // it was loaded ahead with others, and may fit alone
		case load.Err != nil && dep.StaleIfError && !dep.ServeStale:
			dep.ServeStale = true
		case load.Err != nil:
			fail(call, load.Err)
			return false
		}
	}
	return false
}

// deletedKeys are those that earlier commands delete. It allocates only for the first.
type deletedKeys map[string]bool

func (d *deletedKeys) note(dep *cache.KeyDependency) {
	if dep.Use != cache.Delete {
		return
	}
	if *d == nil {
		*d = deletedKeys{}
	}
	(*d)[string(dep.Key)] = true
}

// loadableAhead counts the calls before the first that reads a key which an earlier one deletes. Loading
// that key now would give the DEL a copy to count that it does not find when the calls come one at a time.
func loadableAhead(calls []store.Call) int {
	var deleted deletedKeys
	for i := range calls {
		deps := calls[i].Dependencies
		for n := range deps {
			if deps[n].Loads && deleted[string(deps[n].Key)] {
				return i
			}
		}
		for n := range deps {
			deleted.note(&deps[n])
		}
	}
	return len(calls)
}

// requestLoads starts a load for each key that the calls lack and have not asked for.
func (c *Conn) requestLoads(calls []store.Call) {
	if len(calls) == 0 {
		return
	}
	c.store.Probe(calls)
	for i := range calls {
		for n := range calls[i].Dependencies {
			if dep := &calls[i].Dependencies[n]; dep.Missing && dep.Load == nil {
				if spec := calls[i].Spec; spec != command.Exec && spec.Group != command.GroupScripting {
					dep.Client = c.Client.ID
				}
				c.missing = append(c.missing, dep)
			}
		}
	}
	if len(c.missing) > 0 {
		c.server.readThrough.Load(c.missing)
		c.missing = c.missing[:0]
	}
}

// reloadDeleted makes a transaction load the keys that it deletes and then reads, since it cannot once it runs.
func reloadDeleted(deps []cache.KeyDependency) {
	var deleted deletedKeys
	for i := range deps {
		if dep := &deps[i]; !dep.IsCacheAside() {
			dep.BypassCache = dep.BypassCache || dep.Use != cache.Delete && deleted[string(dep.Key)]
			deleted.note(dep)
		}
	}
}

// forgetLoads lets go of an answered call's values, which its place in the queue would keep alive.
func forgetLoads(call *store.Call) {
	for i := range call.Dependencies {
		call.Dependencies[i].Load, call.Dependencies[i].Reservation = nil, nil
	}
}

// fail replaces a request whose key could not be loaded with one that says so.
func fail(call *store.Call, err error) {
	forgetLoads(call)
	failed := store.Request{Spec: call.Spec, Args: call.Args, Queued: call.Queued, Barrier: call.Barrier}
	switch {
	case call.Spec == command.Exec:
		failed.Abort = resp.Errorf("TRYAGAIN Transaction discarded because a key could not be loaded: %s", resp.WithoutPlainCode(err))
	case call.Spec.Group == command.GroupScripting:
		failed.Reply = resp.EncodeError(resp.Errorf("TRYAGAIN The script was not run because a key could not be loaded: %s", resp.WithoutPlainCode(err)))
	default:
		failed.Reply = resp.EncodeError(err)
	}
	*call = store.Call{Request: failed, Dependencies: call.Dependencies[:0]}
}
