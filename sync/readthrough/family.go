package readthrough

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/tiercel-cache/tiercel/policy"
)

// A family is the states of one policy as it was written: its own, or its shards'. To the scheduler and in Stats they count as one.
type family struct {
	policy *policy.Policy

	mu      sync.Mutex
	retired PolicyStats // the counts of shards that have gone
}

// familiesOf keeps those of the policies that are unchanged, and also returns them by fingerprint.
func familiesOf(set *policy.Set, old []*family) (families []*family, byFingerprint map[uint32]*family) {
	byFingerprint = map[uint32]*family{}
	for _, f := range old {
		byFingerprint[f.policy.Fingerprint()] = f
	}
	for _, p := range set.Policies() {
		if !p.Follows() {
			continue
		}
		id := p.Fingerprint()
		if byFingerprint[id] == nil {
			byFingerprint[id] = &family{policy: p}
		}
		families = append(families, byFingerprint[id])
	}
	return families, byFingerprint
}

// retire keeps a shard's counts, so that the policy's never fall.
func (f *family) retire(st *policyState) {
	stats := st.stats()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retired.addCounts(&stats)
}

// policyStats has one entry for each policy as it was written.
func (c *Coordinator) policyStats() (all []PolicyStats) {
	ps, members := c.active.Load(), map[*family][]*policyState{}
	for _, st := range ps.following {
		members[st.family] = append(members[st.family], st)
	}
	for _, f := range ps.families {
		if f.policy.Sharding == nil {
			all = append(all, members[f][0].stats())
			continue
		}
		sum := f.sum(members[f])
		if err := c.listingProblem(); err != nil && len(members[f]) == 0 {
			sum.Fresh, sum.Problem = false, err.Error()
		}
		all = append(all, sum)
	}
	return all
}

// sum is Fresh if the shards without a problem are.
func (f *family) sum(shards []*policyState) PolicyStats {
	f.mu.Lock()
	sum := f.retired
	f.mu.Unlock()
	sum.Name, sum.DB, sum.Mode, sum.Shards = f.policy.Name(), f.policy.DB, f.policy.Mode(), len(shards)
	sum.Fresh, sum.FilterReady = true, len(shards) > 0
	troubled := 0
	for _, st := range shards {
		s := st.stats()
		sum.addCounts(&s)
		sum.BreakerOpen, sum.FilterReady = sum.BreakerOpen || s.BreakerOpen, sum.FilterReady && s.FilterReady
		if s.Problem == "" {
			sum.Fresh = sum.Fresh && s.Fresh
		} else if troubled++; troubled == 1 {
			sum.Problem = st.policy.ShardName() + ": " + s.Problem
		}
	}
	if troubled > 0 {
		sum.Fresh = sum.Fresh && troubled < len(shards)
		sum.Problem = fmt.Sprintf("%d of %d shards cache nothing; %s", troubled, len(shards), sum.Problem)
	}
	return sum
}

// addCounts adds every int64 field.
func (s *PolicyStats) addCounts(other *PolicyStats) {
	to, from := reflect.ValueOf(s).Elem(), reflect.ValueOf(other).Elem()
	for i := range to.NumField() {
		if field := to.Field(i); field.Kind() == reflect.Int64 {
			field.SetInt(field.Int() + from.Field(i).Int())
		}
	}
}
