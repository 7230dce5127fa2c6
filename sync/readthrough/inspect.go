package readthrough

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Inspect implements store.ReadThrough.
func (c *Coordinator) Inspect(d *store.Decision, db int, spec *command.Spec, args [][]byte, deps []cache.KeyDependency, now time.Time) {
	ps := c.active.Load()
	if len(ps.families) == 0 || spec == command.CacheExplain {
		return
	}
	if spec == command.Sort || spec == command.SortRO {
		*d = c.inspectSort(ps, db, args)
		if d.Action == store.Refuse {
			return
		}
	}
	var buffer [4]command.Key
	keys := spec.AppendKeys(buffer[:0], args)
	if target, name := destination(db, spec, args); target != db {
		// Under a cache-aside policy the value arrives untagged, and the first read drops it.
		if st := ps.match(target, name); st != nil && st.policy.Loads() {
			*d = refuse(st.refusal("DEL drops the copy"))
			return
		}
		keys = keys[:1]
	}
	for i, key := range keys {
		name := args[key.Index]
		first, tooWide := ps.set.Search(db, name)
		st := ps.stateOf(first)
		if st == nil {
			if ps.lacksShard(first) {
				*d = refuse(c.noShard(first, name))
				return
			}
			if wide := ps.stateOf(tooWide); wide != nil {
				deps = wide.inspectTooWide(deps, name, useOf(spec, key.Access), now)
			}
			continue
		}
		if st.cannotServe() {
			*d = refuse(st.notReady())
			return
		}
		use := useOf(spec, key.Access)
		switch {
		case use == cache.Read:
			st.counts.reads.Add(1)
		case use == cache.Delete:
			st.deleted(name)
		case spec == command.Migrate:
			*d = refuse(store.ErrUnmovable)
			return
		case st.policy.Loads():
			*d = c.inspectWrite(db, spec, args, st)
			return
		}
		deps = append(slices.Grow(deps, len(keys)-i), cache.KeyDependency{})
		dep := &deps[len(deps)-1]
		st.describe(dep, name, use, now)
		if use == cache.Write {
			dep.Amends, dep.Renews = spec.Amends(args), spec.Is(command.Renewing)
		} else if spec == command.Watch {
			d.Barrier = true // a later read that was loaded ahead could be older than the watch
		}
		if dep.BypassCache && use == cache.Read && !st.policy.Loads() && c.refuseUnlessPrimary(d) {
			return
		}
	}
	if len(deps) > 0 {
		d.Action, d.Dependencies = store.Load, deps
	}
}

// refuseUnlessPrimary is for cache-aside. A load would be refused by its connection, and the application should hear the cause too.
func (c *Coordinator) refuseUnlessPrimary(d *store.Decision) (refused bool) {
	refusal := c.inv.Database.Refusal()
	if refusal != nil {
		*d = refuse(notReadyBecause(refusal.Error()))
	}
	return refusal != nil
}

func refuse(err error) store.Decision { return store.Decision{Action: store.Refuse, Err: err} }

// inspectTooWide takes a key that only a wider column could hold. If the column may have been
// widened unseen, the key's absence from the store does not show that it has no row.
func (st *policyState) inspectTooWide(deps []cache.KeyDependency, name []byte, use cache.Use, now time.Time) []cache.KeyDependency {
	if st.followed.UsablePlan(now) != nil {
		return deps
	}
	st.followed.Replan()
	if st.policy.Loads() && use == cache.Read {
		deps = append(deps, cache.KeyDependency{DB: st.policy.DB, Key: name, Policy: st.followed.ID, Hooks: &st.hooks, Loads: true, BypassCache: true, ExceedsColumnWidth: true})
	}
	return deps
}

// destination returns the database and key that a MOVE or COPY writes to. For other calls the database is db.
func destination(db int, spec *command.Spec, args [][]byte) (target int, name []byte) {
	var number []byte
	switch spec {
	case command.Move:
		name, number = args[1], args[2]
	case command.Copy:
		name = args[2]
		for i := 3; i+1 < len(args); i++ {
			if resp.Is(args[i], "db") {
				number = args[i+1]
			}
		}
	default:
		return db, nil
	}
	if n, ok := store.ParseDatabase(number); ok {
		return n, name
	}
	return db, name
}

func useOf(spec *command.Spec, access command.Access) cache.Use {
	switch {
	case spec == command.Del || spec == command.Unlink:
		return cache.Delete
	case spec.Is(command.Write) && access&command.RO == 0:
		return cache.Write
	}
	return cache.Read // or a script's key, whose own commands are inspected in turn
}

func (st *policyState) dependency(name []byte, use cache.Use, now time.Time) (dep cache.KeyDependency) {
	st.describe(&dep, name, use, now)
	return dep
}

// describe fills a blank dependency in place, since copying one whose flags have just been set stalls the processor.
func (st *policyState) describe(dep *cache.KeyDependency, name []byte, use cache.Use, now time.Time) {
	dep.DB, dep.Key, dep.Policy, dep.Hooks, dep.Use = st.policy.DB, name, st.followed.ID, &st.hooks, use
	dep.AsOf = uint64(st.followed.Visible())
	over, tolerated := st.followed.Overdue(now), st.policy.Config.StaleIfError
	if st.policy.Loads() {
		dep.Loads = use == cache.Read
		dep.BypassCache, dep.StaleIfError = over > 0, tolerated > 0 && over <= tolerated
	} else {
		dep.Loads = use == cache.Read && st.policy.Config.Coalesce > 0
		dep.BypassCache = over > tolerated
	}
}

// deleted takes a client's DEL as notice that the row has changed, ahead of the binlog.
func (st *policyState) deleted(name []byte) {
	st.c.deletion(name).Store(st.c.clock(time.Now()))
	if st.policy.Config.Bloom {
		st.followed.Filter.Add(st.followed.Plan().KeyRowHash(name))
	}
}

func (c *Coordinator) deletion(name []byte) *atomic.Int64 {
	return &c.deletedAt[xxhash.Sum64(name)%uint64(len(c.deletedAt))]
}

func oneLine(text string) string { return strings.NewReplacer("\r", " ", "\n", " ").Replace(text) }

// cannotServe reports whether a key must get notReady's error. Without its columns' types, it is not even
// known whether the policy covers the key. A loaded key that is missing gets its error from the load.
func (st *policyState) cannotServe() bool {
	return st.followed.Plan() == nil || !st.policy.Loads() && st.followed.Misfit() != nil
}

func (st *policyState) notReady() error {
	if err := st.followed.Misfit(); err != nil {
		return resp.Error("ERR the key's policy does not fit the database: " + oneLine(err.Error()))
	}
	reason := "its tables have not been read yet"
	if err := st.followed.Problem(); err != nil {
		reason = err.Error()
	}
	return notReadyBecause(reason)
}

func notReadyBecause(reason string) error {
	return resp.Error("TRYAGAIN the key's policy is not ready: " + oneLine(reason))
}
