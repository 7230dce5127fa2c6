// Package keyspace holds the engine's data: the numbered databases, lookup, expiry, eviction, and the hooks
// through which the log, tracking and notifications hear of changes. It knows neither commands nor how values
// are encoded. One lock guards all of it, and a command sees it through a Tx.
package keyspace

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Options configures a Keyspace. The zero value has the real time and no bound.
type Options struct {
	// Clock replaces time.Now, so that tests can expire keys without sleeping.
	Clock func() time.Time
	// Memory bounds the data.
	Memory *memory.Budget
	// Eviction is one of memory.Policies. The default is noeviction.
	Eviction string
}

// A Keyspace is the databases and what they share.
type Keyspace struct {
	// Locker guards all but Versions and ExpiryPaused. The engine puts its own lock here before anything runs.
	Locker sync.Locker
	// Versions tells L1 which of its replies are still right.
	Versions *cache.VersionTable
	// ExpiryPaused keeps reads and the background work from removing expired keys, for CLIENT PAUSE.
	ExpiryPaused atomic.Bool

	Clock  Clock
	Now    int64  // Unix milliseconds; it stands still during a command
	second uint32 // Now, as eviction records it
	// Running is the transaction whose command is under way, if any.
	Running *Tx
	// ReadCachedRow is set whenever a live copy of a row is looked up.
	ReadCachedRow bool
	// Replaying is set while the log is replayed, when nothing may expire of itself.
	Replaying bool
	// observed is set for good by a log, a snapshot or a field's expiry time. Until then a change skips all three.
	observed    bool
	Hooks       Hooks
	fieldExpiry FieldExpiry // nil until a field has had an expiry time
	// Ready lists the changed keys that blocked clients wait for.
	Ready []ReadyKey

	Arena       *arena.Arena
	DBs         [store.Databases]*DB
	Objects     Objects
	Generations Generations
	Limits      Limits
	Stats       store.Stats // the counters alone; see Describe
	Memory      Memory
	Eviction    Eviction
	AccessClock AccessClock

	endedPins     endedPins
	prefetchQueue hashtable.PrefetchQueue // shared by the databases
}

// New returns an empty keyspace. Closing its Arena frees it.
func New(options Options) *Keyspace {
	ks := &Keyspace{Locker: new(sync.Mutex), Clock: newClock(options.Clock), Arena: arena.New(), Limits: defaultLimits}
	ks.Versions = cache.NewVersionTable(1 << 14)
	for number := range ks.DBs {
		ks.DBs[number] = newDB(ks, number)
	}
	ks.AccessClock = AccessClock{logFactor: 10, decayMinutes: 1}
	ks.Eviction = Eviction{ks: ks, samples: 5}
	ks.Eviction.setPolicy(cmp.Or(options.Eviction, "noeviction"))
	ks.Memory = Memory{ks: ks, arena: ks.Arena, Budget: options.Memory}
	if options.Memory == nil {
		ks.Memory.Budget = memory.New(memory.Unlimited)
	}
	ks.Arena.Ceiling = 0
	return ks
}

// Lock takes the keyspace and reads the clock, in that order, so that time never steps back between clients.
func (ks *Keyspace) Lock() {
	ks.Locker.Lock()
	ks.Tick()
}

// Unlock gives the keyspace up.
func (ks *Keyspace) Unlock() { ks.Locker.Unlock() }

// Tick moves now on, and returns the clock's reading.
func (ks *Keyspace) Tick() time.Duration {
	reading := ks.Clock.Read()
	ks.SetNow(ks.Clock.unixMilli(reading))
	return reading
}

// ForgetPrefetched lets go of the last requests that were prefetched for. One key keeps a whole buffer alive.
func (ks *Keyspace) ForgetPrefetched() { ks.prefetchQueue = hashtable.PrefetchQueue{} }

// SetNow sets the time that commands see.
func (ks *Keyspace) SetNow(unixMilli int64) { ks.Now, ks.second = unixMilli, uint32(unixMilli/1000) }

// Background work holds the lock for a time slice at most, and looks at the clock between steps.
const (
	EntriesPerStep   = 512
	pagesPerStep     = 8
	MaintenanceSlice = 500 * time.Microsecond
)

// InSlices calls step for 0 to n-1 under the lock, letting clients in between runs of them.
func (ks *Keyspace) InSlices(n int, step func(i int)) {
	for start := 0; start < n; start += EntriesPerStep {
		func() {
			ks.Lock()
			defer ks.Unlock()
			for i := start; i < min(n, start+EntriesPerStep); i++ {
				step(i)
			}
		}()
	}
}

// Maintain does background work for a time slice, and reports whether more is left.
func (ks *Keyspace) Maintain() (more bool) {
	ks.Clock.adjust()
	ks.releaseEndedPins()
	for began := time.Now(); time.Since(began) < MaintenanceSlice; {
		more = ks.Objects.Collect(EntriesPerStep)
		for _, db := range ks.DBs {
			if !ks.ExpiryPaused.Load() {
				more = db.ExpireSome() || more
				more = db.ExpireSomeFields() || more
			}
		}
		more = ks.sweepInvalidatedCopies() || more
		more = ks.Memory.tend() || more
		if !more {
			break
		}
	}
	return more
}

// Describe returns the counters, with the sizes of the data and its databases.
func (ks *Keyspace) Describe() store.Stats {
	stats := ks.Stats
	stats.DataBytes, stats.ReservedBytes = ks.Arena.Used(), ks.Arena.Reserved()
	stats.EvictionPolicy, stats.Compacting = ks.Eviction.policy, ks.Memory.compaction.underWay
	stats.AwaitingRelease, stats.Released = int64(len(ks.Objects.garbage)), ks.Objects.released
	for _, db := range ks.DBs {
		stats.WatchedKeys += len(db.watchers)
		stats.AwaitedKeys += len(db.Waiters)
		if db.Keys.Len() > 0 {
			stats.Databases = append(stats.Databases, store.DatabaseStats{
				Number: db.Number, Keys: db.Keys.Len(), Expiring: db.Keys.Expiring(), AverageTTL: db.Keys.AverageTTL(ks.Now),
				ExpiringHashes: db.ExpiringHashes.Len(),
			})
		}
	}
	return stats
}
