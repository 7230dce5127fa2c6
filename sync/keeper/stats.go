package keeper

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

type counts struct {
	reads, queries, loads, unstored, failures, shed atomic.Int64
	filtered, invalidations, wholeDrops, ttlCapped  atomic.Int64
}

// Stats describes a Keeper.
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
	// Problem says why nothing is cached, if that is so.
	Problem string
	// Fresh says that stored copies are being served.
	Fresh, BreakerOpen, FilterReady bool

	Hits, Misses int64
	Queries      int64
	Loads        int64 // keys that a query answered
	Unstored     int64 // those of them that could not be kept
	Failures     int64 // keys whose query failed
	Shed         int64 // keys that a limit or the breaker refused
	Filtered     int64 // reads that the Bloom filter answered
	// Invalidations counts changed keys, cached or not, and WholeDrops the invalidations of all keys.
	Invalidations, WholeDrops int64
	// Provisional counts the application's writes that were limited to max_lag.
	Provisional int64
}

// Stats reads the counters. It takes no lock that is held while calling the store.
func (k *Keeper) Stats() Stats {
	stats := Stats{Follower: k.feed.Status(), Queries: k.loader.Queries(), FilterBytes: k.filterBytes.Load()}
	k.flights.mu.Lock()
	stats.Running, stats.QueuedKeys = int64(k.flights.running), int64(k.flights.queued)
	k.flights.mu.Unlock()
	for _, st := range k.active.Load().followed {
		stats.Policies = append(stats.Policies, st.stats())
	}
	return stats
}

func (st *policyState) stats() PolicyStats {
	c, misses := &st.counts, st.hooks.Misses.Load()
	s := PolicyStats{
		Name: st.policy.Name(), DB: st.policy.DB, Mode: st.policy.Mode(),
		Fresh: st.isFresh(time.Now()) && st.followed.Load(), BreakerOpen: st.breaker.Open(), FilterReady: st.bloom.Usable() != nil,
		Hits: max(0, c.reads.Load()-misses), Misses: misses,
		Queries: c.queries.Load(), Loads: c.loads.Load(), Unstored: c.unstored.Load(), Failures: c.failures.Load(),
		Shed: c.shed.Load(), Filtered: c.filtered.Load(),
		Invalidations: c.invalidations.Load(), WholeDrops: c.wholeDrops.Load(), Provisional: c.ttlCapped.Load(),
	}
	if err := st.problem(); err != nil && !st.onlyFailedToRefresh(err) {
		s.Problem = err.Error()
	}
	return s
}

// onlyFailedToRefresh reports whether a problem is just an outage that met the rereading of a plan
// which is still in force. That is the follower's to report, and no fault of the policy.
func (st *policyState) onlyFailedToRefresh(problem error) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return errors.Is(problem, st.planErr) && st.misfit.Load() == nil && st.planInForce() != nil && !st.isFresh(time.Now())
}
