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

	underWay []*turn
	// recheck is set while a timer will look again at flights that may not start yet.
	recheck *time.Timer
}

// A turn is one batch under way.
type turn struct {
	st      *policyState
	began   time.Time
	failing bool // its policy's last query found the database down or too slow
}

// overdueAfter is how long a batch may run before others stop waiting for its place.
const overdueAfter = 50 * time.Millisecond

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

// mayQueryLocked lets any policy use all of max_queries, and policies that are failing half of it together.
//
// Nothing tells beforehand that a query will meet a lock. So while max_queries are overdue, a policy that has none
// under way may add one, up to limit.Limits.Peak. Half of those places are kept for other tables and families.
func (s *scheduler) mayQueryLocked(st *policyState, now time.Time) bool {
	most, failing := s.limits.MaxQueries, st.breaker.Failing()
	if !failing && len(s.underWay) < most {
		return true
	}
	var overdue, failures int
	var busy, related bool
	for _, t := range s.underWay {
		busy = busy || t.st == st
		if t.failing {
			failures++
		}
		if now.Sub(t.began) >= overdueAfter {
			overdue++
			related = related || t.st.family == st.family || t.st.table() == st.table()
		}
	}
	if failing && failures >= (most+1)/2 {
		return false
	}
	places := s.limits.Peak()
	if related || failing {
		places -= (places - most) / 2
	}
	return len(s.underWay) < most || !busy && overdue >= most && len(s.underWay) < places
}

// nextTurnLocked returns the place of the first policy that may send a query or has flights to fail, or -1.
func (s *scheduler) nextTurnLocked() int {
	if len(s.turns) == 0 {
		return -1
	}
	now := time.Now()
	return slices.IndexFunc(s.turns, func(st *policyState) bool {
		return s.mayQueryLocked(st, now) || s.isLate(st.queue[0], now) || s.ctx.Err() != nil
	})
}

func (s *scheduler) isLate(f *flight, now time.Time) bool {
	return now.Sub(f.queued) > s.limits.QueryTimeout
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
	switch {
	case s.idle > 0 || len(s.turns) == 0 || s.ctx.Err() != nil:
	case s.running >= s.limits.Peak() || s.nextTurnLocked() < 0:
		s.recheckSoonLocked()
	default:
		s.running++
		s.idle++
		select {
		case s.wakeWorker <- struct{}{}:
		default:
			s.workers.Go(s.serve)
		}
	}
}

// recheckSoonLocked is for what time alone changes: batches become overdue, and flights late.
func (s *scheduler) recheckSoonLocked() {
	if s.recheck == nil {
		s.recheck = time.AfterFunc(overdueAfter/5, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.recheck = nil
			s.startWorkerLocked()
		})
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
		t, late, batch := s.takeLocked()
		s.startWorkerLocked()
		s.mu.Unlock()

		t.st.fail(late, errWaited, &t.st.counts.shed)
		t.st.run(batch)

		s.mu.Lock()
		s.underWay = slices.DeleteFunc(s.underWay, func(other *turn) bool { return other == t })
		more = s.idle == 0 && s.nextTurnLocked() >= 0
		if more {
			s.idle++
		} else {
			s.running--
			s.startWorkerLocked()
		}
		s.mu.Unlock()
	}
}

// takeLocked returns the next policy's batch, and its flights that have waited too long.
// Only the one idle worker takes, so the queue that it was started for is still there.
func (s *scheduler) takeLocked() (t *turn, late, batch []*flight) {
	next := max(s.nextTurnLocked(), 0) // the policy may have failed since
	st, now := s.turns[next], time.Now()
	s.turns = slices.Delete(s.turns, next, next+1)
	start := 0
	for start < len(st.queue) && s.isLate(st.queue[start], now) {
		start++
	}
	end := min(len(st.queue), start+st.followed.Plan().MaxBatch)
	if i := slices.IndexFunc(st.queue[start:end], func(f *flight) bool { return f.alone }); i >= 0 {
		end = start + max(i, 1)
	}
	t = &turn{st: st, began: now, failing: st.breaker.Failing()}
	if !s.mayQueryLocked(st, now) && s.ctx.Err() == nil {
		end = start
	} else if end > start {
		s.underWay = append(s.underWay, t)
	}
	late, batch, st.queue = st.queue[:start], st.queue[start:end], st.queue[end:]
	s.queued -= end
	if len(st.queue) > 0 {
		s.turns = append(s.turns, st)
	} else {
		st.queue = nil
	}
	return t, late, batch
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
