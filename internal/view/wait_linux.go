package view

import (
	"syscall"
	_ "unsafe" // for linkname
)

// The runtime promises to keep both for use from outside: https://go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// SlowSyscall makes a call on a descriptor that is known to wait, and gives the processor up first.
// Otherwise a busy runtime can take 20 ms to notice, and with one processor nothing runs meanwhile.
//
//go:nosplit
//go:norace
func SlowSyscall(call, fd, argument uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(call, fd, argument, 0, 0, 0, 0)
	exitsyscall()
	return errno
}
