package keeper

import (
	"cmp"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/keeper/tracked"
)

const (
	// trackedShare is the part of Config.Memory for tracked reads.
	trackedShare   = 32
	longestTracked = time.Hour
)

// Track implements cache.Changes. A client keeps a reply no longer than the store would keep a copy or a negative entry.
func (st *policyState) Track(dep *cache.KeyDependency, client int64) bool {
	k := st.k
	life := min(cmp.Or(st.policy.TTL, longestTracked), cmp.Or(st.policy.NullTTL, longestTracked), longestTracked)
	// The read is added first, so that a change either finds it or is found.
	return k.tracked.Add(st.rowHashOf(dep.Key), tracked.Read{Client: client, Key: string(dep.Key)}, k.clock(time.Now().Add(life)), k.cfg.Memory/trackedShare) &&
		!st.Outdated(dep)
}

func (k *Keeper) invalidate(reads []tracked.Read) {
	for _, read := range reads {
		k.cfg.Trackers.Invalidate(read.Client, read.Key)
	}
}

// notifyTrackers follows the drops of some rows' keys, since a client reads again at once.
func (st *policyState) notifyTrackers(plan *plan, rowHashes []uint64) {
	k := st.k
	if k.cfg.Trackers == nil {
		return
	}
	k.invalidate(k.tracked.TakeRows(rowHashes))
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
