//go:build !(linux && (amd64 || arm64))

package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

func Receive(fd int, buf []byte) (int, error) { return syscall.Read(fd, buf) }

func Send(fd int, buf []byte) (int, error) { return syscall.Write(fd, buf) }

// A Gatherer sends from several buffers with one call.
type Gatherer struct{}

// Send returns how many bytes the socket took, which is none after an error.
func (*Gatherer) Send(fd int, pieces [][]byte) (int, error) {
	return unix.SendmsgBuffers(fd, pieces[:min(len(pieces), mostPieces)], nil, nil, 0)
}

// HasHungUp sees the peer's close once all that came before it has been read.
func HasHungUp(fd int) bool {
	n, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
	return n == 0 && err == nil || errors.Is(err, syscall.ECONNRESET)
}

// Unsent cannot tell here how many bytes the system holds for the peer.
func Unsent(int) int { return 0 }

// IsSending cannot tell here whether output is unacknowledged.
func IsSending(int) bool { return false }
