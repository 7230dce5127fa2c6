package wal

import (
	"errors"
	"math"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A diskFile is written from start to end, and has one Sync at a time.
type diskFile struct {
	*os.File
	end atomic.Int64 // of the last write
	// forgotten is the offset up to which it has left the page cache.
	forgotten int64
}

func (f *diskFile) Reserve(offset, size int64) error {
	var limit unix.Rlimit // which fallocate does not heed while the size stays
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(offset+size) > limit.Cur {
		return unix.EFBIG
	}
	if err := f.checkRoom(offset + size); err != nil {
		return err
	}
	for {
		switch err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, size); {
		case errors.Is(err, errors.ErrUnsupported):
			return nil // the write itself will tell
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
}

func blockSize(volume *unix.Statfs_t) int64 { return int64(volume.Frsize) } //nolint:unconvert // its type varies

func (f *diskFile) WriteAt(data []byte, offset int64) (int, error) {
	written, err := f.File.WriteAt(data, offset)
	f.end.Store(offset + int64(written))
	return written, err
}

// StartSync leaves the last page, which the next write changes, and any failure to Sync.
func (f *diskFile) StartSync() {
	end := f.end.Load()
	_ = unix.SyncFileRange(int(f.Fd()), 0, end-end%int64(os.Getpagesize()), unix.SYNC_FILE_RANGE_WRITE)
}

func (f *diskFile) Sync() error {
	end := f.end.Load()
	if err := f.File.Sync(); err != nil {
		f.forgotten = math.MaxInt64 // the cache may now have the only copy, which a kill must not lose
		return err
	}
	f.forget(end)
	return nil
}

// forget drops what is synced from the page cache. Only a restart would read it, and the next
// writes get its pages, where otherwise they would take new ones until the kernel had to reclaim some.
func (f *diskFile) forget(synced int64) {
	const largestFolio = 2 << 20
	synced -= synced % largestFolio
	if synced > f.forgotten {
		_ = unix.Fadvise(int(f.Fd()), f.forgotten, synced-f.forgotten, unix.FADV_DONTNEED) // it is only advice
		f.forgotten = synced
	}
}

// isOursAlone reports whether a file has neither a name nor another reader, such as a backup that
// has linked to it or is copying it. The kernel grants a write lease only to a file's sole user.
func isOursAlone(file *os.File) bool {
	var info unix.Stat_t
	if unix.Fstat(int(file.Fd()), &info) != nil || info.Nlink > 0 {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil
}
