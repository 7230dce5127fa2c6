package wal

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// margin is there because what a command logs can be more than it was sent with.
	margin = 16 << 10
	// deletionRoom is what the reserve holds beyond the snapshot, for Borrow.
	deletionRoom = 256 << 10
	// Space is set aside once for so many bytes of the log, or for fewer on a disk that is nearly full.
	usualStep, smallStep = 2 << 20, 32 << 10
)

// IsOutOfSpace reports whether an error would clear if files were removed.
func IsOutOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// IsReserved reports whether so many more bytes may be appended without a call to Reserve.
func (l *Log) IsReserved(bytes int) bool { return l.current.endAfter(bytes) <= l.current.renewAt }

func (s *segment) endAfter(bytes int) int64 { return s.appended + int64(bytes) + margin }

// Reserve sets space aside for so many more bytes, and for a snapshot of a size that they add to. So a
// write can be refused before it changes anything, and while the log can still be compacted.
// isLow says that the next few megabytes may not fit.
func (l *Log) Reserve(bytes int, snapshot int64) (isLow bool, err error) {
	s := l.current
	end, snapshot := s.endAfter(bytes), snapshot+int64(bytes)+deletionRoom
	reserve := func(step, beyond int64) error {
		s.renewAt = 0
		if err := l.reserve.grow(snapshot + step + beyond); err != nil {
			return err
		}
		err := s.reserve(end + step + beyond)
		if err == nil {
			s.renewAt = end + step
		}
		return err
	}
	// What lies beyond the step serves the writes that are under way when the next step fails.
	if reserve(usualStep, usualStep+int64(bytes)) == nil {
		// The reserve cannot grow under a snapshot, and the next may be larger by all that is logged meanwhile.
		return !l.reserve.holds(snapshot) && !l.dir.HasFree(end+4*usualStep), nil
	}
	if reserve(smallStep, 0) == nil {
		return true, nil
	}
	l.reserve.shrink(snapshot)
	return true, reserve(0, 0)
}

// ReserveSnapshot reports whether space is set aside for a snapshot of a size, which it tries first.
// While one is being written, none is.
func (l *Log) ReserveSnapshot(size int64) bool {
	return l.reserve.grow(size) == nil && l.reserve.holds(size)
}

// Borrow sets space aside for so many more bytes, if need be out of the reserve, of which it leaves keep.
func (l *Log) Borrow(bytes int, keep int64) error {
	s := l.current
	end := s.endAfter(bytes)
	err := s.reserve(end)
	if IsOutOfSpace(err) && l.reserve.release(end-s.reserved+smallStep, max(keep, 2*smallStep)) {
		return s.reserve(end + smallStep/2) // the rest is for rounding to blocks
	}
	return err
}

func (s *segment) reserve(end int64) error {
	if end <= s.reserved {
		return nil
	}
	err := s.file.Reserve(s.reserved, end-s.reserved)
	if err == nil {
		s.reserved = end
	}
	return err
}

// HasFree reports whether the directory's volume has so many bytes free, or cannot tell.
func (d *Dir) HasFree(bytes int64) bool {
	var volume unix.Statfs_t
	return unix.Statfs(d.path, &volume) != nil || hasFree(&volume, bytes)
}

func hasFree(volume *unix.Statfs_t, bytes int64) bool {
	blocks := volume.Bavail
	if unix.Geteuid() == 0 {
		blocks = volume.Bfree
	}
	return volume.Blocks == 0 || float64(blocks)*float64(blockSize(volume)) >= float64(bytes)
}

// checkRoom fails if the volume lacks the space to extend a file so far. It spares the volume an
// attempt that would fill it before it failed, and is the only warning where no space can be set aside.
func (f *diskFile) checkRoom(end int64) error {
	var file unix.Stat_t
	var volume unix.Statfs_t
	if fd := int(f.Fd()); unix.Fstat(fd, &file) == nil && unix.Fstatfs(fd, &volume) == nil &&
		!hasFree(&volume, end-max(file.Size, file.Blocks*statBlock)) {
		return unix.ENOSPC
	}
	return nil
}

// statBlock is the unit in which stat counts a file's space.
const statBlock = 512
