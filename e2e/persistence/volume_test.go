package persistence

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// A volume gives the files of a directory so much space and no more. It stands in for a small
// file system, which only root could mount.
type volume struct {
	t   *testing.T
	dir string

	mu    sync.Mutex
	size  int64
	files []*allocation
}

// An allocation is the space of one file, which is free again once the file has no name.
type allocation struct {
	pin   *os.File // keeps its inode from being used again
	bytes int64
}

func newVolume(t *testing.T, size int64) *volume {
	return &volume{t: t, dir: t.TempDir(), size: size}
}

// resize acts as a neighbour on the volume. At 0 it takes every byte that comes free.
func (v *volume) resize(size int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.size = size
}

// fill takes what is free now.
func (v *volume) fill() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.size = v.used()
}

// copy returns a volume of the same size with what a kill would leave now, and no space set aside.
func (v *volume) copy() *volume {
	v.mu.Lock()
	defer v.mu.Unlock()
	image := &volume{t: v.t, dir: imageOf(v.t, v.dir), size: v.size}
	for name := range filesIn(v.t, image.dir) {
		image.allocationOf(name)
	}
	return image
}

func (v *volume) used() (bytes int64) {
	v.files = slices.DeleteFunc(v.files, func(a *allocation) bool {
		info, err := a.pin.Stat()
		return err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0
	})
	for _, a := range v.files {
		bytes += a.bytes
	}
	return bytes
}

func (v *volume) allocationOf(name string) *allocation {
	pin, err := os.Open(filepath.Join(v.dir, name))
	if err != nil {
		panic(err) // it has just been opened
	}
	v.t.Cleanup(func() { _ = pin.Close() })
	info, _ := pin.Stat()
	for _, a := range v.files {
		if other, _ := a.pin.Stat(); os.SameFile(info, other) {
			return a
		}
	}
	v.files = append(v.files, &allocation{pin, info.Size()})
	return v.files[len(v.files)-1]
}

func (v *volume) intercept(name string, file wal.File) wal.File {
	v.mu.Lock()
	defer v.mu.Unlock()
	return volumeFile{file, v, v.allocationOf(name)}
}

type volumeFile struct {
	wal.File
	volume *volume
	own    *allocation
}

func (f volumeFile) extend(end int64) error {
	f.volume.mu.Lock()
	defer f.volume.mu.Unlock()
	if end > f.own.bytes && f.volume.used()+end-f.own.bytes > f.volume.size {
		return syscall.ENOSPC
	}
	f.own.bytes = max(f.own.bytes, end)
	return nil
}

func (f volumeFile) Reserve(offset, size int64) error { return f.extend(offset + size) }

func (f volumeFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.extend(offset + int64(len(data))); err != nil {
		return 0, err
	}
	return f.File.WriteAt(data, offset)
}

func (f volumeFile) Truncate(size int64) error {
	f.volume.mu.Lock()
	defer f.volume.mu.Unlock()
	f.own.bytes = min(f.own.bytes, size)
	return f.File.Truncate(size)
}
