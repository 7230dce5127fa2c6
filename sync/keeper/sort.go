package keeper

import (
	"bytes"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// inspectSort guards SORT's BY and GET, whose keys are known only as it runs, and so cannot be loaded.
// The embedded engine has each key judged. An upstream needs a script for that, so it is told only of
// the patterns that may lead to a policy's key.
func (k *Keeper) inspectSort(ps *policies, db int, call *store.Call) error {
	judge := func(name []byte) (cache.KeyDependency, error) {
		if st := ps.match(db, name); st != nil {
			return st.indirectNeed(name)
		}
		return cache.KeyDependency{}, nil
	}
	for i, args := 2, call.Args; i+1 < len(args); i++ {
		prefix, rest, starred := bytes.Cut(args[i+1], []byte("*"))
		if !starred || !resp.Is(args[i], "by") && !resp.Is(args[i], "get") {
			continue
		}
		// A trial with 1 for the * makes the usual refusal independent of the collection.
		suffix, _, _ := bytes.Cut(rest, []byte("->"))
		if _, err := judge(slices.Concat(prefix, []byte("1"), suffix)); err != nil {
			return err
		}
		if !k.sharesStore || slices.ContainsFunc(ps.followed, func(st *state) bool { return st.policy.DB == db && st.matching().LeavesOpen(prefix, suffix) }) {
			call.Indirect = judge
		}
	}
	return nil
}

func (st *state) indirectNeed(name []byte) (cache.KeyDependency, error) {
	need := st.need(name, cache.Read, time.Now())
	switch {
	case st.policy.Loads():
		return need, st.sortRefusal()
	case st.cannotServe():
		return need, st.notReady()
	case need.BypassCache:
		return need, st.unproved()
	}
	return need, nil
}

func (st *state) unproved() error {
	return resp.Errorf("TRYAGAIN the keys of the policy %q cannot be proved fresh", st.policy.Name())
}

func (st *state) sortRefusal() error {
	return resp.Errorf("ERR SORT cannot load the keys of the policy %q through a pattern; sort first, then read them by name", st.policy.Name())
}
