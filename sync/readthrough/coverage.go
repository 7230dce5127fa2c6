package readthrough

import (
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/policy/coverage"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// coverageSnapshot is a coverage.Set and what it was made of.
type coverageSnapshot struct {
	*coverage.Set
	policies *policies
	states   []coverageState // of policies.states, without the nil ones
	stamp    invalidate.Stamp
}

// A coverageState is all that may change in a policy's coverage.Entry.
type coverageState struct {
	plan                            *invalidate.Plan
	notReady                        error
	bypassCache, exceedsColumnWidth bool
}

func (st *policyState) coverageState(now time.Time) coverageState {
	s := coverageState{plan: st.followed.Plan(), bypassCache: st.dependency(nil, cache.Read, now).BypassCache, exceedsColumnWidth: st.followed.UsablePlan(now) == nil}
	if s.plan == nil {
		s.notReady = st.notReady()
	}
	return s
}

// Coverage returns the same value for as long as that holds, and nil while no policy follows a table.
// Every script's call asks, so while the policies are fresh it looks at them only when the watermark has moved.
func (c *Coordinator) Coverage() *coverage.Set {
	ps, last, now := c.active.Load(), c.coverage.Load(), time.Now()
	if len(ps.families) == 0 {
		return nil
	}
	known := last != nil && last.policies == ps
	if known && c.inv.Holds(last.stamp, now) {
		return last.Set
	}
	next := &coverageSnapshot{policies: ps, stamp: c.inv.Stamp(now)}
	for _, st := range ps.states {
		if st != nil {
			next.states = append(next.states, st.coverageState(now))
		}
	}
	if known && slices.Equal(last.states, next.states) {
		next.Set = last.Set
	} else {
		next.Set = ps.cover(next.states)
	}
	c.coverage.Store(next)
	return next.Set
}

func (ps *policies) cover(states []coverageState) *coverage.Set {
	set, sharded := &coverage.Set{Shards: map[*cache.PolicyHooks]int{}}, map[uint32]int{}
	for i, p := range ps.set.Policies() {
		entry := coverage.Entry{Policy: p}
		if st := ps.stateOf(p); st != nil {
			entry, states = st.cover(states[0]), states[1:]
		} else if p.Sharding != nil {
			entry, sharded[p.Fingerprint()] = coverSharded(p), i
		}
		set.Covers = append(set.Covers, entry)
	}
	for _, st := range ps.shards {
		written, _ := st.policy.Written()
		set.Shards[&st.hooks] = sharded[written]
	}
	return set
}

// coverSharded is one entry for all of a policy's shards. A script can use only the keys that it declares, which
// the sidecar has judged, so their states do not matter.
func coverSharded(p *policy.Policy) coverage.Entry {
	st := &policyState{policy: p}
	cover := coverage.Entry{Policy: p, ID: invalidate.IDOf(p), Hooks: &st.hooks}
	if p.Loads() {
		cover.Unwritable, cover.Unreachable, cover.Unsortable = st.writeRefusal(), st.refusal("DEL drops the copy"), st.sortRefusal()
	} else {
		st.hooks.Unfilled = st.unfilled()
	}
	return cover
}

func (st *policyState) cover(s coverageState) coverage.Entry {
	// The lock that Matching takes is held while a plan and its spellings are put in place.
	cover := coverage.Entry{
		Policy: st.followed.Matching(), ID: st.followed.ID, Hooks: &st.hooks, NotReady: s.notReady,
		Grouped: s.plan != nil && s.plan.GroupsCanonicalKeys(), BypassCache: s.bypassCache, ExceedsColumnWidth: s.exceedsColumnWidth,
	}
	if st.policy.Loads() {
		cover.Unwritable, cover.Unreachable, cover.Unsortable = st.writeRefusal(), st.refusal("DEL drops the copy"), st.sortRefusal()
	} else if s.bypassCache {
		cover.Unsortable = st.notFreshError()
	}
	return cover
}
