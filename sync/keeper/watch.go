package keeper

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
)

// identityOf returns 0 for a key whose row cannot be told from the others.
func (st *state) identityOf(key []byte) uint64 { return st.plan.Load().KeyIdentity(key) }

// isHeard reports whether every change of the policy's tables is reported within max_lag.
func (st *state) isHeard(now time.Time) bool {
	return st.followed.Load() && st.isFresh(now) && st.k.follower.Visible() != 0
}

// Watch implements cache.Changes.
//
// Reads that follow the WATCH can still get the old row while its last change is not visible, so that
// change counts too. While changes go unheard, a loaded row is read from the database, and a watch keeps
// the promise of max_lag by lasting no longer. To fail at once would leave retry loops spinning.
func (st *state) Watch(key []byte) (changed func() bool) {
	began, identity := time.Now(), st.identityOf(key)
	visible, wasHeard, last := st.k.follower.Visible(), identity != 0 && st.isHeard(began), st.lastChange(identity)
	return func() bool {
		switch now := time.Now(); {
		case st.lastChange(identity) != last || visible != 0 && last > visible:
			return true
		case identity != 0 && st.isHeard(now):
			return false
		default:
			return wasHeard || st.policy.Loads() && now.Sub(began) > st.k.cfg.MaxLag
		}
	}
}

// Outdated implements cache.Changes.
func (st *state) Outdated(need *cache.KeyDependency) bool {
	identity := st.identityOf(need.Key)
	return need.BypassCache || identity == 0 || !st.isHeard(time.Now()) || st.lastChange(identity) > binlog.Seq(need.AsOf)
}

// isOvertaken reports whether a flight's query may have missed a change that is known by now.
func (st *state) isOvertaken(f *flight) bool {
	return f.visible != 0 && st.lastChange(f.identity) > f.visible
}
