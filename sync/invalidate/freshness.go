package invalidate

import (
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// freshAsOf is the policy's freshness watermark: every commit before it has been applied.
func (p *Policy) freshAsOf() time.Time {
	// The feed advances only after a hold is set, so read them in this order.
	at := p.inv.Feed.FreshAsOf()
	if held := p.deferred.heldAt.Load(); held != notHeld && held < p.inv.clock(at) {
		return p.inv.started.Add(time.Duration(held))
	}
	return at
}

// Overdue is how far the age of the policy's watermark is past max_lag.
func (p *Policy) Overdue(now time.Time) time.Duration { return now.Sub(p.freshAsOf()) - p.inv.MaxLag }

// IsFresh reports whether cached rows may be served.
func (p *Policy) IsFresh(now time.Time) bool { return p.Overdue(now) <= 0 }

// Visible is the source.Feed's.
func (p *Policy) Visible() source.Seq { return p.inv.Feed.Visible() }

// LastChange is the Seq of the last change that may have touched a key.
func (p *Policy) LastChange(s Scope) source.Seq {
	last := max(p.lastFullInvalidation.Load(), p.inv.changes.Last(s.Row))
	for _, group := range s.Groups.List() {
		last = max(last, p.inv.changes.Last(group))
	}
	return last
}

// InFillWindow reports whether an application may still hold a row as it was before its last change.
func (p *Policy) InFillWindow(s Scope) bool { return p.LastChange(s) > p.inv.changes.Settled.Load() }

// Guards reports whether the rows that a plan loads now would be invalidated when they change.
func (p *Policy) Guards(plan *Plan) bool {
	return p.Reporting() && p.PlanInForce() == plan && p.suitsFleet(plan)
}

// A Stamp tells, in constant time, that every policy still has the plan and problem that it had, and is still fresh.
type Stamp struct {
	version          uint64
	freshAsOf, until time.Time
}

// Stamp must come before the reading of what it is to cover.
func (inv *Invalidator) Stamp(now time.Time) Stamp {
	s := Stamp{version: inv.version.Load(), freshAsOf: inv.Feed.FreshAsOf()}
	oldest := s.freshAsOf // a later hold is no older
	for _, p := range inv.Policies() {
		if at := p.freshAsOf(); at.Before(oldest) {
			oldest = at
		}
		// A young plan is usable whatever else holds.
		if plan := p.Plan(); plan != nil && plan.made.Before(oldest) && now.Sub(plan.made) <= inv.MaxLag {
			oldest = plan.made
		}
	}
	s.until = oldest.Add(inv.MaxLag)
	return s
}

// Holds reports false whenever the watermark has moved, too.
func (inv *Invalidator) Holds(s Stamp, now time.Time) bool {
	return now.Before(s.until) && s.version == inv.version.Load() && s.freshAsOf.Equal(inv.Feed.FreshAsOf())
}
