package keeper

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// rowHashOf returns 0 for a key whose row cannot be told from the others.
func (st *policyState) rowHashOf(key []byte) uint64 { return st.plan.Load().KeyRowHash(key) }

// isFeedCurrent reports whether every change of the policy's tables is reported within max_lag.
func (st *policyState) isFeedCurrent(now time.Time) bool {
	return st.followed.Load() && st.isFresh(now) && st.k.feed.Visible() != 0
}

// Watch implements cache.Changes.
//
// Reads that follow the WATCH can still get the old row while its last change is not visible, so that
// change counts too. While changes go unreported, a loaded row is read from the database, and a watch keeps
// the promise of max_lag by lasting no longer. To fail at once would leave retry loops spinning.
func (st *policyState) Watch(key []byte) (changed func() bool) {
	began, rowHash := time.Now(), st.rowHashOf(key)
	visible, wasCurrent, last := st.k.feed.Visible(), rowHash != 0 && st.isFeedCurrent(began), st.lastChange(rowHash)
	return func() bool {
		switch now := time.Now(); {
		case st.lastChange(rowHash) != last || visible != 0 && last > visible:
			return true
		case rowHash != 0 && st.isFeedCurrent(now):
			return false
		default:
			return wasCurrent || st.policy.Loads() && now.Sub(began) > st.k.cfg.MaxLag
		}
	}
}

// Outdated implements cache.Changes.
func (st *policyState) Outdated(dep *cache.KeyDependency) bool {
	rowHash := st.rowHashOf(dep.Key)
	return dep.BypassCache || rowHash == 0 || !st.isFeedCurrent(time.Now()) || st.lastChange(rowHash) > source.Seq(dep.AsOf)
}

// isOvertaken reports whether a flight's query may have missed a change that is known by now.
func (st *policyState) isOvertaken(f *flight) bool {
	return f.visible != 0 && st.lastChange(f.rowHash) > f.visible
}
