package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// snapshotSize estimates the next snapshot. Memory alone would count copies of rows, and the files
// alone all that was overwritten. It needs the engine's lock.
func (d *disk) snapshotSize() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	inMemory := max(d.engine.ks.Arena.Used(), d.saves.Size)
	return min(inMemory+inMemory/4, d.saves.Size+d.log.Size()+int64(d.log.Appended()-d.log.Written()))
}

// reserveAtStart needs the engine's lock.
func (d *disk) reserveAtStart() {
	if size := d.snapshotSize(); !d.log.ReserveSnapshot(size) {
		d.unreserved.Store(true)
		d.logger.Warn("the disk may have no room for a snapshot, without which the log will fill it; free some space or enlarge it",
			"dir", d.dir.Path(""), "bytes_needed", size)
		if !d.log.IsEmpty() { // the size is an estimate, and the best time to try is before the log grows
			d.stall.Store(d.ask())
			return
		}
	}
	d.checkWrite(0, false)
}

// roomToKeep is how much space writes must leave for a snapshot. It needs the engine's lock.
func (d *disk) roomToKeep() int64 {
	size := d.snapshotSize()
	if d.unreserved.Load() {
		if !d.log.ReserveSnapshot(size) {
			return 0
		}
		d.unreserved.Store(false)
		d.logger.Info("the disk has room for a snapshot again")
	}
	return size
}

// reserve makes room for a write of so many bytes. It needs the engine's lock.
func (d *disk) reserve(bytes int) error {
	isLow, err := d.log.Reserve(bytes, d.roomToKeep())
	if isLow {
		d.stallForSnapshot()
	}
	if err != nil {
		d.refusedBytes = bytes
		d.wasFull.Store(true)
	}
	if was := d.full.Swap(err != nil); err != nil && !was {
		d.logger.Error("refusing writes other than deletions, since the disk has no room for them and a snapshot", "dir", d.dir.Path(""), "error", err)
	} else if err == nil && was {
		d.deferring = false
		d.logger.Info("the disk has room again")
	}
	return err
}

// hasRoomFor is for records of changes that have been made. Unless a client's write is among them,
// they can wait. It needs the engine's lock.
func (d *disk) hasRoomFor(bytes int, urgent bool) bool {
	switch {
	case d.logFailure.Load() != nil || d.deferring:
		return false
	case d.log.IsReserved(bytes) || !d.full.Load() && d.reserve(bytes) == nil:
		return true
	case urgent: // it has logged more than it was admitted with
		d.deferring = d.log.Borrow(bytes, d.roomToKeep()) != nil
	default:
		d.deferring = d.log.Borrow(bytes, 0) != nil
	}
	return !d.deferring
}

// retrySpace notices that a full disk has cleared, though nobody writes. It takes the lock.
func (d *disk) retrySpace() {
	const usualWrite = 1 << 20 // at most
	if d.full.Load() && d.stall.Load() == nil {
		d.engine.lock()
		defer d.engine.unlock()
		d.checkWrite(min(d.refusedBytes, usualWrite), false)
	}
}

// reserveAfterSwitch has writes stall at once if the new log has little room. A full disk stays so
// until the snapshot has ended, since the room for the next cannot be judged before. It needs the engine's lock.
func (d *disk) reserveAfterSwitch() {
	if d.full.Load() || d.unreserved.Load() {
		d.stallForSnapshot()
	} else {
		d.wasFull.Store(false)
		_ = d.reserve(0) // the next write tries again
	}
}

// stallForSnapshot holds writes up until the end of the snapshot under way, or of a new one if that is worthwhile.
func (d *disk) stallForSnapshot() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running != nil {
		d.stall.Store(d.running)
	} else if d.next != nil || d.isLogShareOver(16) && time.Now().After(d.retryAt) {
		d.stall.Store(d.askLocked())
	}
}

// needsSpace reports whether a snapshot is due for the disk's sake. It needs mu.
func (d *disk) needsSpace() bool {
	const backoffFactor = 10 // while deletions trickle in
	if d.wasFull.Load() && !d.log.IsEmpty() && d.growthPercent.Load() > 0 {
		return time.Since(d.saves.Last) > backoffFactor*d.saves.Took
	}
	return !d.unreserved.Load() && d.isLogShareOver(2) && !d.dir.HasFree(d.log.Size())
}

// isLogShareOver reports whether the log is more than 1/n of the snapshot, and may be compacted unasked. It needs mu.
func (d *disk) isLogShareOver(n int64) bool {
	const least = 128 << 10
	return d.growthPercent.Load() > 0 && d.log.Size() >= least+d.saves.Size/n
}

// stalls reports whether a batch must wait for a snapshot.
func (d *disk) stalls(calls []store.Call) bool { return d.stall.Load() != nil && mayWrite(calls) }

func mayWrite(calls []store.Call) bool {
	for i := range calls {
		if call := &calls[i]; call.Reply == nil && (call.Spec.Is(command.Write) || isWritingScript(call.Spec) || mayWrite(call.Queued)) {
			return true
		}
	}
	return false
}

func (d *disk) awaitStall() {
	if s := d.stall.Load(); s != nil {
		<-s.done
	}
}
