package keeper

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

const (
	// trackedShare is the part of Config.Memory for tracked reads, and trackedOverhead what one takes beside its key.
	trackedShare    = 32
	trackedOverhead = 320
	longestTracked  = time.Hour
)

// trackedReads remembers which clients hold replies that the store does not track itself, by row hash.
type trackedReads struct {
	mu sync.Mutex
	// byRow gives the Keeper's clock at which each read ends.
	byRow map[uint64]map[trackedRead]int64
	bytes int64
}

type trackedRead struct {
	client int64
	key    string
}

func (r trackedRead) size() int64 { return int64(len(r.key) + trackedOverhead) }

// add reports false if there is no room within limit.
func (t *trackedReads) add(rowHash uint64, read trackedRead, until, limit int64) bool {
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
			t.byRow = map[uint64]map[trackedRead]int64{}
		}
		reads = map[trackedRead]int64{}
		t.byRow[rowHash] = reads
	}
	reads[read], t.bytes = until, t.bytes+read.size()
	return true
}

// takeRows removes the reads of some rows.
func (t *trackedReads) takeRows(rowHashes []uint64) (taken []trackedRead) {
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

// takeEnded removes the reads that have ended by now.
func (t *trackedReads) takeEnded(now int64) (taken []trackedRead) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.byRow, func(_ uint64, reads map[trackedRead]int64) bool {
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

// Track implements cache.Changes. A client keeps a reply no longer than the store would keep a copy or a negative entry.
func (st *policyState) Track(dep *cache.KeyDependency, client int64) bool {
	k := st.k
	life := min(cmp.Or(st.policy.TTL, longestTracked), cmp.Or(st.policy.NullTTL, longestTracked), longestTracked)
	// The read is added first, so that a change either finds it or is found.
	return k.tracked.add(st.rowHashOf(dep.Key), trackedRead{client, string(dep.Key)}, k.clock(time.Now().Add(life)), k.cfg.Memory/trackedShare) &&
		!st.Outdated(dep)
}

func (k *Keeper) invalidate(reads []trackedRead) {
	for _, read := range reads {
		k.cfg.Trackers.Invalidate(read.client, read.key)
	}
}

// notifyTrackers follows the drops of some rows' keys, since a client reads again at once.
func (st *policyState) notifyTrackers(plan *plan, rowHashes []uint64) {
	k := st.k
	if k.cfg.Trackers == nil {
		return
	}
	k.invalidate(k.tracked.takeRows(rowHashes))
	if plan.Grouped {
		// Nobody knows every spelling and suffix that a client in broadcast mode may have read.
		k.cfg.Trackers.FlushPrefix(string(st.policy.Pattern.Prefix()))
	}
}

// broadcastOvertaken covers a client in broadcast mode that has heard of a change, and read the old row again
// before the change was visible. It must come before the replies.
func (st *policyState) broadcastOvertaken(batch []*flight) {
	var keys []cache.Key
	for _, f := range batch {
		if st.isOvertaken(f) {
			keys = append(keys, f.lease.Key)
		}
	}
	if keys != nil && st.k.cfg.Trackers != nil {
		st.k.cfg.Trackers.Broadcast(keys)
	}
}
