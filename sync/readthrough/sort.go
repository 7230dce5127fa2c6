package readthrough

import (
	"bytes"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// inspectSort guards SORT's BY and GET, whose keys are known only as it runs, and so cannot be loaded.
// The embedded engine resolves each key. An upstream needs a script for that, so it is told only of
// the patterns that may lead to a policy's key.
func (c *Coordinator) inspectSort(ps *policies, db int, args [][]byte) (d store.Decision) {
	resolve := func(name []byte) (cache.KeyDependency, error) {
		p := ps.set.Match(db, name)
		if st := ps.stateOf(p); st != nil {
			return st.indirectDependency(name)
		} else if ps.lacksShard(p) {
			return cache.KeyDependency{}, c.noShard(p, name)
		}
		return cache.KeyDependency{}, nil
	}
	for i := 2; i+1 < len(args); i++ {
		prefix, rest, starred := bytes.Cut(args[i+1], []byte("*"))
		if !starred || !resp.Is(args[i], "by") && !resp.Is(args[i], "get") {
			continue
		}
		// A trial with 1 for the * makes the usual refusal independent of the collection.
		suffix, _, _ := bytes.Cut(rest, []byte("->"))
		if _, err := resolve(slices.Concat(prefix, []byte("1"), suffix)); err != nil {
			return refuse(err)
		}
		if !c.inv.SharesStore() || slices.ContainsFunc(ps.following, func(st *policyState) bool {
			return st.policy.DB == db && st.followed.Matching().LeavesOpen(prefix, suffix)
		}) {
			d.Action, d.Indirect = store.Load, resolve
		}
	}
	return d
}

func (st *policyState) indirectDependency(name []byte) (cache.KeyDependency, error) {
	dep := st.dependency(name, cache.Read, time.Now())
	switch {
	case st.policy.Loads():
		return dep, st.sortRefusal()
	case st.cannotServe():
		return dep, st.notReady()
	case dep.BypassCache:
		return dep, st.notFreshError()
	}
	return dep, nil
}

func (st *policyState) notFreshError() error {
	return resp.Errorf("TRYAGAIN the keys of the policy %q cannot be proved fresh", st.policy.Name())
}

func (st *policyState) sortRefusal() error {
	return resp.Errorf("ERR SORT cannot load the keys of the policy %q through a pattern; sort first, then read them by name", st.policy.Name())
}
