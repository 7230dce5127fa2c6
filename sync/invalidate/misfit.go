package invalidate

import (
	"errors"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// A misfit is why a policy did not fit the database at one schema version. Its keys get
// that as an error until a plan is made, and it holds nothing else up.
type misfit struct {
	err           error
	schemaVersion uint64
}

// planFailed records why an attempt at a plan failed, and reports whether the feed must be given other watches.
func (p *Policy) planFailed(err error, attempt *Plan) (rewatch bool) {
	p.mu.Lock()
	defer p.unlockChanged()
	p.planErr = err
	p.replan.Wake()
	rewatch = p.Plan() == nil && p.setWatchesLocked(p.provisionalWatchesLocked(err, attempt.Plan))
	if !source.IsMisfit(err) {
		return rewatch
	}
	schemaVersion := attempt.schemaVersion
	if p.PlanInForce() != nil && p.schemaVersion.CompareAndSwap(schemaVersion, schemaVersion+1) {
		schemaVersion++ // a lost grant, or a change that the feed has not reported, has outdated that plan
	}
	if last := p.misfit.Swap(&misfit{err, schemaVersion}); last == nil || last.err.Error() != err.Error() {
		p.inv.Logger.Error("a policy does not fit the database, so its keys get an error until it does", "error", err)
	}
	if attempt.Plan != nil && p.Plan() == nil {
		p.spellings = attempt.Spellings
		p.matcher.SetSpellings(p.spellings)
	}
	return rewatch
}

// reconnectGap bounds what a policy that lacks a grant costs the others in new connections.
const reconnectGap = 2 * time.Second

// reconnectForGrant closes the idle connections if the policy may lack a grant.
func (p *Policy) reconnectForGrant() {
	if cause, ok := errors.AsType[*source.MisfitError](p.Misfit()); !ok || !cause.Denied {
		return
	}
	inv := p.inv
	if now, next := inv.clock(time.Now()), inv.nextReconnect.Load(); now >= next && inv.nextReconnect.CompareAndSwap(next, now+int64(reconnectGap)) {
		inv.Database.CloseIdle()
	}
}

// Misfit returns why the policy did not fit the database when that was last tried, or nil.
func (p *Policy) Misfit() error {
	if m := p.misfit.Load(); m != nil {
		return m.err
	}
	return nil
}

// KnownMisfit is Misfit, unless the tables have since been redefined.
func (p *Policy) KnownMisfit() error {
	if m := p.misfit.Load(); m != nil && m.schemaVersion == p.schemaVersion.Load() {
		return m.err
	}
	return nil
}

// FailsAlone reports whether the policy has a problem that the others must not wait for.
func (p *Policy) FailsAlone() bool { return p.Misfit() != nil || source.IsIsolated(p.Problem()) }

// isLocked reports whether the feed last found one of the policy's tables locked.
func (p *Policy) isLocked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return source.IsLocked(p.watchProblemLocked())
}
