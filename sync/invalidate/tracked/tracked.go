// Package tracked remembers which clients hold replies that the store does not track itself (CLIENT TRACKING).
package tracked

import (
	"maps"
	"sync"
)

// overhead is the memory that a Read takes beside its key.
const overhead = 320

// Reads is a table of them by row hash. The zero value is empty.
type Reads struct {
	mu sync.Mutex
	// byRow gives the caller's time at which each read ends.
	byRow map[uint64]map[Read]int64
	bytes int64
}

// A Read is one client's cached reply for a key.
type Read struct {
	Client int64
	Key    string
}

func (r Read) size() int64 { return int64(len(r.Key) + overhead) }

// Add reports false if there is no room within limit.
func (t *Reads) Add(rowHash uint64, read Read, until, limit int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reads := t.byRow[rowHash]
	if _, known := reads[read]; known {
		return true
	} else if t.bytes+read.size() > limit {
		return false
	}
	if reads == nil {
		if t.byRow == nil {
			t.byRow = map[uint64]map[Read]int64{}
		}
		reads = map[Read]int64{}
		t.byRow[rowHash] = reads
	}
	reads[read], t.bytes = until, t.bytes+read.size()
	return true
}

// TakeRows removes the reads of some rows.
func (t *Reads) TakeRows(rowHashes []uint64) (taken []Read) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, rowHash := range rowHashes {
		for read := range t.byRow[rowHash] {
			taken, t.bytes = append(taken, read), t.bytes-read.size()
		}
		delete(t.byRow, rowHash)
	}
	return taken
}

// TakeEnded removes the reads that have ended by now.
func (t *Reads) TakeEnded(now int64) (taken []Read) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.byRow, func(_ uint64, reads map[Read]int64) bool {
		for read, until := range reads {
			if until <= now {
				taken, t.bytes = append(taken, read), t.bytes-read.size()
				delete(reads, read)
			}
		}
		return len(reads) == 0
	})
	return taken
}
