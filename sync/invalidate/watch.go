package invalidate

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// isFeedCurrent reports whether every change of the policy's tables is reported within max_lag.
func (p *Policy) isFeedCurrent(now time.Time) bool {
	return p.Reporting() && p.IsFresh(now) && p.inv.Feed.Visible() != 0
}

// lateDrops changes whenever a lookup may have dropped a key. LastChange need not, since the lookup's change may be
// marked already, or be earlier than the last.
func (p *Policy) lateDrops(s Scope) uint32 {
	sum := p.deferred.gaveUp.Load() + p.inv.changes.LateDrops(s.Row)
	for _, group := range s.Groups.List() {
		sum += p.inv.changes.LateDrops(group)
	}
	return sum
}

// Watch implements cache.Changes.
//
// Reads that follow the WATCH can still get the old row while its last change is not visible, so that
// change counts too. While changes go unreported, a loaded row is read from the database, and a watch keeps
// the promise of max_lag by lasting no longer. To fail at once would leave retry loops spinning.
func (p *Policy) Watch(key []byte) (changed func() bool) {
	p.inv.Feed.WantVisible(source.EverySeq) // from now on, or transactions would fail for changes that are long visible
	began, scope := time.Now(), p.Plan().ScopeOf(key)
	visible, wasCurrent, last := p.inv.Feed.Visible(), scope.Row != 0 && p.isFeedCurrent(began), p.LastChange(scope)
	late := p.lateDrops(scope)
	return func() bool {
		switch now := time.Now(); {
		case p.LastChange(scope) != last || p.lateDrops(scope) != late || visible != 0 && last > visible:
			return true
		case scope.Row != 0 && p.isFeedCurrent(now):
			return false
		default:
			return wasCurrent || p.policy.Loads() && now.Sub(began) > p.inv.MaxLag
		}
	}
}

// Outdated implements cache.Changes.
func (p *Policy) Outdated(dep *cache.KeyDependency) bool {
	p.inv.Feed.WantVisible(source.EverySeq) // as in Watch
	scope := p.Plan().ScopeOf(dep.Key)
	return dep.BypassCache || scope.Row == 0 || !p.isFeedCurrent(time.Now()) || p.LastChange(scope) > source.Seq(dep.AsOf)
}
