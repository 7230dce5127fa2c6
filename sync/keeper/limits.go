package keeper

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
)

// rateLimiter spaces queries evenly, with a burst of a tenth of a second's worth.
type rateLimiter struct {
	mu   sync.Mutex
	next time.Time
}

func (r *rateLimiter) wait(ctx context.Context, perSecond int) {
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

// A breaker stops a policy's queries after several in a row have found the database
// down or too slow. After each backoff it lets one through, and a success closes it.
type breaker struct {
	open     atomic.Bool
	mu       sync.Mutex
	failures int
	cause    error
	retryAt  time.Time
	probing  bool
}

// refusal returns why no query may be sent now, or nil.
func (b *breaker) refusal(now time.Time) error { return b.check(now, false) }

// allow is refusal for a query that will be sent, and then recorded, if it returns nil.
func (b *breaker) allow(now time.Time) error { return b.check(now, true) }

func (b *breaker) check(now time.Time, sending bool) error {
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

func (b *breaker) record(err error, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
	if loader.IsOutage(err) {
		b.failures++
		b.cause, b.retryAt = err, now.Add(breakerBackoff)
	} else {
		b.failures = 0
	}
	b.open.Store(b.failures >= breakerFailures)
}

// failing reports whether the last query found the database down or too slow.
func (b *breaker) failing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures > 0
}
