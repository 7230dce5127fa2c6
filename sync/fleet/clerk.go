package fleet

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/sync/binlog"
	"github.com/tiercel-cache/tiercel/sync/keeper"
	"github.com/tiercel-cache/tiercel/sync/loader"
	"github.com/tiercel-cache/tiercel/upstream"
)

// The clerk does what the journal says, and keeps the bulletin. Only its goroutine changes it.
type clerk struct {
	news          bulletin
	layout        upstream.Layout
	redefinitions map[l2.PolicyID]uint64 // as of each policy's Edition

	posted    atomic.Pointer[upstream.Trust]
	wantSweep l2.Signal
}

func newClerk(inherited bulletin) clerk {
	if inherited.Policies == nil || inherited.Shards == nil {
		inherited = bulletin{Policies: map[l2.PolicyID]keeper.Standing{}, Shards: map[string]uint64{}}
	}
	return clerk{news: inherited, redefinitions: map[l2.PolicyID]uint64{}, wantSweep: l2.NewSignal()}
}

func newToken() uint64 { return rand.Uint64() | 1 }

func (c *clerk) trust() *upstream.Trust {
	trust := &upstream.Trust{Shards: maps.Clone(c.news.Shards), Policies: map[l2.PolicyID]upstream.Generation{}}
	for id, standing := range c.news.Policies {
		trust.Policies[id] = upstream.Generation{Token: standing.Generation}
	}
	return trust
}

func (l *leader) work(ctx context.Context) error {
	l.posted.Store(l.trust())
	for tasks := l.journal.take(ctx); tasks != nil; tasks = l.journal.take(ctx) {
		// After a failure it is not known what was posted, so the next leader starts from the board.
		if err := l.do(ctx, tasks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// do drops first and posts last, so a bulletin never says more than has been done.
func (l *leader) do(ctx context.Context, tasks []task) error {
	store := l.board.store
	l.surveyShards()
	var judged, urged bool
	for _, t := range tasks {
		for _, id := range t.voided {
			l.void(id)
		}
		if t.verdict != nil {
			l.judge(t.verdict)
			judged, urged = true, urged || t.verdict.urged
		}
	}
	loaded, aside, changed := gather(tasks, l.demands.Load())
	l.apply(ctx, loaded)
	l.apply(ctx, aside)

	before, after := l.posted.Load(), l.trust()
	renewed := !maps.Equal(before.Policies, after.Policies) || !maps.Equal(before.Shards, after.Shards)
	if judged || renewed || len(changed) > 0 {
		if err := l.board.post(l.term, &l.news, changed); err != nil {
			return err
		}
	}
	if l.posted.Store(after); renewed {
		l.wantSweep.Wake()
	}
	if renewed || len(changed) > 0 {
		store.Notify(newsNotice)
	} else if urged {
		store.Notify(provedNotice)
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

// gather adds up the tasks' drops, and what members must hear of them.
func gather(tasks []task, d *demands) (loaded, aside upstream.Drops, changed entry) {
	aside.Remember, changed = d.fillWindow, entry{}
	for _, t := range tasks {
		// Which policy a group belongs to is not known, and remembering a loaded one's change does no harm.
		if aside.Groups = append(aside.Groups, t.groups...); len(t.keys) == 0 {
			continue
		}
		p, drops := d.policies[t.keys[0].Policy], &loaded
		if p != nil && !p.Loads() {
			drops = &aside
		}
		drops.Keys = append(drops.Keys, t.keys...)
		changed.add(p, t.keys)
	}
	return loaded, aside, changed
}

// void gives a policy a new generation, and with it word of any redefinition, so that no member loads it by an old plan.
func (l *leader) void(id l2.PolicyID) {
	if standing := l.news.Policies[id]; standing.Generation != 0 {
		standing.Generation = newToken()
		l.news.Policies[id] = l.withEdition(id, standing)
	}
}

func (l *leader) withEdition(id l2.PolicyID, standing keeper.Standing) keeper.Standing {
	if n, _ := l.scribe.Inspect(id); n != l.redefinitions[id] || standing.Edition == 0 {
		standing.Edition, l.redefinitions[id] = newToken(), n
	}
	return standing
}

func (l *leader) judge(v *verdict) {
	news := &l.news
	if v.refused {
		// A replica need not log what it applies, so no later leader may carry on from here and keep the copies.
		news.Checkpoint = binlog.Checkpoint{Server: news.Checkpoint.Server}
	}
	if news.Follower = v.status; !v.proved {
		return
	}
	if news.Checkpoint.Server != v.checkpoint.Server {
		// Until they hear of the new server, members store rows of the old one, also under the generations of its reset.
		for id := range news.Policies {
			l.void(id)
		}
	}
	news.Round, news.Checkpoint, news.Contested = v.round, v.checkpoint, nil
	maps.DeleteFunc(news.Policies, func(id l2.PolicyID, _ keeper.Standing) bool { return v.demands.policies[id] == nil })
	maps.DeleteFunc(l.redefinitions, func(id l2.PolicyID, _ uint64) bool { return v.demands.policies[id] == nil })
	type keyspace struct {
		db   int
		glob string
	}
	users := map[keyspace][]l2.PolicyID{}
	for id, p := range v.demands.policies {
		standing := news.Policies[id]
		if problem := v.problems[id]; problem != nil {
			standing.Generation, standing.Problem, standing.Misfit = 0, problem.Error(), loader.IsDefinition(problem)
		} else if standing.Settings != v.settings[id] { // also if they changed between two leaders
			standing = l.withEdition(id, keeper.Standing{Generation: newToken(), Settings: v.settings[id]})
		} else if standing.Generation == 0 {
			standing.Generation, standing.Problem, standing.Misfit = newToken(), "", false
			standing = l.withEdition(id, standing)
		}
		keys := keyspace{p.DB, p.Pattern.Glob()}
		news.Policies[id], users[keys] = standing, append(users[keys], id)
	}
	for _, ids := range users {
		if len(ids) > 1 {
			news.Contested = append(news.Contested, ids...)
		}
	}
}

// apply makes sure that each drop has reached the primary whose token stands, or replaces that token.
func (l *leader) apply(ctx context.Context, drops upstream.Drops) {
	const attempts, rest = 3, 20 * time.Millisecond
	if len(drops.Keys)+len(drops.Groups) == 0 {
		return
	}
	for attempt := 1; ; attempt++ {
		out := l.board.store.Apply(drops)
		l.voidIn(out.Forbidden, drops.Keys)
		strayed := false
		for history := range out.Reached {
			strayed = strayed || l.news.Shards[history] == 0
		}
		if len(out.Missed) == 0 && !strayed {
			return
		}
		if attempt < attempts && l2.Sleep(ctx, rest) {
			l.surveyShards()
			continue
		}
		l.cfg.Logger.Debug("voiding the copies on a shard that may have missed a drop", "error", out.Err)
		for history := range l.news.Shards {
			if strayed || slices.ContainsFunc(out.Missed, func(slot int) bool { return l.layout.Serving(slot) == history }) {
				l.news.Shards[history] = newToken()
			}
		}
		return
	}
}

// voidIn voids the policies of the keys that are in some databases.
func (l *leader) voidIn(databases map[int]bool, keys []l2.Key) {
	for _, key := range keys {
		if databases[key.DB] {
			l.void(key.Policy)
		}
	}
}

// surveyShards gives each primary a token. One that has taken over after a failover may lack drops
// that the old one had acknowledged, so it gets a new token, under which none of its copies count.
func (l *leader) surveyShards() {
	layout, _ := l.board.store.Layout() // a member reports the error
	news, known := &l.news, len(l.news.Shards)
	for move := range layout.Moves(l.layout) {
		from, to := move[0], move[1]
		switch {
		case len(l.layout.Histories) == 0 || news.Shards[to] == 0:
		case news.Shards[from] != 0 && slices.Contains(layout.Histories, from):
			news.Resharded = true
		default: // drops for these slots may have gone to a primary that no longer had them
			news.Shards[to] = newToken()
		}
	}
	maps.DeleteFunc(news.Shards, func(history string, _ uint64) bool { return !slices.Contains(layout.Histories, history) })
	if len(news.Shards) < known && news.Resharded {
		// The failed shard may hold copies that came from another, which would count again if they went back.
		clear(news.Shards)
		news.Resharded = false
	}
	if layout.Swaps != "" {
		if news.Swaps != "" && news.Swaps != layout.Swaps {
			clear(news.Shards) // copies that were in another database have missed drops
		}
		news.Swaps = layout.Swaps
	}
	for _, history := range layout.Histories {
		if history != "" && news.Shards[history] == 0 {
			news.Shards[history] = newToken()
		}
	}
	l.layout = layout
}
