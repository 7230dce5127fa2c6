package invalidate

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// rowHashOf returns 0 for a key whose row cannot be told from the others.
func (p *Policy) rowHashOf(key []byte) uint64 {
	if plan := p.Plan(); plan != nil {
		return plan.KeyRowHash(key)
	}
	return 0 // a key that is too wide for its column is served without a plan
}

// isFeedCurrent reports whether every change of the policy's tables is reported within max_lag.
func (p *Policy) isFeedCurrent(now time.Time) bool {
	return p.Reporting() && p.IsFresh(now) && p.inv.Feed.Visible() != 0
}

// Watch implements cache.Changes.
//
// Reads that follow the WATCH can still get the old row while its last change is not visible, so that
// change counts too. While changes go unreported, a loaded row is read from the database, and a watch keeps
// the promise of max_lag by lasting no longer. To fail at once would leave retry loops spinning.
func (p *Policy) Watch(key []byte) (changed func() bool) {
	began, rowHash := time.Now(), p.rowHashOf(key)
	visible, wasCurrent, last := p.inv.Feed.Visible(), rowHash != 0 && p.isFeedCurrent(began), p.LastChange(rowHash)
	return func() bool {
		switch now := time.Now(); {
		case p.LastChange(rowHash) != last || visible != 0 && last > visible:
			return true
		case rowHash != 0 && p.isFeedCurrent(now):
			return false
		default:
			return wasCurrent || p.policy.Loads() && now.Sub(began) > p.inv.MaxLag
		}
	}
}

// Outdated implements cache.Changes.
func (p *Policy) Outdated(dep *cache.KeyDependency) bool {
	rowHash := p.rowHashOf(dep.Key)
	return dep.BypassCache || rowHash == 0 || !p.isFeedCurrent(time.Now()) || p.LastChange(rowHash) > source.Seq(dep.AsOf)
}
