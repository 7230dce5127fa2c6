package wal

import (
	"encoding/binary"
	"strconv"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"golang.org/x/sys/unix"
)

// An aioContext has the kernel run a sync, so that the wait for it can have a time limit. Handing the
// processor to another thread and back costs a fifth of a fast disk's syncs, but to keep it through
// an fsync would let a disk that hangs stop the whole process.
type aioContext struct {
	mu      sync.Mutex
	refused bool
	// The kernel's aio_context_t, struct iocb, a list of that one, struct timespec and struct io_event.
	id      [8]byte
	request [64]byte
	list    [8]byte
	timeout [16]byte
	event   [32]byte
}

// aio lasts as long as the process, since ending a context takes the kernel tens of milliseconds.
var aio aioContext

// sync does not run where the system has no such thing or forbids it.
func (a *aioContext) sync(fd uintptr, hold time.Duration) (failure unix.Errno, ran bool) {
	const resultAt = 16
	if strconv.IntSize < 64 || !a.mu.TryLock() {
		return 0, false
	}
	defer a.mu.Unlock()
	if !a.submit(fd) {
		return 0, false
	}
	binary.NativeEndian.PutUint64(a.timeout[8:], uint64(hold))
	event := unsafex.Address(a.event[:])
	if n, _, _ := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, a.handle(), 1, 1, event, unsafex.Address(a.timeout[:]), 0); n != 1 {
		for failure = unix.EINTR; failure == unix.EINTR; {
			failure = unsafex.SlowSyscall(unix.SYS_IO_GETEVENTS, a.handle(), 1, 1, event)
		}
	}
	if a.refused = failure != 0; a.refused { // its event must not be taken for a later sync's
		return failure, true
	}
	return unix.Errno(-int64(binary.NativeEndian.Uint64(a.event[resultAt:]))), true
}

func (a *aioContext) handle() uintptr { return uintptr(binary.NativeEndian.Uint64(a.id[:])) }

func (a *aioContext) submit(fd uintptr) bool {
	const fsync, operationAt, descriptorAt = 2, 16, 20
	if !a.refused && a.handle() == 0 {
		_, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, unsafex.Address(a.id[:]), 0)
		a.refused = errno != 0
	}
	if a.refused {
		return false
	}
	binary.NativeEndian.PutUint16(a.request[operationAt:], fsync)
	binary.NativeEndian.PutUint32(a.request[descriptorAt:], uint32(fd))
	binary.NativeEndian.PutUint64(a.list[:], uint64(unsafex.Address(a.request[:])))
	n, _, _ := unix.RawSyscall(unix.SYS_IO_SUBMIT, a.handle(), 1, unsafex.Address(a.list[:]))
	return n == 1
}
