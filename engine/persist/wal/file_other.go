//go:build !linux

package wal

import (
	"os"

	"golang.org/x/sys/unix"
)

type diskFile struct{ *os.File }

// Reserve can set nothing aside here, so another program may still take the space.
func (f *diskFile) Reserve(offset, size int64) error { return f.checkRoom(offset + size) }

func blockSize(volume *unix.Statfs_t) int64 { return int64(volume.Bsize) }

func (*diskFile) StartSync() {}

// isOursAlone cannot tell here whether a backup is reading the file.
func isOursAlone(*os.File) bool { return false }
