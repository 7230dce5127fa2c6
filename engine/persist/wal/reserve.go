package wal

import (
	"cmp"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A reserve is a file without content that holds disk space for the next snapshot, which is written
// into it. So the log can be compacted whatever has filled the disk. It outlasts the process.
type reserve struct {
	dir *Dir

	mu    sync.Mutex
	file  File // nil until it is needed
	held  int64
	inUse bool // by a snapshot, which leaves it no name
}

// open needs mu.
func (r *reserve) open() (err error) {
	if r.file != nil {
		return nil
	}
	var found unix.Stat_t
	r.held = 0
	if unix.Stat(r.dir.Path(reserveName), &found) == nil {
		r.held = found.Blocks * statBlock
	}
	r.file, err = r.dir.open(reserveName, os.O_CREATE)
	return err
}

// grow makes it hold at least size bytes, or else leaves it as it is.
func (r *reserve) grow(size int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inUse {
		return nil
	}
	if err := r.open(); err != nil || size <= r.held {
		return err
	}
	err := r.file.Reserve(r.held, size-r.held)
	if err == nil {
		r.held = size
	}
	return err
}

// holds is false while a snapshot has the space.
func (r *reserve) holds(size int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.inUse && r.held >= size
}

// shrink makes it hold at most size bytes.
func (r *reserve) shrink(size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil && size < r.held {
		r.truncate(size)
	}
}

// release gives so many bytes back to the volume, unless fewer than keep would be left.
func (r *reserve) release(bytes, keep int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.inUse && r.open() == nil && r.held-bytes >= keep && r.truncate(r.held-bytes)
}

// truncate needs mu. Space beyond a file's end is freed only when the end moves back.
func (r *reserve) truncate(size int64) bool {
	if cmp.Or(r.file.Truncate(r.held), r.file.Truncate(size)) != nil {
		return false
	}
	r.held = size
	return true
}

// use makes it the partial snapshot, and returns how much it held. Renew must follow.
func (r *reserve) use() (held int64) {
	_ = r.close() // nothing was written to it
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = os.Rename(r.dir.Path(reserveName), r.dir.Path(partialSnapshot)) // or else the snapshot takes free space
	r.inUse = true
	return r.held
}

// renew makes a new one after a snapshot. Only the next grow waits for it, or learns of a failure.
func (r *reserve) renew(size int64) {
	file, err := r.dir.open(reserveName, os.O_CREATE)
	if err == nil && size > 0 && file.Reserve(0, size) != nil {
		size = 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file, r.held, r.inUse = file, size, false
}

func (r *reserve) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.file
	r.file, r.inUse = nil, true
	if file == nil {
		return nil
	}
	return file.Close()
}
