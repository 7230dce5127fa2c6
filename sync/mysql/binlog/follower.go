// Package binlog follows a MySQL or MariaDB binary log and reports which
// watched rows changed, how recently that report is known to be complete, and
// which changes new queries can see. When in doubt it reports more.
//
// It knows nothing of keys or caches, and keeps no state across restarts.
package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	defaultMaxLag       = 2 * time.Second
	defaultMaxEventSize = 32 << 20
	firstRetry          = 10 * time.Millisecond
	slowestRetry        = time.Second
)

// Config sets up a Follower.
type Config struct {
	Source *schema.Source
	Sink   source.Sink
	MaxLag time.Duration // the freshness watermark advances several times within it
	Logger *slog.Logger  // nil discards

	// MaxEventSize bounds memory. The follower skips past a larger event (one
	// row, statement or compressed transaction) and reports EverythingChanged.
	// It is 32 MiB if zero.
	MaxEventSize int
}

// Follower follows one database. Its methods are safe for concurrent use.
type Follower struct {
	cfg    Config
	origin time.Time // watermarks are monotonic offsets from it

	freshAsOf atomic.Int64
	visible   atomic.Uint64
	identity  atomic.Pointer[serverIdentity] // replaced under mu
	role      atomic.Pointer[roleVerdict]    // replaced under mu
	watches   atomic.Pointer[[]*source.Watch]
	syncing   atomic.Int32 // calls of Sync in progress

	wantPoll, wantProbe, wantSync, wantWatches syncx.Signal

	_                             [64]byte // keeps the counters off the cache line that every read loads
	seq, rows, resets, reconnects atomic.Uint64

	mu       sync.Mutex
	session  *session         // nil between sessions
	failure  error            // why the last session ended
	settled  time.Duration    // every commit before this is applied and visible
	watching *[]*source.Watch // the watches that have taken effect
	advanced chan struct{}    // closed when settled or watching changes

	inherited Checkpoint // where the first session resumes
	reader    *reader    // Run's own: where the next session resumes, if it can

	restores map[schema.Name]*unlogged.Restore // guarded by the reader's mutex, and kept across a gap
}

// New returns a Follower without connecting.
func New(cfg Config) *Follower {
	if cfg.MaxLag <= 0 {
		cfg.MaxLag = defaultMaxLag
	}
	if cfg.MaxEventSize <= 0 {
		cfg.MaxEventSize = defaultMaxEventSize
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	f := &Follower{
		cfg: cfg, origin: time.Now().Add(-time.Nanosecond), advanced: make(chan struct{}),
		wantPoll: syncx.NewSignal(), wantProbe: syncx.NewSignal(), wantSync: syncx.NewSignal(), wantWatches: syncx.NewSignal(),
		failure: errors.New("connecting to " + cfg.Source.Addr), restores: map[schema.Name]*unlogged.Restore{},
	}
	f.identity.Store(&serverIdentity{})
	f.role.Store(&roleVerdict{})
	f.watches.Store(new([]*source.Watch))
	return f
}

// Run follows the log until ctx ends, reconnecting for as long as it takes.
func (f *Follower) Run(ctx context.Context) {
	delay, logged := firstRetry, ""
	for {
		began := f.now()
		err := f.follow(ctx)
		if ctx.Err() != nil {
			f.end(errors.New("the follower has stopped"))
			return
		}
		f.end(err)
		if time.Duration(f.freshAsOf.Load()) > began {
			logged = ""
			if f.now()-began > slowestRetry {
				delay = firstRetry
			}
		}
		if err.Error() != logged {
			logged = err.Error()
			f.cfg.Logger.Warn("not following the binlog; retrying", "reason", logged)
		}
		f.reconnects.Add(1)
		syncx.Sleep(ctx, delay/2+rand.N(delay/2))
		delay = min(2*delay, slowestRetry)
	}
}

func (f *Follower) end(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session != nil && f.session.streaming.Load() {
		// What broke the link may have silently broken pooled connections too.
		f.retireConnectionsLocked()
	}
	f.session, f.failure = nil, reason
}

// RetireConnections has OpenDB's pools replace their connections before they use them again.
func (f *Follower) RetireConnections() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retireConnectionsLocked()
}

func (f *Follower) retireConnectionsLocked() {
	retired := *f.identity.Load()
	retired.poolEpoch++
	f.identity.Store(&retired)
}

func (f *Follower) now() time.Duration { return time.Since(f.origin) }

func (f *Follower) pollInterval() time.Duration {
	return min(max(f.cfg.MaxLag/8, 2*time.Millisecond), time.Second)
}

func (f *Follower) queryTimeout() time.Duration {
	return min(max(f.cfg.MaxLag, 3*time.Second), 10*time.Second)
}

// SetWatches replaces the watches and returns at once. Those already in use
// carry on undisturbed, and each new one starts with Sink.TableDefined.
// The sink may still be called for a removed one shortly afterwards.
func (f *Follower) SetWatches(watches []*source.Watch) {
	own := slices.Clone(watches)
	f.watches.Store(&own)
	f.wantWatches.Wake()
}

// FreshAsOf returns the freshness watermark: a local time such that every commit before it has been
// applied, or the zero time. It costs one atomic load.
func (f *Follower) FreshAsOf() time.Time {
	if at := f.freshAsOf.Load(); at != 0 {
		return f.origin.Add(time.Duration(at))
	}
	return time.Time{}
}

// Visible returns the Seq up to which every change is seen by new queries, or
// 0 while nothing may be stored. It costs one atomic load.
func (f *Follower) Visible() source.Seq { return source.Seq(f.visible.Load()) }

// Sync returns once every earlier commit has been applied and is visible, and
// earlier SetWatches calls have taken effect. If ctx ends first, the error says why.
func (f *Follower) Sync(ctx context.Context) error {
	f.syncing.Add(1)
	defer f.syncing.Add(-1)
	if err := f.await(ctx, func() bool { return f.watching == f.watches.Load() }); err != nil {
		return err
	}
	called := f.now()
	f.wantPoll.Wake()
	f.wantSync.Wake()
	return f.await(ctx, func() bool { return f.settled >= called })
}

func (f *Follower) await(ctx context.Context, doneLocked func() bool) error {
	for {
		f.mu.Lock()
		done, advanced := doneLocked(), f.advanced
		f.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", f.describe().Reason, ctx.Err())
		}
	}
}

func (f *Follower) announceLocked() {
	close(f.advanced)
	f.advanced = make(chan struct{})
}

// publish makes a session's progress known, unless another server has been seen since it began.
func (f *Follower) publish(generation uint64, p progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.identity.Load().generation != generation {
		return
	}
	f.freshAsOf.Store(max(f.freshAsOf.Load(), int64(p.fresh)))
	f.visible.Store(max(f.visible.Load(), uint64(p.visible)))
	if p.settled > f.settled {
		f.settled = p.settled
		f.announceLocked()
	}
}

func (f *Follower) publishWatches(watches *[]*source.Watch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watching != watches {
		f.watching = watches
		f.announceLocked()
	}
}

// OpenDB returns a pool for fills, like schema.Source.Open, that is tied to the
// followed server. If a connection reaches another server, FreshAsOf and
// Visible drop to zero before it is used, and stay there until after an
// EverythingChanged. So a fill needs no check of its own, provided that it
// takes its lease before it queries. The pool works while the log does not,
// but its connections' Read fails with a *role.Error unless the server is a primary.
func (f *Follower) OpenDB() *sql.DB { return sql.OpenDB(connector{f.cfg.Source, f}) }

// Status reports the current state.
func (f *Follower) Status() source.Status {
	status := f.describe()
	if status.Fresh {
		status.Reason = ""
	}
	return status
}

// describe is Status with a Reason even when fresh: what a Sync would wait for.
func (f *Follower) describe() source.Status {
	f.mu.Lock()
	s, failure := f.session, f.failure
	f.mu.Unlock()
	status := source.Status{Reason: failure.Error(), Rows: f.rows.Load(), Resets: f.resets.Load(), Reconnects: f.reconnects.Load()}
	if at := f.FreshAsOf(); !at.IsZero() {
		status.Lag = time.Since(at)
		status.Fresh = status.Lag <= f.cfg.MaxLag
	}
	if s != nil && s.streaming.Load() {
		status.Connected, status.Server = true, s.server.String()
		status.Position, status.Reason = s.tracker.describe()
	}
	if refusal := f.Refusal(); refusal != nil && status.Fresh {
		status.Fresh, status.Reason = false, refusal.Error()
	}
	return status
}
