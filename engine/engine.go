// Package engine is the embedded L2: a Redis-compatible keyspace and the commands that work on it.
//
// One lock orders all commands, as Redis's one thread does, and is taken once for a batch. The
// engine knows nothing of sockets, users or MySQL: the proxy hands it parsed calls, and rows reach
// it through cache.RowCache.
package engine

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/cache"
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
	clock    clock
	versions *cache.VersionTable
	purging  atomic.Bool
	paused   atomic.Bool // by CLIENT PAUSE
	stop     chan struct{}
	stopped  sync.WaitGroup

	mu     sync.Mutex // guards all below, and every session
	now    int64      // Unix milliseconds; it stands still during a command
	second uint32     // now, as eviction records it
	// running is the session whose command is under way, if any.
	running  *session
	sessions map[int64]*session // by client ID

	arena       *arena.Arena
	dbs         [store.Databases]*database
	objects     objects
	endedPins   endedPins
	generations generations
	lastLease   uint64
	ready       []readyKey
	stats       store.Stats
	limits      limits

	broker   pubsub.Broker
	notified eventClass // the notify-keyspace-events setting
	tracker  tracker
	// hashesExpire is set once any field has had an expiry time.
	hashesExpire bool

	scores      btree.PrefetchQueue
	scripting   scripting
	memory      memoryState
	eviction    eviction
	accessClock accessClock

	handlers *handlerTable
	// hasObservers is set for good by a log, a snapshot or a field's expiry time. Until then the hooks skip all three.
	hasObservers bool
	disk         *disk    // nil without persistence; set before the first session opens
	effects      *effects // nil while nothing is logged
	// readCachedRow is set whenever a live copy of a row is looked up.
	readCachedRow bool
	replaying     bool
	snapshotting  chan struct{} // held by the one snapshot under way

	prefetchQueue hashtable.PrefetchQueue // shared by the databases
}

var _ store.Store = (*Engine)(nil)

// New returns an empty engine. Close stops its background work and frees its memory.
func New(options Options) *Engine {
	e := &Engine{versions: cache.NewVersionTable(1 << 14), clock: newClock(options.Clock), stop: make(chan struct{}), arena: arena.New(), sessions: map[int64]*session{}}
	e.limits = defaultLimits
	e.handlers, e.snapshotting = &handlers, make(chan struct{}, 1)
	for number := range e.dbs {
		e.dbs[number] = newDatabase(e, number)
	}
	e.scripting.init(cmp.Or(options.Log, slog.Default()))
	e.initMemory(options)
	e.stopped.Go(e.maintain)
	return e
}

// Close frees the keyspace. Every connection must have been closed, and nothing may call the engine again.
func (e *Engine) Close() {
	close(e.stop)
	e.stopped.Wait()
	e.lock()
	defer e.unlock()
	e.arena.Close()
}

// Serves reports whether the engine has a handler for the command.
func (e *Engine) Serves(spec *command.Spec) bool { return handlers[spec.ID] != nil }

// Capabilities implements store.Store.
func (e *Engine) Capabilities() store.Capabilities {
	return store.Capabilities{Versions: e.versions, Settings: e.allSettings(), BusyState: &e.scripting.busyState, PauseExpiry: e.paused.Store}
}

// lock takes the engine and reads the clock, in that order, so that time never steps back between clients.
func (e *Engine) lock() {
	e.mu.Lock()
	if e.scripting.busyScript != nil {
		e.awaitScript()
	}
	e.tick()
}

func (e *Engine) unlock() {
	defer e.mu.Unlock()
	if e.effects != nil {
		e.effects.endBatch()
	}
	if e.running = nil; len(e.tracker.readers)+len(e.tracker.changed) > 0 {
		e.settleTracking()
	}
}

// tick moves now on, and returns the clock's reading.
func (e *Engine) tick() time.Duration {
	reading := e.clock.read()
	e.setNow(e.clock.unixMilli(reading))
	return reading
}

func (e *Engine) setNow(unixMilli int64) { e.now, e.second = unixMilli, uint32(unixMilli/1000) }

// Stats describes the keyspace.
func (e *Engine) Stats() store.Stats {
	e.lock()
	defer e.unlock()
	return e.statsLocked()
}

func (e *Engine) statsLocked() store.Stats {
	stats := e.stats
	stats.DataBytes, stats.ReservedBytes = e.arena.Used(), e.arena.Reserved()
	stats.EvictionPolicy, stats.Compacting = e.eviction.policy, e.memory.compaction.underWay
	e.scripting.count(&stats.Scripts)
	b, tr := &e.broker, &e.tracker
	stats.Channels, stats.Patterns, stats.ShardChannels = b.Count(pubsub.Channel), b.Count(pubsub.Pattern), b.Count(pubsub.ShardChannel)
	stats.TrackingClients, stats.TrackedKeys, stats.TrackedItems, stats.TrackedPrefixes = tr.clients, len(tr.readers), tr.items, len(tr.prefixes)
	stats.AwaitingRelease, stats.Released = int64(len(e.objects.garbage)), e.objects.released
	for _, db := range e.dbs {
		if db.countInterest(&stats); db.keys.Len() > 0 {
			stats.Databases = append(stats.Databases, store.DatabaseStats{
				Number: db.number, Keys: db.keys.Len(), Expiring: db.keys.Expiring(), AverageTTL: db.keys.AverageTTL(e.now),
				ExpiringHashes: db.expiringHashes.Len(),
			})
		}
	}
	return stats
}
