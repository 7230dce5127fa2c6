//go:build linux && (amd64 || arm64)

package socket

import (
	"runtime"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"golang.org/x/sys/unix"
)

// The socket calls skip the file layer that read and write pass through. They never wait, so they
// also skip telling the scheduler, which would otherwise hand the processor to another thread.
// With syscall.Read and Write in their place, pipelined GET is about a fifth slower.

func Receive(fd int, buf []byte) (int, error) { return transfer(syscall.SYS_RECVFROM, fd, buf, 0) }

func Send(fd int, buf []byte) (int, error) {
	return transfer(syscall.SYS_SENDTO, fd, buf, syscall.MSG_NOSIGNAL)
}

// transfer needs a buffer on the heap, which does not move.
func transfer(call uintptr, fd int, buf []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), unsafex.Address(buf), uintptr(len(buf)), flags, 0, 0)
	runtime.KeepAlive(buf)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// A Gatherer sends from several buffers with one call. It must lie on the heap.
type Gatherer struct {
	message unix.Msghdr
	vectors []unix.Iovec
}

// Send returns how many bytes the socket took, which is none after an error. The first piece is not empty.
func (g *Gatherer) Send(fd int, pieces [][]byte) (int, error) {
	if len(pieces) == 1 {
		return Send(fd, pieces[0])
	}
	g.vectors = g.vectors[:0]
	for _, piece := range pieces[:min(len(pieces), mostPieces)] {
		if len(piece) > 0 {
			g.vectors = append(g.vectors, unix.Iovec{Base: &piece[0], Len: uint64(len(piece))})
		}
	}
	g.message.Iov, g.message.Iovlen = &g.vectors[0], uint64(len(g.vectors))
	n, _, errno := syscall.RawSyscall(syscall.SYS_SENDMSG, uintptr(fd), unsafex.AddressOf(&g.message), syscall.MSG_NOSIGNAL)
	clear(g.vectors)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// HasHungUp sees the peer's close even behind requests that have not been read.
func HasHungUp(fd int) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return err == nil && ready > 0
}

// Unsent returns how many bytes the system holds for the peer, or 0 if it cannot tell.
func Unsent(fd int) int {
	bytes, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(bytes)
}

// IsSending reports whether a TCP connection that is still up has output that the peer has not acknowledged.
func IsSending(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State != unix.BPF_TCP_CLOSE && (info.Unacked > 0 || info.Notsent_bytes > 0)
}
