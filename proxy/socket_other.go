//go:build !(linux && (amd64 || arm64))

package proxy

import "syscall"

func receive(fd int, buf []byte) (int, error) { return syscall.Read(fd, buf) }

func send(fd int, buf []byte) (int, error) { return syscall.Write(fd, buf) }
