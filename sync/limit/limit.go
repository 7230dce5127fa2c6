// Package limit protects the database from loads, with a rate limiter and a circuit breaker.
package limit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// Rate spaces queries evenly, with a burst of a tenth of a second's worth.
type Rate struct {
	mu   sync.Mutex
	next time.Time
}

// Wait blocks until the next query may go. A perSecond of 0 is no limit.
func (r *Rate) Wait(ctx context.Context, perSecond int) {
	if perSecond == 0 {
		return
	}
	now := time.Now()
	r.mu.Lock()
	if earliest := now.Add(-time.Second / 10); r.next.Before(earliest) {
		r.next = earliest
	}
	turn := r.next
	r.next = turn.Add(time.Second / time.Duration(perSecond))
	r.mu.Unlock()
	if turn.After(now) {
		syncx.Sleep(ctx, turn.Sub(now))
	}
}

const (
	breakerFailures = 5
	breakerBackoff  = 500 * time.Millisecond
)

// A Breaker stops a policy's queries after several in a row have found the database
// down or too slow. After each backoff it lets one through, and a success closes it.
type Breaker struct {
	open     atomic.Bool
	mu       sync.Mutex
	failures int
	cause    error
	retryAt  time.Time
	probing  bool
}

// Refusal returns why no query may be sent now, or nil.
func (b *Breaker) Refusal(now time.Time) error { return b.check(now, false) }

// Allow is Refusal for a query that will be sent, and then recorded, if it returns nil.
func (b *Breaker) Allow(now time.Time) error { return b.check(now, true) }

func (b *Breaker) check(now time.Time, sending bool) error {
	if !b.open.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open.Load() && (b.probing || now.Before(b.retryAt)) {
		return fmt.Errorf("queries are paused after repeated failures, the last of them: %w", b.cause)
	}
	b.probing = sending
	return nil
}

// Record takes a query's outcome. outage says that err is the database's being down or too slow.
func (b *Breaker) Record(err error, outage bool, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
	if outage {
		b.failures++
		b.cause, b.retryAt = err, now.Add(breakerBackoff)
	} else {
		b.failures = 0
	}
	b.open.Store(b.failures >= breakerFailures)
}

// Open reports whether queries are being stopped.
func (b *Breaker) Open() bool { return b.open.Load() }

// Failing reports whether the last query found the database down or too slow.
func (b *Breaker) Failing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures > 0
}
