package l2

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Origin applies the cache policies for the proxy. A read goes: Inspect names its needs; the store
// finds some Missing; Load starts fetching them; the store runs the call once their Loads are done.
type Origin interface {
	// Inspect looks at a call, received no later than now, before it runs. It appends to call.Needs
	// the keys that the origin must supply, answers it by setting call.Reply, or refuses it.
	// It runs for every command, sometimes under the store's lock, so it must be cheap
	// and may not call the store.
	Inspect(db int, call *Call, now time.Time) error
	// Load sets Load on each need without waiting for any query. The needs arrived together,
	// and their keys are valid only until it returns.
	Load(needs []*Need)
}

// Need is a key that a call reads and the origin owns.
type Need struct {
	DB     int
	Key    []byte
	Policy PolicyID
	// Distrust forbids using a stored copy, because it cannot be proved fresh or may not be kept.
	Distrust bool
	// Missing is set by Conn.Probe.
	Missing bool
	// Load, once done, answers the call if the store has no copy that it may use.
	Load *Load
}

// Load is one fetch of one key, shared by all the reads that may use its answer.
type Load struct {
	// Value and Err may be read once Done reports true.
	Value Value
	Err   error

	done    atomic.Bool
	mu      sync.Mutex
	waiters []Waker
}

// Waker is told, on any goroutine, that something it waits for has happened. It must not block.
type Waker interface{ Wake() }

// ErrRetry finishes a Load that found the key already stored: the proxy forgets the Load and looks again.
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
func (l *Load) Await(waiter Waker) (done bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Done() {
		return true
	}
	l.waiters = append(l.waiters, waiter)
	return false
}
