package readthrough

import (
	"context"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/limit"
	"github.com/tiercel-cache/tiercel/sync/readthrough/misses"
)

// policyState is what reads need of one policy that follows tables.
type policyState struct {
	c        *Coordinator
	policy   *policy.Policy
	family   *family
	followed *invalidate.Policy
	hooks    cache.PolicyHooks
	stop     context.CancelFunc // ends what start began

	queue     []*flight // guarded by the scheduler's mu
	breaker   limit.Breaker
	misses    misses.Coalescer
	refresher refresher
	warmer    warmer
	counts    counts

	nextForeignWarning atomic.Int64
}

func (c *Coordinator) newState(p *policy.Policy, followed *invalidate.Policy) *policyState {
	st := &policyState{c: c, policy: p, followed: followed}
	st.warmer.st, st.refresher = st, refresher{st: st, names: map[string]struct{}{}, wake: syncx.NewSignal()}
	st.hooks.Owner, st.hooks.Changes, st.hooks.Groups, st.hooks.Overwrites = st, followed, st.groups, p.IgnoresWrites()
	switch {
	case !p.Loads():
		st.hooks.Written, st.hooks.Remote = st.written, st.remoteHooks()
		st.hooks.Unfilled = st.unfilled()
	case p.Config.Refresh:
		st.hooks.StaleWindow, st.hooks.OnStaleRead = max(p.TTL, p.Config.StaleIfError), st.refresher.add
	default:
		st.hooks.StaleWindow = p.Config.StaleIfError
	}
	return st
}

func (st *policyState) unfilled() error {
	return resp.Errorf("ERR the key is not cached, and under the policy %q a missing value is not an empty one; fill it from the database first", st.policy.Name())
}

// start begins the policy's background work.
func (st *policyState) start() {
	var ctx context.Context
	ctx, st.stop = context.WithCancel(st.c.ctx)
	if st.policy.Config.Bloom {
		st.c.workers.Go(func() { st.filterLoop(ctx) })
	}
	if st.policy.Config.Refresh {
		st.c.workers.Go(func() { st.refresher.run(ctx) })
	}
	if st.policy.Config.Warm {
		st.c.workers.Go(func() { st.warmer.run(ctx) })
	}
}
