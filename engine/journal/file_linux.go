package journal

import (
	"errors"
	"os"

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
