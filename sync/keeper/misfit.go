package keeper

import (
	"errors"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
)

// A misfit is why a policy did not fit the database at one schema version. Its keys get
// that as an error until a plan is made, and it holds nothing else up.
type misfit struct {
	err           error
	schemaVersion uint64
}

// planFailed records why a plan that was begun at a schema version could not be made.
func (st *policyState) planFailed(err error, schemaVersion uint64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.planErr = err
	st.replan.Wake()
	if !loader.IsDefinition(err) {
		return
	}
	if st.planInForce() != nil && st.schemaVersion.CompareAndSwap(schemaVersion, schemaVersion+1) {
		schemaVersion++ // a lost grant, or a change that the follower has not reported, has outdated that plan
	}
	if last := st.misfit.Swap(&misfit{err, schemaVersion}); last == nil || last.err.Error() != err.Error() {
		st.k.cfg.Logger.Error("a policy does not fit the database, so its keys get an error until it does", "error", err)
	}
	if failed, ok := errors.AsType[*loader.PlanError](err); ok && st.plan.Load() == nil {
		st.spellings = failed.Spellings
		st.matcher.SetPartialSpellings(st.spellings)
	}
}

// reconnectGap bounds what a policy that lacks a grant costs the others in new connections.
const reconnectGap = 2 * time.Second

// reconnectForGrant closes the idle connections if the policy may lack a grant, since
// one on a database reaches only the sessions that begin after it.
func (st *policyState) reconnectForGrant() {
	k, m := st.k, st.misfit.Load()
	if m == nil || !strings.Contains(m.err.Error(), "GRANT") && !strings.Contains(m.err.Error(), "denied") {
		return
	}
	if now, next := k.clock(time.Now()), k.nextReconnect.Load(); now >= next && k.nextReconnect.CompareAndSwap(next, now+int64(reconnectGap)) {
		k.db.SetMaxIdleConns(0)
		k.db.SetMaxIdleConns(k.cfg.Limits.MaxQueries)
	}
}

// isKnownMisfit reports whether the policy has not fitted its tables since they were last redefined.
func (st *policyState) isKnownMisfit() bool {
	m := st.misfit.Load()
	return m != nil && m.schemaVersion == st.schemaVersion.Load()
}

// cannotServe reports whether a key must get notReady's error. Without its columns' types, it is not even
// known whether the policy covers the key. A loaded key that is missing gets its error from the load.
func (st *policyState) cannotServe() bool {
	return st.plan.Load() == nil || !st.policy.Loads() && st.misfit.Load() != nil
}

func (st *policyState) notReady() error {
	if m := st.misfit.Load(); m != nil {
		return resp.Error("ERR the key's policy does not fit the database: " + oneLine(m.err.Error()))
	}
	reason := "its tables have not been read yet"
	if err := st.problem(); err != nil {
		reason = err.Error()
	}
	return notReadyBecause(reason)
}

func notReadyBecause(reason string) error {
	return resp.Error("TRYAGAIN the key's policy is not ready: " + oneLine(reason))
}

// skipsReadiness reports whether readiness passes the policy over, since waiting would not mend it.
func (st *policyState) skipsReadiness() bool {
	return st.misfit.Load() != nil || loader.IsDefinition(st.problem())
}
