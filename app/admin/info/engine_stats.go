package info

import (
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/store"
)

// The admin port waits a second for the engine's lock, which a script may hold for ever. It counts
// that in steps, so that a pause of the whole process is not blamed on the engine.
const (
	timeoutSteps = 10
	timeoutStep  = 100 * time.Millisecond
)

// engineStats reads the engine's figures from one goroutine at a time, and keeps the last.
type engineStats struct {
	mu      sync.Mutex
	last    store.Stats
	asked   time.Time     // when the reading under way began
	done    chan struct{} // nil unless one is under way
	overdue bool          // it has timed out
	reading sync.WaitGroup
}

// OwnStats is the store's figures as far as they are this process's. It asks no upstream, whose
// figures are those of all its clients. If the engine is held up, it returns the last figures that
// it gave, and how long it has not answered.
func (c *Control) OwnStats() (stats store.Stats, stalled time.Duration) {
	if c.Upstream != nil {
		status := c.Upstream.Status()
		return store.Stats{Hits: status.Hits, Misses: status.Misses}, 0
	}
	return c.engineStats.read(c.Engine.Stats)
}

func (e *engineStats) read(ask func() store.Stats) (stats store.Stats, stalled time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// A reading that is already under way may be from before the caller's last command.
	if e.done != nil && !e.await() {
		return e.last, time.Since(e.asked)
	}
	if e.done == nil {
		e.asked, e.done = time.Now(), make(chan struct{})
		e.reading.Go(func() { e.finish(ask()) })
	}
	if !e.await() {
		stalled = time.Since(e.asked)
	}
	return e.last, stalled
}

// await lets go of the mutex while it waits, and reports whether the reading under way has ended in time.
func (e *engineStats) await() bool {
	done := e.done
	for step := 0; step < timeoutSteps && !e.overdue; step++ {
		e.mu.Unlock()
		select {
		case <-done:
		case <-time.After(timeoutStep):
		}
		e.mu.Lock()
		if e.done != done {
			return true
		}
	}
	e.overdue = true
	return false
}

func (e *engineStats) finish(stats store.Stats) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.done)
	e.last, e.done, e.overdue = stats, nil, false
}

// Close waits for a reading that OwnStats gave up on. It comes before the engine's own Close.
func (c *Control) Close() { c.engineStats.reading.Wait() }
