package unsafex

import (
	"syscall"
	_ "unsafe" // for linkname
)

// The runtime promises to keep both for use from outside: https://go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// SlowSyscall makes a call that is known to wait, and gives the processor up first.
// Otherwise a busy runtime can take 20 ms to notice, and with one processor nothing runs meanwhile.
//
//go:nosplit
//go:norace
func SlowSyscall(call, a1, a2, a3, a4 uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(call, a1, a2, a3, a4, 0, 0)
	exitsyscall()
	return errno
}
