//go:build !(linux && (amd64 || arm64))

package socket

import (
	"errors"
	"syscall"
)

func Receive(fd int, buf []byte) (int, error) { return syscall.Read(fd, buf) }

func Send(fd int, buf []byte) (int, error) { return syscall.Write(fd, buf) }

// HasHungUp sees the peer's close once all that came before it has been read.
func HasHungUp(fd int) bool {
	n, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
	return n == 0 && err == nil || errors.Is(err, syscall.ECONNRESET)
}
