package persist

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// space keeps room for a snapshot, so that the log can always be compacted. As the rest runs out:
//
//  1. A snapshot is due early, once the log has taken half of the room that it could.
//  2. With a few megabytes left, writes stall until a snapshot has ended.
//  3. If that frees too little, writes are refused. Deletions, expiry and eviction borrow from the
//     snapshot's room, since they make it smaller, and another snapshot follows them.
//
// Reads never wait for room. What they expire or evict is logged when there is some.
//
// A volume can lack the snapshot's room from the start, as after an import. Refusing writes would
// not bring it back, so they go on while the log fits.
//
// All but the atomic fields and needsSnapshot need the keyspace's lock.
type space struct {
	dir       *wal.Dir
	log       *wal.Log
	logger    *slog.Logger
	arena     *arena.Arena
	compactor *compactor

	// deferring is set while records that found no room wait for the next write.
	deferring    bool
	refusedBytes int // of the last write that found no room
	// full is set while writes find no room, and wasFull until the next snapshot begins with room for them.
	full, wasFull atomic.Bool
	// unreserved is set from a start without room for a snapshot until there is some.
	unreserved atomic.Bool
}

// snapshotSize estimates the next snapshot. Memory alone would count copies of rows, and the files
// alone all that was overwritten.
func (s *space) snapshotSize() int64 {
	last := s.compactor.saves.Load().Size
	inMemory := max(s.arena.Used(), last)
	return min(inMemory+inMemory/4, last+s.log.Size()+int64(s.log.Appended()-s.log.Written()))
}

// reserveAtStart reports whether writes may go ahead without waiting for a snapshot.
func (s *space) reserveAtStart() bool {
	if size := s.snapshotSize(); !s.log.ReserveSnapshot(size) {
		s.unreserved.Store(true)
		s.logger.Warn("the disk may have no room for a snapshot, without which the log will fill it; free some space or enlarge it",
			"dir", s.dir.Path(""), "bytes_needed", size)
		if !s.log.IsEmpty() { // the size is an estimate, and the best time to try is before the log grows
			s.compactor.stall.Store(s.compactor.ask())
			return false
		}
	}
	return true
}

// admit makes room for a write that has not run yet.
func (s *space) admit(bytes int, onlyDeletes bool) error {
	s.deferring = false
	if s.log.IsReserved(bytes) {
		return nil
	}
	err := s.reserve(bytes)
	if err != nil && onlyDeletes {
		return s.log.Borrow(bytes, 0)
	}
	return err
}

// roomToKeep is how much space writes must leave for a snapshot.
func (s *space) roomToKeep() int64 {
	size := s.snapshotSize()
	if s.unreserved.Load() {
		if !s.log.ReserveSnapshot(size) {
			return 0
		}
		s.unreserved.Store(false)
		s.logger.Info("the disk has room for a snapshot again")
	}
	return size
}

// reserve makes room for a write of so many bytes.
func (s *space) reserve(bytes int) error {
	isLow, err := s.log.Reserve(bytes, s.roomToKeep())
	if isLow {
		s.compactor.stallWrites()
	}
	if err != nil {
		s.refusedBytes = bytes
		s.wasFull.Store(true)
	}
	if was := s.full.Swap(err != nil); err != nil && !was {
		s.logger.Error("refusing writes other than deletions, since the disk has no room for them and a snapshot", "dir", s.dir.Path(""), "error", err)
	} else if err == nil && was {
		s.deferring = false
		s.logger.Info("the disk has room again")
	}
	return err
}

// hasRoomFor is for records of changes that have been made. Unless a client's write is among them,
// they can wait.
func (s *space) hasRoomFor(bytes int, hasWrite bool) bool {
	switch {
	case s.deferring:
		return false
	case s.log.IsReserved(bytes) || !s.full.Load() && s.reserve(bytes) == nil:
		return true
	case hasWrite: // it has logged more than it was admitted with
		s.deferring = s.log.Borrow(bytes, s.roomToKeep()) != nil
	default:
		s.deferring = s.log.Borrow(bytes, 0) != nil
	}
	return !s.deferring
}

// reserveAfterSwitch has writes stall at once if the new log has little room. A full disk stays so
// until the snapshot has ended, since the room for the next cannot be judged before.
func (s *space) reserveAfterSwitch() {
	if s.full.Load() || s.unreserved.Load() {
		s.compactor.stallWrites()
	} else {
		s.wasFull.Store(false)
		_ = s.reserve(0) // the next write tries again
	}
}

// needsSnapshot reports whether a snapshot is due for the disk's sake.
func (s *space) needsSnapshot() bool {
	const backoffFactor = 10 // while deletions trickle in
	if s.wasFull.Load() && !s.log.IsEmpty() && s.compactor.growthPercent.Load() > 0 {
		saves := s.compactor.saves.Load()
		return time.Since(saves.Last) > backoffFactor*saves.Took
	}
	return !s.unreserved.Load() && s.compactor.isLogShareOver(2) && !s.dir.HasFree(s.log.Size())
}
