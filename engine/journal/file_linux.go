package journal

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/view"
	"golang.org/x/sys/unix"
)

func (f diskFile) Reserve(offset, size int64) error {
	var limit unix.Rlimit // which fallocate does not heed while the size stays
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(offset+size) > limit.Cur {
		return unix.EFBIG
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

// slowCalls counts the syncs and truncations under way.
var slowCalls atomic.Int32

// WriteAt does not tell the scheduler of a short write, which is a copy into the page cache. Telling it
// wakes the runtime's monitor thread, which costs more than the write and then keeps taking the core.
// But a write may have to wait behind a sync, and then the processor must be free for other work.
func (f diskFile) WriteAt(data []byte, offset int64) (written int, err error) {
	const short = 32 << 10
	if strconv.IntSize == 64 && len(data) <= short && slowCalls.Load() == 0 {
		if n, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64, f.Fd(), view.Address(data), uintptr(len(data)), uintptr(offset), 0, 0); errno == 0 {
			written = int(n)
		}
	}
	if written == len(data) {
		return written, nil
	}
	rest, err := f.File.WriteAt(data[written:], offset+int64(written)) // it finds the cause of a failure
	return written + rest, err
}

func (f diskFile) Sync() error { return f.slowly("sync", unix.SYS_FSYNC, 0) }

func (f diskFile) Truncate(size int64) error {
	if strconv.IntSize < 64 {
		return f.File.Truncate(size)
	}
	return f.slowly("truncate", unix.SYS_FTRUNCATE, uintptr(size))
}

func (f diskFile) slowly(name string, call, argument uintptr) error {
	slowCalls.Add(1)
	defer slowCalls.Add(-1)
	defer runtime.KeepAlive(f.File)
	for {
		switch errno := view.SlowSyscall(call, f.Fd(), argument); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return &os.PathError{Op: name, Path: f.Name(), Err: errno}
		}
	}
}
