package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/keeper"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream"
)

// A Member is one sidecar's part in a fleet, and its keeper's Feed.
type Member struct {
	Keeper *keeper.Keeper

	cfg        keeper.Config
	shared     sharedState
	remoteFeed *keeper.RemoteFeed
	// pool is never run. It knows which server this sidecar's queries reach, and its role.
	pool          *binlog.Follower
	started       time.Time
	wantPoll      syncx.Signal
	syncRequested syncx.Signal // for its leader, while it has one

	freshAsOf atomic.Int64 // since started; 0 for never
	seq       atomic.Uint64
	followed  atomic.Pointer[string] // the identity of the leader's server
	syncing   atomic.Int32
	lastSync  atomic.Int64 // when Sync was last called
	leading   atomic.Bool
	// configured is set once the keeper has its first policies, if only an empty set.
	configured atomic.Bool

	mu       sync.Mutex
	status   source.Status // the leader's
	failure  error         // of the last poll
	advanced chan struct{} // closed when freshAsOf moves
	// For isSettled.
	serverChanges uint64
	lastSettled   string
	strayedAt     time.Time

	// The rest is used only by Run.
	electionState
	registered      []*policy.Policy
	statuses        map[cache.PolicyID]keeper.PolicyStatus // as last received
	digest, unsent  string
	origin          string
	lastSerial      int64
	samples         []epochSample
	lastRedial      time.Time
	newlyRegistered bool // the leader should be told of a new registration
}

// Join returns a Member, whose Keeper keeps its copies in the upstream. Closing the Keeper leaves the fleet.
func Join(id Identity, store *upstream.Store, cfg keeper.Config) *Member {
	m := &Member{
		cfg: cfg, shared: sharedState{store, id}, started: time.Now(), wantPoll: syncx.NewSignal(), syncRequested: syncx.NewSignal(),
		pool:     binlog.New(binlog.Config{Source: cfg.Source.WithTimeout(cfg.Limits.QueryTimeout), MaxLag: cfg.MaxLag}),
		advanced: make(chan struct{}), lastSerial: -1,
	}
	m.term = rand.Text()
	m.seq.Store(1)
	m.followed.Store(new(string))
	store.Listen(syncRequestNotice, m.syncRequested)
	store.Listen(statusChangedNotice, m.wantPoll)
	store.Listen(syncDoneNotice, wakeFunc(func() {
		if m.syncing.Load() > 0 {
			m.wantPoll.Wake()
		}
	}))
	cfg.Store, cfg.Trackers = pinnedStore{store, m}, store
	m.Keeper = keeper.NewWithRemoteFeed(cfg, func(l *keeper.RemoteFeed) source.Feed {
		m.remoteFeed = l
		return m
	})
	return m
}

// Leads reports whether this sidecar follows the binlog for the fleet.
func (m *Member) Leads() bool { return m.leading.Load() }

// OpenDB implements source.Feed.
func (m *Member) OpenDB() *sql.DB { return m.pool.OpenDB() }

// SetWatches implements source.Feed. It says that the policies may have changed.
func (m *Member) SetWatches([]*source.Watch) {
	m.configured.Store(true)
	m.wantPoll.Wake()
}

// isWithLeader reports whether this sidecar's queries reach the server whose binlog is followed.
func (m *Member) isWithLeader() bool {
	server, _ := m.pool.ObservedServer()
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

// Refusal implements source.Feed.
func (m *Member) Refusal() error { return m.pool.Refusal() }

// Sync implements source.Feed.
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

// Status implements source.Feed, with the leader's figures and this sidecar's own freshness.
func (m *Member) Status() source.Status {
	status := m.describe()
	if status.Fresh {
		status.Reason = ""
	}
	return status
}

func (m *Member) describe() source.Status {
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
	if refusal := m.Refusal(); refusal != nil {
		status.Fresh, status.Reason = false, refusal.Error()
	}
	return status
}
