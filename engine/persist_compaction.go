package engine

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// A compactor replaces the log with a snapshot, on request and when the log has grown.
type compactor struct {
	// The log is due at leastSize bytes, if it is also growthPercent of the snapshot. 0 percent is never.
	leastSize, growthPercent atomic.Int64
	asked                    chan struct{}
	// stall is the snapshot that writes wait for, if the disk is nearly full. It changes under mu.
	stall atomic.Pointer[save]

	mu      sync.Mutex // never held while waiting for the engine's
	saves   Saves
	next    *save // asked for, and not begun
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

// DiskStats describes the data directory.
type DiskStats struct {
	Saves
	LogSize, Unwritten int64
	// Refusing is set while writes are refused for the disk's sake.
	Refusing bool
}

func (c *compactor) initCompactor() {
	c.leastSize.Store(64 << 20)
	c.growthPercent.Store(100)
	c.asked, c.saves.Last = make(chan struct{}, 1), time.Now()
}

// DiskStats needs Persist. It may be called from within Do.
func (e *Engine) DiskStats() DiskStats {
	d := e.disk
	written := d.log.Written()
	d.mu.Lock()
	defer d.mu.Unlock()
	stats := DiskStats{d.saves, d.log.Size(), int64(d.log.Appended() - written), d.full.Load() || d.logFailure.Load() != nil}
	stats.Running = d.running != nil || d.next != nil
	return stats
}

// StartSave has a snapshot taken that begins after this call. It needs Persist, and may be called from within Do.
func (e *Engine) StartSave() { e.disk.ask() }

// Save is StartSave that waits for the outcome.
func (e *Engine) Save(ctx context.Context) error {
	s := e.disk.ask()
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *compactor) ask() *save {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.askLocked()
}

func (c *compactor) askLocked() *save {
	if c.next == nil {
		c.next = &save{done: make(chan struct{})}
		c.asked <- struct{}{}
	}
	return c.next
}

// isDue also holds after a failed sync, which only a new snapshot mends, and a write that found no room.
func (d *disk) isDue() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.running == nil && d.next == nil && time.Now().After(d.retryAt) &&
		(d.hasGrown() || d.needsSpace() || d.log.SyncFailure() != nil || wal.IsOutOfSpace(d.log.Failure()))
}

// hasGrown needs mu.
func (d *disk) hasGrown() bool {
	size, percent := d.log.Size(), d.growthPercent.Load()
	return percent > 0 && size >= d.leastSize.Load() && size/percent >= d.saves.Size/100
}

// isPressed reports whether freeing old files holds up the next snapshot, or writes.
func (d *disk) isPressed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.next != nil || d.hasGrown() || d.full.Load() || d.stall.Load() != nil
}

func (d *disk) compactWhenAsked(ctx context.Context) {
	const longestPause = 30 * time.Second
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-d.asked:
		}
		d.mu.Lock()
		s, saves := d.next, d.saves
		d.next, d.running = nil, s
		d.mu.Unlock()

		if s.err = d.compact(ctx, &saves); s.err == nil {
			pause = 0
		} else if ctx.Err() == nil {
			pause = min(2*pause+time.Second/2, longestPause)
			d.logger.Error("no snapshot was taken, so the log keeps growing", "dir", d.dir.Path(""), "error", s.err)
		}
		d.review()

		d.mu.Lock()
		saves.Failure = s.err
		d.saves, d.running, d.retryAt = saves, nil, time.Now().Add(pause)
		d.stall.CompareAndSwap(s, nil)
		d.mu.Unlock()
		close(s.done)
	}
}

func (d *disk) compact(ctx context.Context, saves *Saves) error {
	e, began, changes := d.engine, time.Now(), int64(0)
	size, err := d.log.Compact(func(to io.Writer, from wal.Origin, switchLogs func()) error {
		return e.writeSnapshot(ctx, to, func(header []byte) []byte {
			switchLogs()
			d.reserveAfterSwitch()
			changes = e.ks.Stats.Changes
			return rdb.AppendAux(header, originAux, fmt.Sprintf(originFormat, from.History, from.Log))
		})
	}, func() bool { return ctx.Err() != nil || d.isPressed() })
	if err == nil {
		*saves = Saves{Count: saves.Count + 1, Last: time.Now(), Took: time.Since(began), Size: size, Changes: changes}
		d.logger.Info("took a snapshot", "bytes", size, "took", saves.Took.Round(time.Millisecond))
	}
	return err
}
