package wal

import (
	"cmp"
	"io"
	"os"
	"slices"
	"time"
)

// Compact replaces the snapshot and all logs so far with a new snapshot, and returns its size.
// Only one may run at a time.
//
// Write calls begin once, at the instant that the snapshot shows and as it would call Append.
// Later batches go to a new log. The snapshot must record the origin, for Recover.
// What it replaces goes to Free, with hurry.
func (l *Log) Compact(write func(to io.Writer, from Origin, begin func()) error, hurry func() bool) (size int64, err error) {
	if err := l.finishSwitch(); err != nil {
		return 0, err
	}
	from := Origin{l.current.History, l.current.Log + 1}
	next, err := l.dir.createLog(from)
	if IsOutOfSpace(err) && l.reserve.release(smallStep, 0) {
		next, err = l.dir.createLog(from)
	}
	if err != nil {
		return 0, err
	}
	replaced, room := l.dir.hold(), l.reserve.use()
	defer func() {
		for _, file := range replaced {
			if err == nil {
				Free(file, hurry)
			} else {
				_ = file.Close() // nothing was written through it
			}
		}
		l.reserve.renew(room)
	}()
	size, err = l.dir.writeSnapshot(func(to io.Writer) error {
		if err := write(to, from, func() { l.switchTo(next) }); err != nil {
			return err
		}
		if err := l.finishSwitch(); !IsOutOfSpace(err) { // or else the snapshot is the way to make room
			return err
		}
		return nil
	})
	if l.current != next {
		return 0, cmp.Or(err, next.close(), l.dir.remove(provisionalName(from.Log)))
	}
	if err == nil {
		err = l.abandonPrevious()
	}
	if err != nil {
		return 0, err
	}
	room = size + deletionRoom
	l.writing.Lock()
	l.size.Store(l.current.written)
	l.writing.Unlock()
	l.mu.Lock()
	if l.unsynced < from.Log {
		l.syncFailure = nil
	}
	l.mu.Unlock()
	return size, l.dir.removeLogs(func(log logFile) bool { return log.number < from.Log })
}

func (l *Log) switchTo(next *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(NewBatch())
	l.current.end = l.appended.Load()
	l.previous, l.current = l.current, next
	l.size.Add(fileHeaderSize)
}

// finishSwitch leaves one log open, under its final name.
func (l *Log) finishSwitch() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.previous == nil {
		return nil
	}
	through := l.appended.Load()
	if err := l.Write(through); err != nil {
		return err
	}
	return l.syncFiles(through)
}

// abandonPrevious is finishSwitch for a log whose end could not be written, once a snapshot has replaced it.
func (l *Log) abandonPrevious() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	previous := l.previous
	if previous == nil {
		return nil
	}
	if err := l.dir.confirm(l.current.Log); err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	isObsolete := func(q queued) bool { return q.to == previous }
	l.unwritten, l.queue, l.previous = slices.DeleteFunc(l.unwritten, isObsolete), slices.DeleteFunc(l.queue, isObsolete), nil
	l.mu.Unlock()
	return previous.close()
}

// writeSnapshot replaces the snapshot with what write gives, or else leaves it alone.
func (d *Dir) writeSnapshot(write func(io.Writer) error) (size int64, err error) {
	file, err := d.open(partialSnapshot, os.O_CREATE) // it may hold the reserve's space
	if err != nil {
		return 0, err
	}
	w := &steadyWriter{file: file}
	err = write(w)
	if err == nil {
		err = cmp.Or(file.Truncate(w.size), file.Sync())
	}
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = d.rename(partialSnapshot, SnapshotName)
	}
	return w.size, cmp.Or(err, d.remove(partialSnapshot))
}

// A steadyWriter syncs as it goes, since one large sync at the end would hold up those of the log.
type steadyWriter struct {
	file         File
	size, synced int64
}

func (w *steadyWriter) Write(data []byte) (int, error) {
	const syncEvery, backoffPerSync = 4 << 20, 2
	n, err := w.file.WriteAt(data, w.size)
	w.size += int64(n)
	if err == nil && w.size-w.synced >= syncEvery {
		began := time.Now()
		w.synced, err = w.size, w.file.Sync()
		backOff(backoffPerSync, began)
	}
	return n, err
}
