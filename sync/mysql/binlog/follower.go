// Package binlog follows a MySQL or MariaDB binary log and reports which
// watched rows changed, how recently that report is known to be complete, and
// which changes new queries can see. When in doubt it reports more.
//
// It knows nothing of keys or caches, and keeps no state across restarts.
package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const firstRetry, slowestRetry = 10 * time.Millisecond, time.Second

var errOtherServer = errors.New("mysql.url now leads to another server, or the server restarted " +
	"(if this repeats, point it at the primary itself and not at a load balancer)")

// Follower follows one database. Its methods are safe for concurrent use.
type Follower struct {
	// Memory, if set before Run, is where large events are reserved.
	Memory *memory.Budget

	pool   *pool.Pool
	sink   source.Sink
	logger *slog.Logger
	// An event past maxEventSize, or for which there is no memory, is not read. If it has rows, their whole table
	// has changed. After a statement or compressed transaction, the follower skips ahead and reports EverythingChanged.
	maxEventSize int
	origin       time.Time // watermarks are monotonic offsets from it

	freshAsOf atomic.Int64
	visible   atomic.Uint64
	watches   atomic.Pointer[[]*source.Watch]
	wanted    syncx.Max[source.Seq] // the last whose visibility anyone has asked for
	syncing   atomic.Int32          // calls of Sync and AwaitVisible in progress

	wantPoll, wantProbe, wantSync, wantWatches syncx.Signal

	_                             [64]byte // keeps the counters off the cache line that every read loads
	seq, rows, resets, reconnects atomic.Uint64
	statements                    atomic.Uint64

	mu       sync.Mutex
	session  *session         // nil between sessions
	failure  error            // why the last session ended
	settled  time.Duration    // every commit before this is applied and visible
	watching *[]*source.Watch // the watches that have taken effect
	advanced sync.Cond        // broadcast when settled, visible or watching changes

	inherited source.Checkpoint // where the first session resumes
	reader    *reader           // Run's own: where the next session resumes, if it can

	restores map[source.TableName]*unlogged.Restore // guarded by the reader's mutex, and kept across a gap
}

// New returns a Follower without connecting. If one of the pool's connections reaches another server, FreshAsOf and
// Visible drop to zero before it is used, and stay there until after an EverythingChanged. So a fill on
// that pool needs no check of its own, provided that it takes its lease before it queries.
func New(p *pool.Pool, logger *slog.Logger) *Follower {
	f := &Follower{
		pool: p, logger: logger, maxEventSize: 32 << 20, origin: time.Now().Add(-time.Nanosecond),
		wantPoll: syncx.NewSignal(), wantProbe: syncx.NewSignal(), wantSync: syncx.NewSignal(), wantWatches: syncx.NewSignal(),
		failure: errors.New("connecting to " + p.DSN.Addr), restores: map[source.TableName]*unlogged.Restore{},
	}
	f.advanced.L = &f.mu
	f.statements.Store(rand.Uint64())
	f.watches.Store(new([]*source.Watch))
	p.OnServerChange = f.serverChanged
	return f
}

// serverChanged resets the freshness watermark and ends the session, whose successor starts afresh.
func (f *Follower) serverChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.freshAsOf.Store(0)
	f.visible.Store(0)
	if f.session != nil {
		f.session.fail(errOtherServer)
	}
}

// Run implements source.Log.
func (f *Follower) Run(ctx context.Context, sink source.Sink, from source.Checkpoint) {
	f.sink, f.inherited = sink, from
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
			f.logger.Warn("not following the binlog; retrying", "reason", logged)
		}
		f.reconnects.Add(1)
		syncx.Sleep(ctx, delay/2+rand.N(delay/2))
		delay = min(2*delay, slowestRetry)
	}
}

func (f *Follower) end(reason error) {
	f.mu.Lock()
	s := f.session
	f.session, f.failure = nil, reason
	f.mu.Unlock()
	if s != nil && s.streaming.Load() {
		f.pool.RetireConnections() // what broke the link may have silently broken them too
	}
}

func (f *Follower) now() time.Duration { return time.Since(f.origin) }

// SetWatches implements source.Log.
func (f *Follower) SetWatches(watches []*source.Watch) {
	own := slices.Clone(watches)
	f.watches.Store(&own)
	f.wantWatches.Wake()
}

// FreshAsOf implements source.Log.
func (f *Follower) FreshAsOf() time.Time {
	if at := f.freshAsOf.Load(); at != 0 {
		return f.origin.Add(time.Duration(at))
	}
	return time.Time{}
}

// Visible implements source.Log.
func (f *Follower) Visible() source.Seq { return source.Seq(f.visible.Load()) }

// WantVisible implements source.Log.
func (f *Follower) WantVisible(seq source.Seq) {
	if seq > f.wanted.Load() {
		f.wanted.Raise(seq)
		f.wantProbe.Wake()
	}
}

// AwaitVisible implements source.Log.
func (f *Follower) AwaitVisible(ctx context.Context, seq source.Seq) {
	f.syncing.Add(1)
	defer f.syncing.Add(-1)
	f.WantVisible(seq)
	f.wantSync.Wake()
	syncx.Until(ctx, &f.advanced, func() bool { return f.Visible() >= seq })
}

// Latest implements source.Log.
func (f *Follower) Latest() source.Seq { return source.Seq(f.seq.Load()) }

// Sync implements source.Log.
func (f *Follower) Sync(ctx context.Context) error {
	f.syncing.Add(1)
	defer f.syncing.Add(-1)
	if err := f.await(ctx, func() bool { return f.watching == f.watches.Load() }); err != nil {
		return err
	}
	return f.settle(ctx)
}

// settle returns once every earlier commit has been applied and is visible.
func (f *Follower) settle(ctx context.Context) error {
	called := f.now()
	f.wantPoll.Wake()
	f.wantSync.Wake()
	return f.await(ctx, func() bool { return f.settled >= called })
}

func (f *Follower) await(ctx context.Context, doneLocked func() bool) error {
	if !syncx.Until(ctx, &f.advanced, doneLocked) {
		return fmt.Errorf("%s: %w", cmp.Or(f.Status().Reason, f.describe().Reason), ctx.Err())
	}
	return nil
}

// publish makes a session's progress known, unless another server has been seen since it began.
func (f *Follower) publish(generation uint64, p progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, current := f.pool.ObservedServer(); current != generation {
		return
	}
	f.freshAsOf.Store(max(f.freshAsOf.Load(), int64(p.fresh)))
	if p.settled > f.settled || p.visible > f.Visible() {
		f.settled = max(f.settled, p.settled)
		f.visible.Store(max(f.visible.Load(), uint64(p.visible)))
		f.advanced.Broadcast()
	}
}

func (f *Follower) publishWatches(watches *[]*source.Watch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watching = watches
	f.advanced.Broadcast()
}

// Status implements source.Log.
func (f *Follower) Status() source.Status {
	return f.describe().Judged(f.FreshAsOf(), f.pool.MaxLag, f.pool.Refusal())
}

// describe has as its Reason what a Sync would wait for.
func (f *Follower) describe() source.Status {
	f.mu.Lock()
	s, failure := f.session, f.failure
	f.mu.Unlock()
	status := source.Status{Reason: failure.Error(), Rows: f.rows.Load(), Resets: f.resets.Load(), Reconnects: f.reconnects.Load()}
	status.Statements = f.statements.Load()
	if s != nil && s.streaming.Load() {
		status.Connected, status.Server = true, s.server.String()
		status.Position, status.Reason = s.tracker.describe()
	}
	return status
}
