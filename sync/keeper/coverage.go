package keeper

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy/coverage"
)

// coverageSnapshot is an coverage.Set and what it was made of.
type coverageSnapshot struct {
	coverage.Set
	policies *policies
	states   []coverageState // of the followed policies
}

// A coverageState is all that may change in a policy's Cover.
type coverageState struct {
	plan                            *plan
	notReady                        error
	bypassCache, exceedsColumnWidth bool
}

func (st *policyState) coverageState(now time.Time) coverageState {
	s := coverageState{plan: st.plan.Load(), bypassCache: st.dependency(nil, cache.Read, now).BypassCache, exceedsColumnWidth: st.usablePlan(now) == nil}
	if s.plan == nil {
		s.notReady = st.notReady()
	}
	return s
}

// Coverage returns a function that gives the same value for as long as that holds, and nil while no policy follows a table.
func (k *Keeper) Coverage() func() *coverage.Set {
	var latest atomic.Pointer[coverageSnapshot]
	return func() *coverage.Set { return k.active.Load().coverage(&latest, time.Now()) }
}

func (ps *policies) coverage(latest *atomic.Pointer[coverageSnapshot], now time.Time) *coverage.Set {
	if len(ps.followed) == 0 {
		return nil
	}
	last := latest.Load()
	if last != nil && last.policies == ps && slices.EqualFunc(last.states, ps.followed, func(s coverageState, st *policyState) bool { return s == st.coverageState(now) }) {
		return &last.Set
	}
	next := &coverageSnapshot{policies: ps}
	for _, p := range ps.set.Policies() {
		cover := coverage.Entry{Policy: p}
		if st := ps.stateOf(p); st != nil {
			s := st.coverageState(now)
			next.states, cover = append(next.states, s), st.cover(s)
		}
		next.Covers = append(next.Covers, cover)
	}
	latest.Store(next)
	return &next.Set
}

func (st *policyState) cover(s coverageState) coverage.Entry {
	// The lock that matching takes is held while a plan and its spellings are put in place.
	cover := coverage.Entry{
		Policy: st.matching(), ID: st.id, Hooks: &st.hooks, NotReady: s.notReady,
		Grouped: s.plan != nil && s.plan.Grouped, BypassCache: s.bypassCache, ExceedsColumnWidth: s.exceedsColumnWidth,
	}
	if st.policy.Loads() {
		cover.Unwritable, cover.Unreachable, cover.Unsortable = st.writeRefusal(), st.refusal("DEL drops the copy"), st.sortRefusal()
	} else if s.bypassCache {
		cover.Unsortable = st.notFreshError()
	}
	return cover
}
