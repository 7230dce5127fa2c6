package fleet

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

// queueWorker runs the queued tasks, and maintains the leaderStatus. Only its goroutine changes it.
type queueWorker struct {
	status, lastPost leaderStatus
	layout           rowcache.Layout
	redefinitions    map[cache.PolicyID]uint64 // as of each policy's Edition

	posted    atomic.Pointer[rowcache.ValidGenerations]
	wantSweep syncx.Signal
}

func newQueueWorker(inherited leaderStatus) queueWorker {
	if inherited.Policies == nil || inherited.Shards == nil {
		inherited = leaderStatus{Shards: map[string]uint64{}}
		inherited.Policies = map[cache.PolicyID]invalidate.PolicyStatus{}
	}
	inherited.policyStatuses = inherited.clone() // its member keeps them too
	return queueWorker{status: inherited, redefinitions: map[cache.PolicyID]uint64{}, wantSweep: syncx.NewSignal()}
}

func newToken() uint64 { return rand.Uint64() | 1 }

func (w *queueWorker) validGenerations() *rowcache.ValidGenerations {
	valid := &rowcache.ValidGenerations{Shards: maps.Clone(w.status.Shards), Policies: map[cache.PolicyID]rowcache.Generation{}}
	for id, ps := range w.status.Policies {
		valid.Policies[id] = rowcache.Generation{Token: ps.Generation}
	}
	return valid
}

func (l *leader) work(ctx context.Context) error {
	l.posted.Store(l.validGenerations())
	for tasks := l.queue.take(ctx); tasks != nil; tasks = l.queue.take(ctx) {
		// After a failure it is not known what was posted, so the next leader starts from the shared state.
		if err := l.do(ctx, tasks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// do drops first and posts last, so a status never says more than has been done.
func (l *leader) do(ctx context.Context, tasks []task) error {
	store := l.shared.store
	l.refreshShards()
	var checkpointed, requested bool
	for _, t := range tasks {
		for _, id := range t.revoked {
			l.revoke(id)
		}
		if t.result != nil {
			l.applyResult(t.result)
			checkpointed, requested = true, requested || t.result.requested
		}
	}
	loaded, aside, changed := gather(tasks, l.config.Load())
	l.apply(ctx, loaded)
	l.apply(ctx, aside)

	before, after := l.posted.Load(), l.validGenerations()
	renewed := !maps.Equal(before.Policies, after.Policies) || !maps.Equal(before.Shards, after.Shards)
	if checkpointed || renewed || len(changed) > 0 {
		if err := l.shared.post(l.term, &l.status, &l.lastPost, changed); err != nil {
			return err
		}
	}
	l.posted.Store(after)
	if renewed {
		l.wantSweep.Wake()
	}
	if renewed || len(changed) > 0 {
		store.Notify(statusChangedNotice)
	} else if requested {
		store.Notify(syncDoneNotice)
	}
	for _, t := range tasks {
		if t.channel == "" {
			continue
		}
		if err := store.Publish(ctx, t.channel, t.messages); err != nil {
			l.cfg.Logger.Warn("invalidated keys were not announced", "channel", t.channel, "error", err)
		}
	}
	return nil
}

// gather adds up the tasks' drops, and what members must be told of them.
func gather(tasks []task, d *mergedConfig) (loaded, aside rowcache.Drops, changed entry) {
	aside.Remember, changed = d.fillWindow, entry{}
	for _, t := range tasks {
		p, drops := d.policies[t.policy], &loaded
		if p != nil && !p.Loads() {
			drops = &aside
		}
		drops.Keys = append(drops.Keys, t.keys...)
		drops.Groups = append(append(drops.Groups, t.groups.Rows...), t.groups.Ranges...)
		drops.Parents = append(drops.Parents, t.groups.Parents...)
		changed.addRanges(p, t.groups)
		if len(t.keys) > 0 {
			changed.add(p, t.keys)
		}
	}
	for _, groups := range []*[]uint64{&loaded.Groups, &aside.Groups} {
		slices.Sort(*groups)
		*groups = slices.Compact(*groups)
	}
	return loaded, aside, changed
}

// revoke gives a policy a new generation, and a new schema version if it was redefined, so that no member loads it by an old plan.
func (l *leader) revoke(id cache.PolicyID) {
	if ps := l.status.Policies[id]; ps.Generation != 0 {
		ps.Generation = newToken()
		l.status.Policies[id] = l.withSchemaVersion(id, ps)
	}
}

func (l *leader) withSchemaVersion(id cache.PolicyID, ps invalidate.PolicyStatus) invalidate.PolicyStatus {
	if n := l.invalidator.Report(id).Redefinitions; n != l.redefinitions[id] || ps.Edition == 0 {
		ps.Edition, l.redefinitions[id] = newToken(), n
	}
	return ps
}

func (l *leader) applyResult(v *checkpointResult) {
	status := &l.status
	if v.refused {
		// A replica need not log what it applies, so no later leader may carry on from here and keep the cached rows.
		status.Checkpoint = source.Checkpoint{Server: status.Checkpoint.Server}
	}
	status.Follower = v.status
	if !v.synced {
		return
	}
	if status.Checkpoint.Server != v.checkpoint.Server {
		// Until they hear of the new server, members store rows of the old one, also under the generations of its reset.
		for id := range status.Policies {
			l.revoke(id)
		}
	}
	status.Round, status.Checkpoint, status.Contested = v.epoch, v.checkpoint, v.config.contested
	maps.DeleteFunc(status.Policies, func(id cache.PolicyID, _ invalidate.PolicyStatus) bool { return v.config.policies[id] == nil })
	maps.DeleteFunc(l.redefinitions, func(id cache.PolicyID, _ uint64) bool { return v.config.policies[id] == nil })
	for id := range v.config.policies {
		ps, report := status.Policies[id], v.reports[id]
		if problem := report.Problem; problem != nil {
			ps.Generation, ps.Problem, ps.Misfit = 0, problem.Error(), source.IsIsolated(problem)
			ps = l.withSchemaVersion(id, ps) // a member may have a plan all the same
		} else if ps.Settings != report.Settings { // also if they changed between two leaders
			ps = l.withSchemaVersion(id, invalidate.PolicyStatus{Generation: newToken(), Settings: report.Settings})
		} else if ps.Generation == 0 {
			ps.Generation, ps.Problem, ps.Misfit = newToken(), "", false
			ps = l.withSchemaVersion(id, ps)
		}
		status.Policies[id] = ps
	}
}

// apply makes sure that each drop has reached the primary whose token stands, or replaces that token.
func (l *leader) apply(ctx context.Context, drops rowcache.Drops) {
	const attempts, backoff = 3, 20 * time.Millisecond
	if len(drops.Keys)+len(drops.Groups) == 0 {
		return
	}
	for attempt := 1; ; attempt++ {
		out := l.shared.store.Apply(drops)
		l.revokeIn(out.Forbidden, drops.Keys)
		strayed := false
		for history := range out.Reached {
			strayed = strayed || l.status.Shards[history] == 0
		}
		if len(out.Missed) == 0 && !strayed {
			return
		}
		if attempt < attempts && syncx.Sleep(ctx, backoff) {
			l.refreshShards()
			continue
		}
		l.cfg.Logger.Debug("voiding the copies on a shard that may have missed a drop", "error", out.Err)
		for history := range l.status.Shards {
			if strayed || slices.ContainsFunc(out.Missed, func(slot int) bool { return l.layout.Serving(slot) == history }) {
				l.status.Shards[history] = newToken()
			}
		}
		return
	}
}

// revokeIn revokes the policies of the keys that are in some databases.
func (l *leader) revokeIn(databases map[int]bool, keys []cache.Key) {
	for _, key := range keys {
		if databases[key.DB] {
			l.revoke(key.Policy)
		}
	}
}

// refreshShards gives each primary a token. One that has taken over after a failover may lack drops
// that the old one had acknowledged, so it gets a new token, under which none of its cached rows count.
func (l *leader) refreshShards() {
	layout, _ := l.shared.store.Layout() // a member reports the error
	status, known := &l.status, len(l.status.Shards)
	for move := range layout.Moves(l.layout) {
		from, to := move[0], move[1]
		switch {
		case len(l.layout.Histories) == 0 || status.Shards[to] == 0:
		case status.Shards[from] != 0 && slices.Contains(layout.Histories, from):
			status.Resharded = true
		default: // drops for these slots may have gone to a primary that no longer had them
			status.Shards[to] = newToken()
		}
	}
	maps.DeleteFunc(status.Shards, func(history string, _ uint64) bool { return !slices.Contains(layout.Histories, history) })
	if len(status.Shards) < known && status.Resharded {
		// The failed shard may hold cached rows that came from another, which would count again if they went back.
		clear(status.Shards)
		status.Resharded = false
	}
	if layout.Swaps != "" {
		if status.Swaps != "" && status.Swaps != layout.Swaps {
			clear(status.Shards) // cached rows that were in another database have missed drops
		}
		status.Swaps = layout.Swaps
	}
	for _, history := range layout.Histories {
		if history != "" && status.Shards[history] == 0 {
			status.Shards[history] = newToken()
		}
	}
	l.layout = layout
}
