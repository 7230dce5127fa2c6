package readthrough

import (
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

type counts struct {
	reads, queries, loads, unstored, failures, shed atomic.Int64
	filtered, ttlCapped, reloads, changedReloads    atomic.Int64
}

// Stats describes a Coordinator.
type Stats struct {
	Follower source.Status
	// Queries counts those sent for keys: loads, and lookups of changed rows.
	Queries             int64
	Running, QueuedKeys int64
	FilterBytes         int64
	Policies            []PolicyStats
}

// PolicyStats describes one policy that follows tables, since it was last changed.
type PolicyStats struct {
	Name string
	DB   int
	Mode string
	// Shards is how many a sharded policy has.
	Shards int
	// Problem says why nothing is cached, if that is so.
	Problem string
	// Fresh says that cached rows are being served.
	Fresh, BreakerOpen, FilterReady bool

	Hits, Misses int64
	Queries      int64
	Loads        int64 // keys that a query answered
	Unstored     int64 // those of them that could not be kept
	Failures     int64 // keys whose query failed
	Shed         int64 // keys that a limit or the breaker refused
	Filtered     int64 // reads that the Bloom filter answered
	// Reloads counts the loads of keys whose last load is remembered, and ChangedReloads those that found another value.
	Reloads, ChangedReloads int64
	// Invalidations counts changed keys and groups, cached or not, and WholeDrops the invalidations of all keys.
	Invalidations, WholeDrops int64
	// TTLCapped counts the application's writes that were limited to max_lag.
	TTLCapped int64
}

// Stats reads the counters. It takes no lock that is held while calling the store.
func (c *Coordinator) Stats() Stats {
	stats := Stats{Follower: c.inv.Feed.Status(), Queries: c.inv.Database.Queries(), FilterBytes: c.filterBytes.Load()}
	c.scheduler.mu.Lock()
	stats.Running, stats.QueuedKeys = int64(c.scheduler.running), int64(c.scheduler.queued)
	c.scheduler.mu.Unlock()
	stats.Policies = c.policyStats()
	return stats
}

func (st *policyState) stats() PolicyStats {
	c, misses := &st.counts, st.hooks.Misses.Load()
	s := PolicyStats{
		Name: st.policy.Name(), DB: st.policy.DB, Mode: st.policy.Mode(),
		Fresh: st.followed.IsFresh(time.Now()) && st.followed.Reporting(), BreakerOpen: st.breaker.Open(), FilterReady: st.followed.Filter.Usable() != nil,
		Hits: max(0, c.reads.Load()-misses), Misses: misses,
		Queries: c.queries.Load(), Loads: c.loads.Load(), Unstored: c.unstored.Load(), Failures: c.failures.Load(),
		Shed: c.shed.Load(), Filtered: c.filtered.Load(), Reloads: c.reloads.Load(), ChangedReloads: c.changedReloads.Load(),
		Invalidations: st.followed.Invalidations.Load(), WholeDrops: st.followed.WholeDrops.Load(), TTLCapped: c.ttlCapped.Load(),
	}
	if err := st.followed.OwnProblem(); err != nil {
		s.Problem = err.Error()
	}
	return s
}
