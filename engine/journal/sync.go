package journal

import (
	"cmp"
	"time"
)

// Sync returns once all up to a position survives a power cut.
//
// The kernel may drop the data of a sync that failed, and report the next as a success.
// So a failure lasts until Compact has replaced the log.
func (l *Log) Sync(through Position) error {
	for l.synced.Load() < through {
		// In a queue for the lock, one whom a sync has covered could be left to wait for the next too.
		l.mu.Lock()
		underWay := l.round
		if underWay == nil {
			l.round = make(chan struct{})
		}
		l.mu.Unlock()
		if underWay == nil {
			return l.syncAll()
		}
		<-underWay
	}
	return nil
}

func (l *Log) syncAll() error {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.round)
		l.round = nil
	}()
	l.gather()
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
	l.company.lastSync = time.Since(began)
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
	if l.syncFile(current); previous == nil || written < previous.end {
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
