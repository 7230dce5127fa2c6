package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// SnapshotName is the snapshot's name in the directory, and the one that Redis looks for.
const SnapshotName = "dump.rdb"

const (
	lockName        = "lock"
	reserveName     = "reserve"
	partialSnapshot = SnapshotName + ".partial"
)

// File is what the log does to a file that it writes.
type File interface {
	io.WriterAt
	// Reserve sets disk space aside for a range, without changing the file's size.
	Reserve(offset, size int64) error
	// StartSync sets the disk to work on what is written, and promises nothing.
	StartSync()
	Sync() error
	Truncate(size int64) error
	Close() error
}

// Dir is a data directory that this process has locked.
type Dir struct {
	// ExpectFrame, if set, hears the size of each frame before a replay takes memory for it.
	ExpectFrame func(bytes int64)

	// Intercept, if set, wraps each file that is written, so that tests can make it fail.
	Intercept func(name string, file File) File

	path string
	lock *os.File
}

// ErrUnwritable marks a failure to make or write to the directory.
var ErrUnwritable = errors.New("the data directory cannot be written to")

// Lock opens a directory, which it makes if need be. The lock ends with the process.
func Lock(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	d := &Dir{path: path}
	if err == nil {
		d.lock, err = os.OpenFile(d.Path(lockName), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	if err := syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		d.Unlock()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another process is using the data directory %s; give each its own with --dir", path)
		}
		return nil, fmt.Errorf("locking %s: %w", d.Path(lockName), err)
	}
	return d, nil
}

// Unlock lets another process have the directory.
func (d *Dir) Unlock() {
	_ = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN) // a child between fork and exec would keep it past Close
	_ = d.lock.Close()                                   // nothing was written to it
}

// Path returns the absolute path of a file in the directory, or with "" its own.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(d.Path(name), os.O_WRONLY|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if d.Intercept != nil {
		return d.Intercept(name, &diskFile{File: file}), nil
	}
	return &diskFile{File: file}, nil
}

func (d *Dir) remove(name string) error {
	if err := os.Remove(d.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *Dir) rename(from, to string) error {
	if err := os.Rename(d.Path(from), d.Path(to)); err != nil {
		return err
	}
	return syncDirectory(d.path)
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
