package wal

import (
	"cmp"
	"time"
)

// Sync returns once all up to a position survives a power cut.
//
// The kernel may drop the data of a sync that failed, and report the next as a success.
// So a failure lasts until Compact has replaced the log.
func (l *Log) Sync(through Position) error { return l.sync(through, false) }

// Commit is Sync for when every client waits for one, so that little else can go on meanwhile.
func (l *Log) Commit(through Position) error { return l.sync(through, true) }

// PrepareCommit lets the disk start on a large group while the rest of it gathers.
func (l *Log) PrepareCommit() {
	const worthwhile = 96 << 10
	if written := l.Written(); l.Appended()-written < worthwhile || !l.syncing.TryLock() {
		return
	}
	defer l.syncing.Unlock()
	if l.Write(l.Appended()) == nil { // or else Commit tries again, and reports it
		l.mu.Lock()
		current := l.current
		l.mu.Unlock()
		current.file.StartSync()
	}
}

func (l *Log) sync(through Position, allWait bool) error {
	for l.synced.Load() < through {
		// In a queue for the lock, one whom a sync has covered could be left to wait for the next too.
		l.mu.Lock()
		underWay := l.syncDone
		if underWay == nil {
			l.syncDone = make(chan struct{})
		}
		l.mu.Unlock()
		if underWay == nil {
			return l.leadSync(allWait)
		}
		<-underWay
	}
	return nil
}

func (l *Log) leadSync(allWait bool) error {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.syncDone)
		l.syncDone = nil
	}()
	if allWait {
		l.awaitSyncGroup()
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	began, through := time.Now(), l.appended.Load()
	if err := l.Write(through); err != nil {
		return err
	}
	if err := cmp.Or(l.syncFiles(through), l.SyncFailure()); err != nil {
		return err
	}
	l.synced.Store(through)
	l.groupCommit.lastSync = time.Since(began)
	return nil
}

// syncFiles needs the syncing lock, and all up to a position written.
func (l *Log) syncFiles(written Position) error {
	l.mu.Lock()
	previous, current := l.previous, l.current
	l.mu.Unlock()
	if previous != nil {
		l.syncFile(previous)
	}
	l.syncFile(current)
	if previous == nil || written < previous.end {
		return nil
	}
	if err := l.dir.confirm(current.Log); err != nil {
		return err
	}
	l.mu.Lock()
	l.previous = nil
	l.mu.Unlock()
	return previous.close()
}

func (l *Log) syncFile(s *segment) {
	if err := s.file.Sync(); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.syncFailure, l.unsynced = err, max(l.unsynced, s.Log)
	}
}

// SyncFailure is why the log cannot be trusted to survive a power cut, if it cannot.
func (l *Log) SyncFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncFailure
}
