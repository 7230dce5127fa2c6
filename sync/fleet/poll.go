package fleet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/keeper"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/upstream"
)

// sighted says that a round had not yet begun at a time.
type sighted struct {
	at   time.Duration
	next int64
}

// Run implements keeper.Feed.
func (m *Member) Run(ctx context.Context) {
	// newsRest bounds what a stream of changes makes each member ask of the upstream.
	const newsRest = 5 * time.Millisecond
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { m.pool.WatchRole(ctx) })
	defer m.stepDown()
	interval := max(min(m.cfg.MaxLag/pollsPerLag, m.lease()/4), time.Millisecond)
	for ok := true; ok; ok = m.wantPoll.Wait(ctx, interval) {
		err := m.poll(ctx)
		m.mu.Lock()
		isNews := err != nil && (m.failure == nil || m.failure.Error() != err.Error())
		m.failure = err
		m.mu.Unlock()
		if isNews && ctx.Err() == nil {
			m.cfg.Logger.Warn("out of touch with the fleet; retrying", "reason", err)
		}
		if m.syncing.Load() == 0 || err != nil {
			syncx.Sleep(ctx, min(newsRest, interval))
		}
	}
}

func (m *Member) poll(ctx context.Context) error {
	configured := m.configured.Load() // before the policies are read
	store, policies := m.board.store, m.listener.Policies()
	if _, err := store.Layout(); err != nil {
		return err
	}
	if err := m.register(policies); err != nil {
		return err
	}
	sent := time.Since(m.started)
	seen, err := m.board.poll(m.term, m.bid(configured), m.digest, m.unsent, m.heard)
	if err != nil {
		return err
	}
	if m.unsent = ""; !seen.registered {
		m.digest = ""
		m.wantPoll.Wake()
		sent = 0 // a round that lacks its policies proves nothing
	}
	m.hear(seen, policies)
	m.campaign(ctx, seen)
	m.prove(ctx, seen, sent)
	return nil
}

func (m *Member) register(policies []*policy.Policy) error {
	if m.digest != "" && slices.Equal(policies, m.registered) {
		return nil
	}
	reg := registration{MaxLag: m.cfg.MaxLag, FillWindow: m.cfg.FillWindow}
	for _, p := range policies {
		reg.Policies = append(reg.Policies, p.Config)
	}
	text, err := json.Marshal(reg)
	m.registered, m.digest, m.unsent, m.urgent = policies, m.board.digest(text), string(text), true
	return err
}

// hear passes a bulletin on: to the keeper first, since nothing may be stored under a new generation
// before it knows of the change that caused that.
func (m *Member) hear(seen *sighting, policies []*policy.Policy) {
	news := &seen.bulletin
	gap := !seen.complete || seen.begun.Origin != m.origin
	if seen.begun.Origin != m.origin {
		// The bulletin may be an older one than the last, which would bring dropped copies back.
		m.freshAsOf.Store(0)
		m.origin, m.unproved = seen.begun.Origin, nil
	}
	m.heard = seen.serial
	m.followed.Store(&news.Checkpoint.Server)
	seq := binlog.Seq(m.seq.Load() + 1)
	for _, e := range seen.entries {
		for id, listed := range e {
			m.listener.Changed(seq, id, listed.Keys)
		}
	}
	for id, standing := range news.Policies {
		// The cause may be a lost privilege, which an open connection can keep.
		if standing.Problem != "" && m.standings[id].Generation != 0 {
			m.pool.RetireConnections()
		}
	}
	m.standings = maps.Clone(news.Policies) // a new leader goes on to change them
	m.listener.Stand(seq, news.Policies, gap)
	trust := &upstream.ValidGenerations{Shards: news.Shards, Policies: map[cache.PolicyID]upstream.Generation{}}
	for _, p := range policies {
		id := keeper.IDOf(p)
		generation := upstream.Generation{Token: news.Policies[id].Generation, Overlapping: slices.Contains(news.Contested, id)}
		if p.Load == policy.LoadHash {
			generation.Type = cache.Hash
		} else if p.Loads() {
			generation.Type = cache.String
		}
		trust.Policies[id] = generation
	}
	m.board.store.SetValidGenerations(trust)
	m.seq.Store(uint64(seq)) // only now does every read reflect the news
	if len(seen.entries) > 0 && m.board.store.HasTrackers() {
		m.board.store.Drain() // or L1 could give them the old replies again
	}
	m.listener.TellTrackers()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = news.Follower
}

// prove advances freshness to the last time at which the bulletin's round had not begun.
func (m *Member) prove(ctx context.Context, seen *sighting, sent time.Duration) {
	const mostUnproved, redialEvery = 1024, 500 * time.Millisecond
	next := seen.begun.Number + 1
	if n := len(m.unproved); n > 0 && (m.unproved[n-1].next == next || n == mostUnproved) {
		m.unproved = m.unproved[:n-1]
	}
	m.unproved = append(m.unproved, sighted{sent, next})
	var fresh time.Duration
	for proved := seen.bulletin.Round; proved.Origin == m.origin && len(m.unproved) > 0 && m.unproved[0].next <= proved.Number; {
		fresh, m.unproved = max(fresh, m.unproved[0].at), m.unproved[1:]
	}
	if *m.followed.Load() != "" && !m.isWithLeader() && time.Since(m.lastRedial) > redialEvery {
		brief, cancel := context.WithTimeout(ctx, m.lease()/2)
		defer cancel()
		_ = m.pool.Redial(brief) // an open connection would stay with a primary that has been replaced
		m.lastRedial = time.Now()
	}
	if fresh != 0 && m.isWithLeader() {
		m.pool.Vouch(seen.bulletin.Checkpoint.Server, m.started.Add(fresh))
		m.board.store.Drain()
		m.freshAsOf.Store(max(m.freshAsOf.Load(), int64(fresh)))
		m.mu.Lock()
		close(m.advanced)
		m.advanced = make(chan struct{})
		m.mu.Unlock()
	}
	if called := m.lastSync.Load(); m.syncing.Load() > 0 && m.freshAsOf.Load() < called || m.urgent {
		m.urgent = false
		m.board.store.Notify(urgeNotice)
	}
}
