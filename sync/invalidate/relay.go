package invalidate

import (
	"context"
	"errors"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// PolicyStatus is what the sidecar that follows the binlog says of one policy.
type PolicyStatus struct {
	// Generation changes when all the policy's cached rows are dropped, and is 0 while none may be kept.
	Generation uint64
	// Edition changes when one of its tables is redefined.
	Edition uint64
	// Settings is the format of the plans whose values may be kept in this generation.
	Settings uint64
	Problem  string `json:",omitempty"`
	// Misfit says that the Problem is the policy's own.
	Misfit bool `json:",omitempty"`
}

// A Relay tells an Invalidator of changes that another sidecar has already applied to their shared store.
// One goroutine uses it.
type Relay struct {
	inv *Invalidator
	// pending is what the trackers have yet to be sent, and unknown says that it is incomplete.
	pending map[*Policy]*invalidation
	unknown bool
}

// A RemoteFeed passes on what a fleet's leader reports.
type RemoteFeed interface {
	source.Feed
	Run(context.Context, *Relay)
}

// NewRelayed returns an Invalidator that follows no log itself, but runs a feed until Close.
func NewRelayed(cfg Config, feed RemoteFeed) *Invalidator {
	inv := newInvalidator(cfg, member, feed)
	inv.workers.Go(func() { feed.Run(inv.ctx, &Relay{inv: inv, pending: map[*Policy]*invalidation{}}) })
	return inv
}

// Policies returns those in use.
func (r *Relay) Policies() (policies []*policy.Policy) {
	for _, p := range r.inv.Policies() {
		policies = append(policies, p.policy)
	}
	return policies
}

// Changed notes the keys and groups of changed rows. Without any, it stands for rows that are not known.
func (r *Relay) Changed(seq source.Seq, id cache.PolicyID, keys [][]byte, ranges []uint64) {
	p := r.inv.ByID(id)
	if p == nil {
		return
	}
	plan := p.PlanInForce()
	if len(keys)+len(ranges) == 0 || plan == nil {
		p.markAllChanged(seq)
		r.unknown = true
		return
	}
	d := r.pending[p]
	if d == nil {
		d = &invalidation{p: p, plan: plan}
		r.pending[p] = d
	}
	d.seq = seq
	for _, key := range keys {
		rowHash := plan.KeyRowHash(key)
		d.markRow(rowHash)
		p.Filter.Add(rowHash)
		d.keys = append(d.keys, p.Key(unsafex.String(key)))
	}
	for _, group := range ranges {
		d.markRange(group)
	}
}

// NotifyTrackers sends the pending invalidations, once reads reflect them.
func (r *Relay) NotifyTrackers() {
	if r.unknown {
		r.inv.Trackers.FlushTracking()
	}
	for _, d := range r.pending {
		r.inv.Trackers.Broadcast(d.keys)
		d.notifyTrackers()
	}
	clear(r.pending)
	r.unknown = false
}

var errNoLeader = errors.New("the sidecar that follows the binlog has not taken it up yet")

// ApplyStatus brings every policy up to date. With gap, some changes were not received.
// It must come before the store is given the new generations.
func (r *Relay) ApplyStatus(seq source.Seq, statuses map[cache.PolicyID]PolicyStatus, gap bool) {
	r.unknown = r.unknown || gap
	for _, p := range r.inv.Policies() {
		now, problem := statuses[p.ID], error(nil)
		before := p.relayed
		if now == before && !gap && p.Reporting() && now.Generation != 0 && now.Problem == "" {
			continue // as nearly all are in each poll
		}
		p.fleetSettings.Store(now.Settings)
		switch {
		case now.Misfit:
			problem = source.Misfit("%s", now.Problem)
		case now.Problem != "":
			problem = errors.New(now.Problem)
		case now.Generation == 0:
			problem = errNoLeader
		}
		if now.Edition != before.Edition {
			p.outdatePlan()
		}
		renewed := gap || now.Generation != before.Generation || problem == nil && !p.Reporting()
		if renewed {
			p.markAllChanged(seq)
		}
		if now.Generation != before.Generation && before.Generation != 0 {
			p.WholeDrops.Add(1)
		}
		p.setProblem(problem, p.currentWatches()...)
		p.relayed = now
		if renewed {
			p.Filter.Rebuild.Wake() // it is built only for a policy that is followed
		}
	}
}
