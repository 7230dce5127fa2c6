package keeper

import (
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
func (k *Keeper) Inspect(db int, call *store.Call, now time.Time) error {
	ps := k.active.Load()
	if len(ps.followed) == 0 || call.Spec == command.CacheExplain {
		return nil
	}
	if call.Spec == command.Sort || call.Spec == command.SortRO {
		if err := k.inspectSort(ps, db, call); err != nil {
			return err
		}
	}
	var buffer [4]command.Key
	keys := call.Spec.AppendKeys(buffer[:0], call.Args)
	if target, name := destination(db, call); target != db {
		// Under a cache-aside policy the value arrives as no copy, and the first read drops it.
		if st := ps.match(target, name); st != nil && st.policy.Loads() {
			return st.refusal("DEL drops the copy")
		}
		keys = keys[:1]
	}
	for _, key := range keys {
		name := call.Args[key.Index]
		first, tooWide := ps.set.Search(db, name)
		st := ps.stateOf(first)
		if st == nil {
			if st = ps.stateOf(tooWide); st != nil {
				st.inspectTooWide(call, name, useOf(call.Spec, key.Access), now)
			}
			continue
		}
		if st.cannotServe() {
			return st.notReady()
		}
		use := useOf(call.Spec, key.Access)
		switch {
		case use == cache.Read:
			st.counts.reads.Add(1)
		case use == cache.Delete:
			st.deleted(name)
		case st.policy.Loads():
			return k.refuseWrite(db, call, now, st)
		}
		call.Dependencies = append(call.Dependencies, cache.KeyDependency{})
		dep := &call.Dependencies[len(call.Dependencies)-1]
		if st.describe(dep, name, use, now); use == cache.Write {
			dep.Amends, dep.Renews = call.Spec.Amends(call.Args), call.Spec.Renews()
		} else if call.Spec == command.Watch {
			call.Barrier = true // a later read that was loaded ahead could be older than the watch
		}
		if dep.BypassCache && use == cache.Read && !st.policy.Loads() {
			// A load would be refused by its connection. The application should hear the cause too.
			if refusal := k.feed.Refusal(); refusal != nil {
				return notReadyBecause(refusal.Error())
			}
		}
	}
	return nil
}

// inspectTooWide takes a key that only a wider column could hold. If the column may have been
// widened unseen, the key's absence from the store does not show that it has no row.
func (st *policyState) inspectTooWide(call *store.Call, name []byte, use cache.Use, now time.Time) {
	if st.usablePlan(now) != nil {
		return
	}
	if st.replan.Wake(); st.policy.Loads() && use == cache.Read {
		call.Dependencies = append(call.Dependencies, cache.KeyDependency{DB: st.policy.DB, Key: name, Policy: st.id, Hooks: &st.hooks, Loads: true, BypassCache: true, ExceedsColumnWidth: true})
	}
}

// destination returns the database and key that a MOVE or COPY writes to. For other calls the database is db.
func destination(db int, call *store.Call) (target int, name []byte) {
	var number []byte
	switch args := call.Args; call.Spec {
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
	dep.DB, dep.Key, dep.Policy, dep.Hooks, dep.Use = st.policy.DB, name, st.id, &st.hooks, use
	dep.AsOf = uint64(st.k.feed.Visible())
	over, tolerated := st.lag(now)-st.k.cfg.MaxLag, st.policy.Config.StaleIfError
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
	st.k.deletion(name).Store(st.k.clock(time.Now()))
	if st.policy.Config.Bloom {
		st.bloom.Add(st.plan.Load().KeyRowHash(name))
	}
}

func (k *Keeper) deletion(name []byte) *atomic.Int64 {
	return &k.deletedAt[xxhash.Sum64(name)%uint64(len(k.deletedAt))]
}

func oneLine(text string) string { return strings.NewReplacer("\r", " ", "\n", " ").Replace(text) }
