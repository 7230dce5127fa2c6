package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/limit"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Member is one sidecar's part in a fleet, and the Feed of its Invalidator.
type Member struct {
	// Invalidator relays the leader's work. Closing it leaves the fleet.
	Invalidator *invalidate.Invalidator
	// Store is where loaded rows go.
	Store cache.RowCache

	cfg           invalidate.Config
	shared        sharedState
	open          func() source.Database // for each term as leader
	started       time.Time
	wantPoll      syncx.Signal
	syncRequested syncx.Signal // for its leader, while it has one

	freshAsOf atomic.Int64 // since started; 0 for never
	seq       atomic.Uint64
	followed  atomic.Pointer[string] // the identity of the leader's server
	syncing   atomic.Int32
	lastSync  syncx.Max[int64] // when Sync was last called
	leading   atomic.Bool
	// configured is set once the Invalidator has its first policies, if only an empty set.
	configured atomic.Bool

	mu       sync.Mutex
	status   source.Status // the leader's
	failure  error         // of the last poll
	advanced sync.Cond     // broadcast when freshAsOf moves
	// For isSettled.
	serverChanges uint64
	lastSettled   string
	strayedAt     time.Time

	// The rest is used only by Run.
	electionState
	relay           *invalidate.Relay
	registered      []*policy.Policy
	statuses        policyStatuses // as last received
	digest, unsent  string
	origin          string
	lastSerial      int64
	samples         []epochSample
	lastRedial      time.Time
	newlyRegistered bool // the leader should be told of a new registration
}

// Join returns a Member. It sets the config's Database, Store and Trackers itself.
func Join(id Identity, store Upstream, open func() source.Database, cfg invalidate.Config) *Member {
	cfg.Database, cfg.Rate = open(), new(limit.Rate) // its lookups as leader share the rate with its loads
	m := &Member{
		cfg: cfg, open: open, shared: sharedState{store, id}, started: time.Now(), wantPoll: syncx.NewSignal(), syncRequested: syncx.NewSignal(),
		lastSerial: -1,
	}
	m.term, m.advanced.L = rand.Text(), &m.mu
	m.seq.Store(1)
	m.followed.Store(new(string))
	store.Listen(syncRequestNotice, m.syncRequested)
	store.Listen(statusChangedNotice, m.wantPoll)
	store.Listen(syncDoneNotice, wakeFunc(func() {
		if m.syncing.Load() > 0 {
			m.wantPoll.Wake()
		}
	}))
	m.Store = pinnedStore{store, m}
	cfg.Store, cfg.Trackers = m.Store, store
	m.Invalidator = invalidate.NewRelayed(cfg, m)
	return m
}

// Leads reports whether this sidecar follows the binlog for the fleet.
func (m *Member) Leads() bool { return m.leading.Load() }

// SetWatches implements source.Feed. It says that the policies may have changed.
func (m *Member) SetWatches([]*source.Watch) {
	m.configured.Store(true)
	m.wantPoll.Wake()
}

// isWithLeader reports whether this sidecar's queries reach the server whose binlog is followed.
func (m *Member) isWithLeader() bool {
	server, _ := m.cfg.Database.ObservedServer()
	return server == *m.followed.Load()
}

// FreshAsOf implements source.Feed.
func (m *Member) FreshAsOf() time.Time {
	if at := m.freshAsOf.Load(); at != 0 {
		return m.started.Add(time.Duration(at))
	}
	return time.Time{}
}

// Visible implements source.Feed. The leader drops a key only once its change is visible, so
// a lease is all the guard that a fill needs.
func (m *Member) Visible() source.Seq {
	if !m.isWithLeader() {
		return 0
	}
	return source.Seq(m.seq.Load())
}

// WantVisible implements source.Feed. A member hears only of changes that are visible.
func (*Member) WantVisible(source.Seq) {}

// AwaitVisible implements source.Feed.
func (*Member) AwaitVisible(context.Context, source.Seq) {}

// Sync implements source.Feed.
func (m *Member) Sync(ctx context.Context) error {
	m.syncing.Add(1)
	defer m.syncing.Add(-1)
	called := int64(time.Since(m.started))
	m.lastSync.Raise(called)
	m.wantPoll.Wake()
	if !syncx.Until(ctx, &m.advanced, func() bool { return m.freshAsOf.Load() >= called }) {
		return fmt.Errorf("%s: %w", m.describe().Reason, ctx.Err())
	}
	return nil
}

// Status implements source.Feed, with the leader's figures and this sidecar's own freshness.
func (m *Member) Status() source.Status {
	return m.describe().Judged(m.FreshAsOf(), m.cfg.MaxLag, m.cfg.Database.Refusal())
}

// describe has as its Reason what a Sync would wait for.
func (m *Member) describe() source.Status {
	m.mu.Lock()
	status, failure := m.status, cmp.Or(m.cfg.Database.Refusal(), m.failure)
	m.mu.Unlock()
	switch {
	case failure != nil:
		status.Reason = failure.Error()
	case *m.followed.Load() != "" && !m.isWithLeader():
		status.Reason = "this sidecar's queries do not reach the server whose binlog the fleet's leader follows"
	}
	status.Reason = cmp.Or(status.Reason, "the fleet's leader has not posted a proof")
	return status
}
