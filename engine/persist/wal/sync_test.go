package wal

import (
	"sync"
	"sync/atomic"
	"testing"
)

// A watchedFile knows how much of it would survive a power cut.
type watchedFile struct {
	File
	written, synced atomic.Int64
}

func (f *watchedFile) WriteAt(data []byte, offset int64) (int, error) {
	defer f.written.Store(offset + int64(len(data)))
	return f.File.WriteAt(data, offset)
}

func (f *watchedFile) Sync() error {
	defer f.synced.Store(f.written.Load())
	return f.File.Sync()
}

func TestEachOfACrowdWaitsForTheSyncOfItsOwnBatch(t *testing.T) {
	l, _, err := restart(t, t.TempDir(), Origin{})
	if err != nil {
		t.Fatal(err)
	}
	file := &watchedFile{File: l.current.file}
	l.current.file = file
	var appending sync.Mutex
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			for size := 1; size < 1<<18; size *= 4 {
				appending.Lock()
				l.Append(append(NewBatch(), make([]byte, size)...))
				end := l.Appended()
				appending.Unlock()
				l.PrepareCommit()
				l.AwaitGroupCommit()
				if err := l.Commit(end); err != nil || file.synced.Load() < fileHeaderSize+int64(end) {
					t.Errorf("%d bytes are synced after a commit through %d: %v", file.synced.Load(), end, err)
				}
			}
		})
	}
	clients.Wait()
}
