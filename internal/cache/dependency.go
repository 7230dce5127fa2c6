package cache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// KeyDependency is a key that a call uses and a policy covers. Whatever is stored under such a key counts
// only if it is a copy made for that policy.
type KeyDependency struct {
	DB     int
	Key    []byte
	Policy PolicyID
	Hooks  *PolicyHooks
	// Load, once done, answers the call if the store has no copy that it may use.
	Load *Load
	// Reservation may be set with Missing.
	Reservation *Reservation
	// AsOf is read-through's position of the last change that was visible when the call arrived.
	AsOf uint64
	// Client is the ID of a client that may be made to wait for another's write, or 0. The proxy sets it.
	Client int64
	Use    Use
	// Loads says that the call cannot run without a copy or a finished Load.
	Loads bool
	// BypassCache forbids using a stored copy, unless its TTL is capped, because it cannot be proved fresh.
	BypassCache bool
	// StaleIfError allows any copy after all if the load fails. The proxy then sets ServeStale.
	StaleIfError, ServeStale bool
	// ExceedsColumnWidth marks a key that is the application's unless its column has been widened, which is not
	// known now. Any value under it meets the dependency, and without one the load fails.
	ExceedsColumnWidth bool
	// Amends marks a write that builds on the key's value, and fails with PolicyHooks.Unfilled if there is none.
	Amends bool
	// Renews marks a write that sets only the key's lifetime. It may not lengthen that, or an old value could stay for ever.
	Renews bool
	// Missing is set by Conn.Probe.
	Missing bool
	// These are the store's own notes: that it has looked for the key, and that its copy lies beside a foreign value.
	Probed, Displaced bool
}

// IsCacheAside reports whether the application writes the key. Otherwise it is loaded.
func (d *KeyDependency) IsCacheAside() bool { return d.Hooks.Written != nil }

// IsLoaded reports whether the Load has succeeded.
func (d *KeyDependency) IsLoaded() bool { return d.Load != nil && d.Load.Done() && d.Load.Err == nil }

// HasCacheAside reports whether the application writes any of the keys.
func HasCacheAside(deps []KeyDependency) bool {
	for i := range deps {
		if deps[i].IsCacheAside() {
			return true
		}
	}
	return false
}

// A KeyResolver returns the dependency of a read of a key, or why it cannot be allowed. For a key that
// no policy covers, that has no Hooks. It runs under the store's lock.
type KeyResolver func(key []byte) (KeyDependency, error)

// Use is what a call does with a key.
type Use uint8

// The uses.
const (
	Read Use = iota
	Write
	Delete
)

// PolicyHooks is what a store must know of a policy as it runs a call. It calls the functions under its lock.
type PolicyHooks struct {
	// StaleWindow is how long a copy is kept past its lifetime. In that time it counts as missing, unless OnStaleRead is set.
	StaleWindow time.Duration
	// Groups returns the groups of a key's lease, or of a value that the application writes.
	Groups func(key []byte) Groups
	// OnStaleRead is told of a read of a copy that is in its stale window and not being loaded.
	OnStaleRead func(key []byte)
	// Written is set if the application writes the keys. It is told of each write, with the time
	// that the key has left (0 for no limit) and whether the write changed that.
	Written func(key []byte, ttl time.Duration, renewed bool) WriteOptions
	// Remote is set with Written.
	Remote RemoteHooks
	// Unfilled, which is set with Written, is the reply to a call that amends a missing key.
	Unfilled error
	// Overwrites says that any value under a loaded key is a copy by declaration, whoever wrote it.
	Overwrites bool
	// Misses counts the reads that found nothing.
	Misses atomic.Int64
	// Changes serves WATCH and CLIENT TRACKING.
	Changes Changes
	// Owner is for read-through's own use.
	Owner any
}

// Hides reports whether a foreign value, which is one that no fill wrote, must be kept out of sight and unchanged.
func (r *PolicyHooks) Hides() bool { return r.Written == nil && !r.Overwrites }

// RemoteHooks stands in for PolicyHooks.Written in a store that cannot ask in the middle of a write.
type RemoteHooks struct {
	// Limit bounds the life of a value that the application writes; 0 for none.
	Limit time.Duration
	// Foresee gives the options of a write that is about to be sent: the share that jitter leaves of a life
	// that it starts, and whether it must live at most max_lag.
	Foresee func(key []byte) (share float64, ttlCapped bool)
	// Wrote is told once it has run.
	Wrote func(key []byte)
}

// WriteOptions says how to keep a value that the application wrote.
type WriteOptions struct {
	TTL    time.Duration // 0 for no limit
	Groups Groups
	// TTLCap, if not 0, is a limit on the value's life that later writes cannot lift.
	TTLCap time.Duration
}

// Load is one fetch of one key, shared by all the reads that may use its answer.
type Load struct {
	// Value and Err may be read once Done reports true.
	Value Value
	Err   error
	// InKey says that the value was stored under the key itself, and Grouped that a group's drop invalidates it there.
	InKey, Grouped bool
	// A Remote makes a finished Load of a copy that it has read. Version says how long L1 may keep that.
	Version Version
	// Era is then one more than the number of deleting commands that the client had sent. A later one outdates the Load.
	Era int
	// Reply stands in for Value where a Remote has run the one call that reads the key. It is in RESP3 or not.
	Reply []byte
	RESP3 bool

	done    atomic.Bool
	mu      sync.Mutex
	waiters []syncx.Waker
}

// SmallRow is the bytes of a loaded value that the proxy reserves for each key that a client waits for.
const SmallRow = 384

// ErrRetry has the proxy forget a Load and look again: the key was stored, or another holder's lease may have ended.
const ErrRetry resp.Error = "TRYAGAIN the key is being loaded"

// Finish records the outcome, once, and wakes the waiters.
func (l *Load) Finish(value Value, err error) {
	l.mu.Lock()
	l.Value, l.Err = value, err
	l.done.Store(true)
	waiters := l.waiters
	l.waiters = nil
	l.mu.Unlock()
	for _, waiter := range waiters {
		waiter.Wake()
	}
}

// Done reports whether the outcome is known.
func (l *Load) Done() bool { return l.done.Load() }

// Await has waiter woken when the load finishes, or reports that it is already done.
func (l *Load) Await(waiter syncx.Waker) (done bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Done() {
		return true
	}
	l.waiters = append(l.waiters, waiter)
	return false
}
