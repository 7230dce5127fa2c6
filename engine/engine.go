// Package engine is the embedded L2: it runs clients' batches against a Redis-compatible keyspace.
//
// This package has the lock, dispatch, MULTI, blocking and the memory check, and wires the packages below it
// together: the data is in keyspace and value, and the commands are in cmd. One lock orders all commands, as
// Redis's one thread does, and is taken once for a batch. The engine knows nothing of sockets, users or MySQL:
// the proxy hands it parsed calls, and rows reach it through cache.RowCache.
package engine

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/cmd/zset"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/engine/propagate"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/engine/rowcache"
	"github.com/tiercel-cache/tiercel/engine/script"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Options configures an Engine. The zero value is right for production.
type Options struct {
	// Clock replaces time.Now, so that tests can expire keys without sleeping.
	Clock func() time.Time
	// Log takes what scripts say. The default is slog's.
	Log *slog.Logger
	// Memory bounds the data. The default is no bound.
	Memory *memory.Budget
	// Eviction is one of memory.Policies. The default is noeviction.
	Eviction string
}

// Engine is a store.Store that keeps everything in this process.
type Engine struct {
	stop    chan struct{}
	stopped sync.WaitGroup
	// served has the commands as they are registered. It never changes.
	served *cmd.Table

	mu       sync.Mutex // guards all below, and every session
	ks       *keyspace.Keyspace
	sessions map[int64]*session // by client ID
	// commands is the stream's copy of served, which calls run through.
	commands *cmd.Table
	scores   zset.Prefetcher
	// previewer is the Tx in which a transaction's replies are measured.
	previewer keyspace.Tx
	// uncrowdedAt is when the heap was last seen within its room.
	uncrowdedAt time.Duration

	rows *rowcache.Cache

	broker   pubsub.Broker
	tracker  *pubsub.Tracker
	scripts  *script.Manager
	runner   *script.Runner
	deferred map[*session]*deferredSessionOps // while a script is busy

	stream    *propagate.Stream
	snapshots *snapshot.Source
	disk      *persist.Disk // nil without persistence; set before the first session opens
}

var _ store.Store = (*Engine)(nil)

// New returns an empty engine. Close stops its background work and frees its memory.
func New(options Options) *Engine {
	ks := keyspace.New(keyspace.Options{Clock: options.Clock, Memory: options.Memory, Eviction: options.Eviction})
	e := &Engine{ks: ks, stop: make(chan struct{}), sessions: map[int64]*session{}}
	ks.Locker, e.previewer = outsideLock{e}, newPreviewer(ks)

	e.rows = rowcache.New(ks, func(channel, message []byte) { e.broker.Publish(pubsub.Channel, channel, message) })

	ks.Hooks.Notify, e.tracker = e.broker.Notify, pubsub.NewTracker(ks, e.findClient)
	e.runner = script.NewRunner(ks, &e.mu, cmp.Or(options.Log, slog.Default()), e.applyDeferred)
	e.scripts, e.deferred = script.New(e.runner), map[*session]*deferredSessionOps{}

	e.snapshots = snapshot.NewSource(ks, e.scripts, e.stop)

	e.served = cmd.NewTable(e.families()...)
	e.stream = propagate.New(ks, e.served)
	e.commands = e.stream.Commands()
	ks.Memory.Budget.OnShortage(func() {
		e.lockVerified()
		defer ks.Unlock()
		ks.Memory.Relieve()
	})
	e.stopped.Go(e.maintain)
	return e
}

// Close frees the keyspace. Every connection must have been closed, and nothing may call the engine again.
func (e *Engine) Close() {
	close(e.stop)
	e.stopped.Wait()
	e.ks.Lock()
	defer e.ks.Unlock()
	e.ks.Arena.Close()
}

// Serves reports whether the engine has a handler for the command.
func (e *Engine) Serves(spec *command.Spec) bool { return e.served[spec.ID].Run != nil }

// Capabilities implements store.Store.
func (e *Engine) Capabilities() store.Capabilities {
	return store.Capabilities{Versions: e.ks.Versions, Settings: e.allSettings(), BusyState: &e.runner.BusyState, PauseExpiry: e.ks.ExpiryPaused.Store}
}

// Rows is how copies of rows get into the engine and out again.
func (e *Engine) Rows() *rowcache.Cache { return e.rows }

// unlock ends a hold of the lock, which is one batch for the log and for tracking.
func (e *Engine) unlock() {
	defer e.mu.Unlock()
	e.stream.EndBatch()
	e.ks.Running = nil
	e.tracker.EndBatch()
}

// outsideLock is the keyspace's Locker: the engine's lock as all but a client's batch take it, such as loads,
// snapshots and expiry. It waits for a busy script, and serves the clients whose keys the holder has changed.
type outsideLock struct{ engine *Engine }

func (l outsideLock) Lock() {
	l.engine.mu.Lock()
	l.engine.runner.AwaitIdle()
}

func (l outsideLock) Unlock() {
	defer l.engine.unlock()
	l.engine.serveWaiters()
}

// Stats describes the keyspace.
func (e *Engine) Stats() store.Stats {
	e.ks.Lock()
	defer e.ks.Unlock()
	return e.statsLocked()
}

func (e *Engine) statsLocked() store.Stats {
	stats := e.ks.Describe()
	stats.AwaitedIfGone = e.countAwaitedIfGone()
	e.scripts.Describe(&stats.Scripts)
	e.tracker.Describe(&stats)
	b := &e.broker
	stats.Channels, stats.Patterns, stats.ShardChannels = b.Count(pubsub.Channel), b.Count(pubsub.Pattern), b.Count(pubsub.ShardChannel)
	return stats
}
