package invalidate

import (
	"cmp"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/invalidate/tracked"
)

const (
	// trackedShare is the part of Config.Memory for tracked reads.
	trackedShare   = 32
	longestTracked = time.Hour
)

// Track implements cache.Changes. A client keeps a reply no longer than the store would keep a cached row or a negative entry.
func (p *Policy) Track(dep *cache.KeyDependency, client int64) bool {
	inv := p.inv
	life := min(cmp.Or(p.policy.TTL, longestTracked), cmp.Or(p.policy.NullTTL, longestTracked), longestTracked)
	scope, read, until := p.Plan().ScopeOf(dep.Key), tracked.Read{Client: client, Key: string(dep.Key)}, inv.clock(time.Now().Add(life))
	// The read is added first, so that a change either finds it or is found.
	added := inv.tracked.Add(scope.Row, read, until, inv.Memory/trackedShare)
	for _, group := range scope.Groups.List() {
		added = added && inv.tracked.Add(group, read, until, inv.Memory/trackedShare)
	}
	return added && !p.Outdated(dep)
}

func (inv *Invalidator) endTracking(reads []tracked.Read) {
	for _, read := range reads {
		inv.Trackers.Invalidate(read.Client, read.Key)
	}
}

// notifyTrackers follows the drops, since a client reads again at once.
func (d *invalidation) notifyTrackers() {
	inv := d.p.inv
	if inv.role == leader {
		return
	}
	inv.endTracking(inv.tracked.TakeRows(d.rows))
	inv.endTracking(inv.tracked.TakeRows(d.ranges))
	if d.plan.Grouped || len(d.ranges) > 0 {
		// Nobody knows every key of a group that a client in broadcast mode may have read.
		inv.Trackers.FlushPrefix(unsafex.String(d.p.policy.Pattern.Prefix()))
	}
}

// watchLag flushes the trackers once the freshness watermark is older than max_lag. Reads check that for
// themselves, but a client that keeps replies sends none until it is told to forget them.
// It also expires tracked reads.
func (inv *Invalidator) watchLag() {
	var reported time.Time
	for wait := min(inv.MaxLag/2, time.Second); syncx.Sleep(inv.ctx, wait); {
		now := time.Now()
		inv.endTracking(inv.tracked.TakeEnded(inv.clock(now)))
		oldest := now
		for _, p := range inv.Policies() {
			if at := p.freshAsOf(); at.Before(oldest) {
				oldest = at
			}
			if !p.isFeedCurrent(now) {
				// A client in broadcast mode may keep what it reads on any connection, so once is not enough.
				inv.Trackers.FlushPrefix(string(p.policy.Pattern.Prefix()))
			}
		}
		wait = min(inv.MaxLag/2, time.Second)
		if left := oldest.Add(inv.MaxLag).Sub(now); left > 0 {
			wait = min(wait, left)
		} else if !oldest.Equal(reported) {
			reported = oldest
			inv.Trackers.FlushTracking()
		}
	}
}
