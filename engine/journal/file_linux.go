package journal

import (
	"errors"
	"io"
	"os"
	"runtime"
	"time"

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

// forget drops a file from the page cache a piece at a time. Deleting a large one would do that in
// one call, which holds a processor for tens of milliseconds. It is only advice, so nothing can fail.
func (d *Dir) forget(name string) {
	const piece = 2 << 20
	file, err := os.Open(d.Path(name))
	if err != nil {
		return
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	for offset := int64(0); offset+piece < size; offset += piece {
		_ = unix.Fadvise(int(file.Fd()), offset, piece, unix.FADV_DONTNEED)
		time.Sleep(time.Millisecond)
	}
}

func (f diskFile) Sync() error {
	defer runtime.KeepAlive(f.File)
	for {
		switch errno := view.SlowSyscall(unix.SYS_FSYNC, f.Fd()); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return &os.PathError{Op: "sync", Path: f.Name(), Err: errno}
		}
	}
}
