package keeper

import (
	"slices"
	"time"
)

// retryAlone queues the keys of a batch that ran out of time again, each for a query of its own, since
// one of them may be to blame. It reports false if they must fail instead.
func (st *policyState) retryAlone(batch []*flight) bool {
	k := st.k
	k.flights.mu.Lock()
	defer k.flights.mu.Unlock()
	if len(batch) == 1 || !st.plan.Load().MayBeSlow() || k.ctx.Err() != nil {
		return false
	}
	for _, f := range batch {
		f.queued, f.sent, f.alone = k.clock(time.Now()), 0, true
		st.pushLocked(f)
	}
	k.startWorkerLocked()
	return true
}

// sharing returns how many flights from the start of some may share a query.
func sharing(flights []*flight) int {
	if i := slices.IndexFunc(flights, func(f *flight) bool { return f.alone }); i >= 0 {
		return max(i, 1)
	}
	return len(flights)
}
