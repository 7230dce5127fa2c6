package readthrough

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/limit"
)

// A scheduler holds the flights that are queued or under way, and runs them in batches within the limits.
type scheduler struct {
	ctx     context.Context
	limits  limit.Limits
	rate    *limit.Rate
	workers sync.WaitGroup

	mu      sync.Mutex
	byToken map[uint64]*flight
	// leasing counts the readers between taking a lease and looking for its flight.
	// For their sake a flight stays in byToken for a moment after it has completed.
	leasing     int
	completed   []*flight
	completedAt time.Time

	turns      []*policyState // the policies with queued flights, served in turn
	queued     int
	running    int
	idle       int          // workers that are yet to take a batch
	wakeWorker syncx.Signal // unbuffered, so that only a waiting worker takes it

	batches        int // under way
	batchesByTable map[string]int
	// The reserves, out of max_queries.
	forOtherPolicies, forOtherTables int
}

var (
	errQueueFull = errors.New("too many keys are waiting for the database; see mysql.max_queued_keys")
	errWaited    = errors.New("it waited longer than mysql.query_timeout for its turn; see mysql.max_queries and mysql.max_queries_per_second")
)

// enqueueLocked queues a new flight, or returns one that has already failed.
func (s *scheduler) enqueueLocked(st *policyState, lease cache.Lease, now time.Time) *flight {
	f := &flight{lease: lease, queued: now}
	if err := s.ctx.Err(); err != nil || s.queued >= s.limits.MaxQueuedKeys {
		st.counts.shed.Add(1)
		f.Finish(cache.Value{}, st.failure(cmp.Or(err, errQueueFull)))
		return f
	}
	s.pushLocked(st, f)
	if lease.Token != 0 {
		s.byToken[lease.Token] = f
	}
	return f
}

func (s *scheduler) pushLocked(st *policyState, f *flight) {
	if len(st.queue) == 0 {
		s.turns = append(s.turns, st)
	}
	st.queue = append(st.queue, f)
	s.queued++
}

// retryAlone queues the keys of a batch that ran out of time again, each for a query of its own, since
// one of them may be to blame. It reports false if they must fail instead.
func (s *scheduler) retryAlone(st *policyState, batch []*flight) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(batch) == 1 || !st.followed.Plan().MayBeSlow || s.ctx.Err() != nil {
		return false
	}
	for _, f := range batch {
		f.queued, f.sent, f.alone = time.Now(), 0, true
		s.pushLocked(st, f)
	}
	s.startWorkerLocked()
	return true
}

// setPolicies sets the reserves, each an eighth of max_queries if there is anyone to keep it for.
func (s *scheduler) setPolicies(states []*policyState) {
	policies, tables := map[*family]bool{}, map[string]bool{}
	for _, st := range states {
		if st.policy.Loads() {
			policies[st.family], tables[st.table()] = true, true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	share := s.limits.MaxQueries / 8
	s.forOtherPolicies, s.forOtherTables = min(len(policies)-1, 1)*share, min(len(tables)-1, 1)*share
}

// mayStartLocked leaves the reserves to the policies and tables that have no batch under way,
// so that a slow policy or a locked table cannot take every query.
func (s *scheduler) mayStartLocked(st *policyState) bool {
	most := s.limits.MaxQueries
	if st.family.batches > 0 {
		most -= s.forOtherPolicies
	}
	if s.batchesByTable[st.table()] > 0 {
		most -= s.forOtherTables
	}
	return s.batches < most
}

// countLocked notes that a batch has begun, with 1, or ended, with -1.
func (s *scheduler) countLocked(st *policyState, change int) {
	s.batches += change
	s.batchesByTable[st.table()] += change
	st.family.batches += change
}

// table is the first that the policy reads.
func (st *policyState) table() string {
	if p := st.policy; len(p.Sources) > 0 {
		return p.Sources[0].Table
	} else if len(p.Query.Tables) > 0 {
		return p.Query.Tables[0].Name
	}
	return ""
}

// startWorkerLocked starts a worker if flights may start and none is about to take them.
// A worker starts the next as it takes its batch, so misses that come meanwhile join that batch.
func (s *scheduler) startWorkerLocked() {
	if s.idle == 0 && s.running < s.limits.MaxQueries && slices.ContainsFunc(s.turns, s.mayStartLocked) && s.ctx.Err() == nil {
		s.running++
		s.idle++
		select {
		case s.wakeWorker <- struct{}{}:
		default:
			s.workers.Go(s.serve)
		}
	}
}

// serve is a worker's goroutine. It parks when idle, since a new goroutine would have to grow its stack again.
func (s *scheduler) serve() {
	for s.work(); s.wakeWorker.Await(s.ctx); {
		s.work()
	}
}

// work runs queries until none may start.
func (s *scheduler) work() {
	for more := true; more; {
		s.rate.Wait(s.ctx, s.limits.MaxQueriesPerSecond)
		s.mu.Lock()
		s.idle--
		st, late, batch := s.takeLocked()
		s.countLocked(st, 1)
		s.startWorkerLocked()
		s.mu.Unlock()

		st.fail(late, errWaited, &st.counts.shed)
		st.run(batch)

		s.mu.Lock()
		s.countLocked(st, -1)
		more = s.idle == 0 && slices.ContainsFunc(s.turns, s.mayStartLocked)
		if more {
			s.idle++
		} else {
			s.running--
		}
		s.mu.Unlock()
	}
}

// takeLocked returns the next policy's batch, and its flights that have waited too long.
// Only the one idle worker takes, so the queue that it was started for is still there.
func (s *scheduler) takeLocked() (st *policyState, late, batch []*flight) {
	turn := max(slices.IndexFunc(s.turns, s.mayStartLocked), 0) // a reload may have changed the reserves
	st = s.turns[turn]
	s.turns = slices.Delete(s.turns, turn, turn+1)
	oldest := time.Now().Add(-s.limits.QueryTimeout)
	start := 0
	for start < len(st.queue) && st.queue[start].queued.Before(oldest) {
		start++
	}
	end := min(len(st.queue), start+st.followed.Plan().MaxBatch)
	if i := slices.IndexFunc(st.queue[start:end], func(f *flight) bool { return f.alone }); i >= 0 {
		end = start + max(i, 1)
	}
	late, batch, st.queue = st.queue[:start], st.queue[start:end], st.queue[end:]
	s.queued -= end
	if len(st.queue) > 0 {
		s.turns = append(s.turns, st)
	} else {
		st.queue = nil
	}
	return st, late, batch
}

// complete comes before a batch's readers are answered.
func (s *scheduler) complete(batch []*flight) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.completed) == 0 {
		s.completedAt = now
	}
	s.completed = append(s.completed, batch...)
	s.forgetCompletedLocked(now)
}

func (s *scheduler) forgetCompletedLocked(now time.Time) {
	const timeout = 100 * time.Millisecond
	if len(s.completed) == 0 || s.leasing > 0 && now.Sub(s.completedAt) < timeout {
		return
	}
	for _, f := range s.completed {
		if s.byToken[f.lease.Token] == f {
			delete(s.byToken, f.lease.Token)
		}
	}
	s.completed = slices.Delete(s.completed, 0, len(s.completed))
}
