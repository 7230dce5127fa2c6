package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/binlog"
	"github.com/tiercel-cache/tiercel/sync/keeper"
	"github.com/tiercel-cache/tiercel/upstream"
)

// A Member is one sidecar's part in a fleet, and its keeper's Feed.
type Member struct {
	Keeper *keeper.Keeper

	cfg      keeper.Config
	board    board
	listener *keeper.Listener
	// pool is never run. It knows which server this sidecar's queries reach.
	pool     *binlog.Follower
	started  time.Time
	wantPoll l2.Signal
	urged    l2.Signal // for its leader, while it has one

	freshAsOf atomic.Int64 // since started; 0 for never
	seq       atomic.Uint64
	followed  atomic.Pointer[string] // the identity of the leader's server
	syncing   atomic.Int32
	lastSync  atomic.Int64 // when Sync was last called
	leading   atomic.Bool

	mu       sync.Mutex
	status   binlog.Status // the leader's
	failure  error         // of the last poll
	advanced chan struct{} // closed when freshAsOf moves
	// For isSettled.
	metChanges  uint64
	lastSettled string
	strayedAt   time.Time

	// The rest is Run's own.
	candidacy
	registered     []*policy.Policy
	digest, unsent string
	origin         string
	heard          int64
	unproved       []sighted
	lastRedial     time.Time
	urgent         bool // the leader should hear of a new registration
}

// sighted says that a round had not yet begun at a time.
type sighted struct {
	at   time.Duration
	next int64
}

// Join returns a Member, whose Keeper keeps its copies in the upstream. Closing the Keeper leaves the fleet.
func Join(id Identity, store *upstream.Store, cfg keeper.Config) *Member {
	m := &Member{
		cfg: cfg, board: board{store, id}, started: time.Now(), wantPoll: l2.NewSignal(), urged: l2.NewSignal(),
		pool: binlog.New(binlog.Config{Source: cfg.Source.WithPatience(cfg.Limits.QueryTimeout)}), advanced: make(chan struct{}), heard: -1,
	}
	m.term = rand.Text()
	m.seq.Store(1)
	m.followed.Store(new(string))
	store.Listen(urgeNotice, m.urged)
	store.Listen(newsNotice, m.wantPoll)
	store.Listen(provedNotice, wakeFunc(func() {
		if m.syncing.Load() > 0 {
			m.wantPoll.Wake()
		}
	}))
	cfg.Store, cfg.Doubted = pinnedStore{store, m}, store.Doubt
	m.Keeper = keeper.NewListening(cfg, func(l *keeper.Listener) keeper.Feed {
		m.listener = l
		return m
	})
	return m
}

// Leads reports whether this sidecar follows the binlog for the fleet.
func (m *Member) Leads() bool { return m.leading.Load() }

// OpenDB implements keeper.Feed.
func (m *Member) OpenDB() *sql.DB { return m.pool.OpenDB() }

// SetWatches implements keeper.Feed. It says that the policies may have changed.
func (m *Member) SetWatches([]*binlog.Watch) { m.wantPoll.Wake() }

// isWithLeader reports whether this sidecar's queries reach the server whose binlog is followed.
func (m *Member) isWithLeader() bool {
	met, _ := m.pool.Met()
	return met == *m.followed.Load()
}

// FreshAsOf implements keeper.Feed.
func (m *Member) FreshAsOf() time.Time {
	if at := m.freshAsOf.Load(); at != 0 {
		return m.started.Add(time.Duration(at))
	}
	return time.Time{}
}

// Visible implements keeper.Feed. The leader drops a key only once its change is visible, so
// a lease is all the guard that a fill needs.
func (m *Member) Visible() binlog.Seq {
	if !m.isWithLeader() {
		return 0
	}
	return binlog.Seq(m.seq.Load())
}

// Sync implements keeper.Feed.
func (m *Member) Sync(ctx context.Context) error {
	m.syncing.Add(1)
	defer m.syncing.Add(-1)
	called := int64(time.Since(m.started))
	m.mu.Lock()
	m.lastSync.Store(max(m.lastSync.Load(), called))
	m.mu.Unlock()
	for m.wantPoll.Wake(); ; {
		m.mu.Lock()
		advanced := m.advanced
		m.mu.Unlock()
		if m.freshAsOf.Load() >= called {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", m.describe().Reason, ctx.Err())
		}
	}
}

// Status implements keeper.Feed, with the leader's figures and this sidecar's own freshness.
func (m *Member) Status() binlog.Status {
	status := m.describe()
	if status.Fresh {
		status.Reason = ""
	}
	return status
}

func (m *Member) describe() binlog.Status {
	m.mu.Lock()
	status, failure := m.status, m.failure
	m.mu.Unlock()
	switch {
	case failure != nil:
		status.Reason = failure.Error()
	case *m.followed.Load() != "" && !m.isWithLeader():
		status.Reason = "this sidecar's queries do not reach the server whose binlog the fleet's leader follows"
	}
	status.Reason = cmp.Or(status.Reason, "the fleet's leader has not posted a proof")
	status.Fresh, status.Lag = false, 0
	if at := m.FreshAsOf(); !at.IsZero() {
		status.Lag = time.Since(at)
		status.Fresh = status.Lag <= m.cfg.MaxLag
	}
	return status
}

// Run implements keeper.Feed.
func (m *Member) Run(ctx context.Context) {
	// newsRest bounds what a stream of changes makes each member ask of the upstream.
	const newsRest = 5 * time.Millisecond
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
			l2.Sleep(ctx, min(newsRest, interval))
		}
	}
}

func (m *Member) poll(ctx context.Context) error {
	store, policies := m.board.store, m.listener.Policies()
	if _, err := store.Layout(); err != nil {
		return err
	}
	if err := m.register(policies); err != nil {
		return err
	}
	sent := time.Since(m.started)
	seen, err := m.board.poll(m.term, m.bid(), m.digest, m.unsent, m.heard)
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
	seq := binlog.Seq(m.seq.Add(1))
	for _, e := range seen.entries {
		for id, identities := range e {
			m.listener.Changed(seq, id, identities)
		}
	}
	m.listener.Stand(seq, news.Policies, gap)
	trust := &upstream.Trust{Shards: news.Shards, Policies: map[l2.PolicyID]upstream.Generation{}}
	for _, p := range policies {
		id := l2.PolicyID(p.Fingerprint())
		generation := upstream.Generation{Token: news.Policies[id].Generation, Contested: slices.Contains(news.Contested, id)}
		if p.Load == policy.LoadHash {
			generation.Shape = l2.Fields
		} else if p.Loads() {
			generation.Shape = l2.Text
		}
		trust.Policies[id] = generation
	}
	m.board.store.SetTrust(trust)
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
