//go:build !(linux && (amd64 || arm64))

package proxy

import (
	"errors"
	"syscall"
)

func receive(fd int, buf []byte) (int, error) { return syscall.Read(fd, buf) }

func send(fd int, buf []byte) (int, error) { return syscall.Write(fd, buf) }

// hasHungUp sees the peer's close once all that came before it has been read.
func hasHungUp(fd int) bool {
	n, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
	return n == 0 && err == nil || errors.Is(err, syscall.ECONNRESET)
}
