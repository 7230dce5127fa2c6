package keeper

import (
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// PolicyStatus is what the sidecar that follows the binlog says of one policy.
type PolicyStatus struct {
	// Generation changes when all the policy's copies are dropped, and is 0 while none may be kept.
	Generation uint64
	// Edition changes when one of its tables is redefined.
	Edition uint64
	// Settings is that of the plans whose values may be kept in this generation.
	Settings uint64
	Problem  string `json:",omitempty"`
	// Misfit says that the Problem is the policy's own.
	Misfit bool `json:",omitempty"`
}

// A RemoteFeed tells a Keeper of changes that another sidecar has already applied to their shared store.
// One goroutine uses it.
type RemoteFeed struct {
	k        *Keeper
	statuses map[*policyState]PolicyStatus
	// pending is what the trackers have yet to be sent, and unknown says that it is incomplete.
	pending map[*policyState]*invalidation
	unknown bool
}

// NewWithRemoteFeed returns a Keeper that follows no binlog itself, but runs the Feed that is made for it.
func NewWithRemoteFeed(cfg Config, feed func(*RemoteFeed) source.Feed) *Keeper {
	return newKeeper(cfg, func(k *Keeper) source.Feed {
		k.sharesStore = true
		return feed(&RemoteFeed{k: k, pending: map[*policyState]*invalidation{}})
	})
}

// Policies returns those in use that follow tables.
func (rf *RemoteFeed) Policies() (followed []*policy.Policy) {
	for _, st := range rf.k.active.Load().followed {
		followed = append(followed, st.policy)
	}
	return followed
}

// Changed notes the keys of changed rows. Without any, it stands for rows that are not known.
func (rf *RemoteFeed) Changed(seq source.Seq, id cache.PolicyID, keys [][]byte) {
	st := rf.k.active.Load().byID(id)
	if st == nil {
		return
	}
	plan := st.plan.Load()
	if len(keys) == 0 || plan == nil || plan != st.planInForce() {
		st.markAllChanged(seq)
		rf.unknown = true
		return
	}
	d := rf.pending[st]
	if d == nil {
		d = &invalidation{st: st, plan: plan}
		rf.pending[st] = d
	}
	d.seq = seq
	for _, key := range keys {
		rowHash := plan.KeyRowHash(key)
		d.mark(rowHash)
		st.bloom.Add(rowHash)
		d.keys = append(d.keys, st.key(unsafex.String(key)))
	}
}

// NotifyTrackers sends the pending invalidations, once reads reflect it.
func (rf *RemoteFeed) NotifyTrackers() {
	if rf.unknown {
		rf.k.cfg.Trackers.FlushTracking()
	}
	for st, d := range rf.pending {
		rf.k.cfg.Trackers.Broadcast(d.keys)
		st.notifyTrackers(d.plan, d.rowHashes)
	}
	clear(rf.pending)
	rf.unknown = false
}

var errNoLeader = errors.New("the sidecar that follows the binlog has not taken it up yet")

// ApplyStatus brings every policy up to date. With gap, some changes were not received.
// It must come before the store is given the new generations.
func (rf *RemoteFeed) ApplyStatus(seq source.Seq, statuses map[cache.PolicyID]PolicyStatus, gap bool) {
	applied := map[*policyState]PolicyStatus{}
	rf.unknown = rf.unknown || gap
	for _, st := range rf.k.active.Load().followed {
		now, problem := statuses[st.id], error(nil)
		before := rf.statuses[st]
		st.fleetSettings.Store(now.Settings)
		switch {
		case now.Misfit:
			problem = schema.Problem("%s", now.Problem)
		case now.Problem != "":
			problem = errors.New(now.Problem)
		case now.Generation == 0:
			problem = errNoLeader
		}
		if now.Edition != before.Edition {
			st.schemaVersion.Add(1)
			st.replan.Wake()
		}
		renewed := gap || now.Generation != before.Generation || problem == nil && !st.followed.Load()
		if renewed {
			st.markAllChanged(seq)
		}
		if now.Generation != before.Generation && before.Generation != 0 {
			st.counts.wholeDrops.Add(1)
		}
		st.mu.Lock()
		watches := slices.Clone(st.watches)
		st.mu.Unlock()
		for _, w := range watches {
			st.setProblem(w, problem)
		}
		if applied[st] = now; renewed {
			st.bloom.Rebuild.Wake() // it is built only for a policy that is followed
		}
	}
	rf.statuses = applied
}
