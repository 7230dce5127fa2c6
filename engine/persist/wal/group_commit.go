package wal

import (
	"runtime"
	"time"

	"github.com/tiercel-cache/tiercel/internal/coalesce"
)

// groupCommit delays a write or a sync briefly, so that other connections' batches can share it.
type groupCommit struct {
	beforeWrite coalesce.YieldGroup
	beforeSync  coalesce.Backoff
	lastSync    time.Duration // only for the goroutine that leads a Sync
}

// AwaitGroupCommit lets the connections that are ready to run append their batches, so that one write serves them all.
func (l *Log) AwaitGroupCommit() {
	const mostWaiting, mostBytes = 32, 1 << 20 // those who wait hold buffers that are not charged to them
	if appended, written := l.Appended(), l.Written(); written < appended && appended-written <= mostBytes {
		l.groupCommit.beforeWrite.Await(1, mostWaiting)
	}
}

// awaitSyncGroup runs before a sync. The clients that the last one served get their replies first, and their
// next requests join this one for as long as they keep coming, up to the time that a sync takes.
// Otherwise the clients would fall into groups that each wait for the others' syncs.
func (l *Log) awaitSyncGroup() {
	const longestBreak = 64
	c := &l.groupCommit
	if c.beforeSync.Skip() {
		return
	}
	first, began := l.Appended(), time.Now()
	for more := true; more; {
		before := l.Appended()
		runtime.Gosched()
		more = l.Appended() > before && time.Since(began) < c.lastSync
	}
	c.beforeSync.Note(l.Appended() > first, 1, longestBreak)
}
