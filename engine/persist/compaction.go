package persist

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A compactor schedules the snapshots that replace the log: one at a time, on request and when the log has grown.
type compactor struct {
	log *wal.Log
	// The log is due at leastSize bytes, if it is also growthPercent of the snapshot. 0 percent is never.
	leastSize, growthPercent atomic.Int64
	asked                    syncx.Signal
	// stall is the snapshot that writes wait for, if the disk is nearly full. It changes under mu.
	stall atomic.Pointer[save]
	saves atomic.Pointer[Saves] // replaced under mu

	mu      sync.Mutex // never held while waiting for the keyspace's
	next    *save      // asked for, and not begun
	running *save
	retryAt time.Time
}

type save struct {
	done chan struct{}
	err  error
}

// Saves describes the snapshots in the data directory.
type Saves struct {
	Running bool
	Count   int64
	// Last, Took and Size are those of the last that succeeded, and Changes the count of changes in it.
	Last          time.Time
	Took          time.Duration
	Size, Changes int64
	// Failure is that of the last attempt.
	Failure error
}

func (c *compactor) init(log *wal.Log, saves Saves) {
	c.log, c.asked = log, syncx.NewSignal()
	c.leastSize.Store(64 << 20)
	c.growthPercent.Store(100)
	c.saves.Store(&saves)
}

func (c *compactor) describe() Saves {
	c.mu.Lock()
	defer c.mu.Unlock()
	saves := *c.saves.Load()
	saves.Running = c.running != nil || c.next != nil
	return saves
}

func (c *compactor) ask() *save {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.askLocked()
}

func (c *compactor) askLocked() *save {
	if c.next == nil {
		c.next = &save{done: make(chan struct{})}
		c.asked.Wake()
	}
	return c.next
}

// isIdle reports whether no snapshot is under way, asked for or backing off after a failure.
func (c *compactor) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running == nil && c.next == nil && time.Now().After(c.retryAt)
}

func (c *compactor) hasGrown() bool {
	size, percent := c.log.Size(), c.growthPercent.Load()
	return percent > 0 && size >= c.leastSize.Load() && size/percent >= c.saves.Load().Size/100
}

// isLogShareOver reports whether the log is more than 1/n of the snapshot, and may be compacted unasked.
func (c *compactor) isLogShareOver(n int64) bool {
	const least = 128 << 10
	return c.growthPercent.Load() > 0 && c.log.Size() >= least+c.saves.Load().Size/n
}

// isAwaited reports whether writes or the next snapshot wait for the end of the one under way.
func (c *compactor) isAwaited() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.next != nil || c.hasGrown() || c.stall.Load() != nil
}

// stallWrites holds writes up until the end of the snapshot under way, or of a new one if that is worthwhile.
func (c *compactor) stallWrites() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		c.stall.Store(c.running)
	} else if c.next != nil || c.isLogShareOver(16) && time.Now().After(c.retryAt) {
		c.stall.Store(c.askLocked())
	}
}

func (c *compactor) awaitStall() {
	if s := c.stall.Load(); s != nil {
		<-s.done
	}
}

// begin starts the snapshot that was asked for.
func (c *compactor) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next, c.running = nil, c.next
}

// end takes its outcome, and how long to wait before another that nobody asks for.
func (c *compactor) end(saves Saves, backoff time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.running
	s.err, c.running, c.retryAt = saves.Failure, nil, time.Now().Add(backoff)
	c.saves.Store(&saves)
	c.stall.CompareAndSwap(s, nil)
	close(s.done)
}

// StartSave has a snapshot taken that begins after this call. It may be called under the keyspace's lock.
func (d *Disk) StartSave() { d.compactor.ask() }

// Save is StartSave that waits for the outcome.
func (d *Disk) Save(ctx context.Context) error {
	s := d.compactor.ask()
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isSnapshotDue also holds after a failed sync, which only a new snapshot mends, and a write that found no room.
func (d *Disk) isSnapshotDue() bool {
	return d.compactor.isIdle() &&
		(d.compactor.hasGrown() || d.space.needsSnapshot() || d.log.SyncFailure() != nil || wal.IsOutOfSpace(d.log.Failure()))
}

func (d *Disk) compactWhenAsked(ctx context.Context) {
	const longestBackoff = 30 * time.Second
	for backoff := time.Duration(0); d.compactor.asked.Await(ctx); {
		d.compactor.begin()
		saves := d.compact(ctx, *d.compactor.saves.Load())
		if saves.Failure == nil {
			backoff = 0
		} else if ctx.Err() == nil {
			backoff = min(2*backoff+time.Second/2, longestBackoff)
			d.logger.Error("no snapshot was taken, so the log keeps growing", "dir", d.dir.Path(""), "error", saves.Failure)
		}
		d.checkLog()
		d.compactor.end(saves, backoff)
	}
}

// compact replaces the log with a snapshot, and returns saves brought up to date.
func (d *Disk) compact(ctx context.Context, saves Saves) Saves {
	began, changes := time.Now(), int64(0)
	size, err := d.log.Compact(func(to io.Writer, from wal.Origin, switchLogs func()) error {
		return d.snapshots.WriteBase(ctx, to, from, func() {
			switchLogs()
			d.space.reserveAfterSwitch()
			changes = d.ks.Stats.Changes
		})
	}, func() bool { return ctx.Err() != nil || d.space.full.Load() || d.compactor.isAwaited() })
	saves.Failure = err
	if err == nil {
		saves = Saves{Count: saves.Count + 1, Last: time.Now(), Took: time.Since(began), Size: size, Changes: changes}
		d.logger.Info("took a snapshot", "bytes", size, "took", saves.Took.Round(time.Millisecond))
	}
	return saves
}
