package binlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxPending bounds the transactions whose visibility is awaited. A new
// session replaces them all with its start.
const maxPending = 1 << 17

// progress is how far a session has got. Times are offsets from the follower's origin.
type progress struct {
	fresh   time.Duration // every commit before this is applied
	settled time.Duration // and before this, visible too
	visible source.Seq
}

// watermark is a poll that has yet to take effect: first its position must be applied and unlogged changes looked for,
// then the transactions up to there visible.
type watermark struct {
	sent time.Duration
	end  position
	seq  source.Seq
}

// commit is a transaction that queries may not see yet. A session's first
// stands for all that was logged before the session began.
type commit struct {
	seq       source.Seq
	end       position   // zero until its last event is read
	anonymous uint64     // MySQL: how many transactions without a GTID were read, this one included
	gno       int64      // MySQL: its GTID's number, or 0
	xid       string     // MariaDB: the XA transaction that it commits
	trailing  source.Seq // of an unlogged change that was found after it
}

// tracker joins what a session's stream, poll, probe and check for unlogged changes learn.
type tracker struct {
	follower           *Follower
	generation         uint64
	start              source.Seq
	wantCheck, reached syncx.Signal
	near               atomic.Bool // a probe has been quicker than distantProbe

	mu        sync.Mutex
	progress  progress
	applied   position // zero until the stream has proved to be the right log
	floor     position // no watermark counts until this is applied
	end       position // the latest that a poll saw
	unapplied []watermark
	unseen    []watermark
	pending   []commit // in log order
	last      source.Seq
	reported  source.Seq // the last that the sink was told of
	anonymous uint64
	checkedAt time.Duration // the unlogged changes from before this have been reported
	baseline  *baseline     // as of then
	awaiting  position      // what the check waits for the stream to reach, or zero
}

func newTracker(f *Follower, generation uint64, end position) *tracker {
	start := source.Seq(f.seq.Add(1))
	f.WantVisible(start)
	return &tracker{
		follower: f, generation: generation, start: start, end: end, wantCheck: syncx.NewSignal(), reached: syncx.NewSignal(),
		last: start, reported: start, pending: []commit{{seq: start, end: end}},
	}
}

// begin registers a transaction, and returns its Seq.
func (t *tracker) begin(gno int64) (source.Seq, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) >= maxPending {
		return 0, errors.New(unseenReason)
	}
	if gno == 0 {
		t.anonymous++
	}
	t.last = source.Seq(t.follower.seq.Add(1))
	t.pending = append(t.pending, commit{seq: t.last, anonymous: t.anonymous, gno: gno})
	return t.last, nil
}

// commitsXA marks the current transaction as the commit of a prepared one.
func (t *tracker) commitsXA(xid string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.pending); n > 0 {
		t.pending[n-1].xid = xid
	}
}

// reusesXA notes that an XID is in use again, so its earlier commit is over.
func (t *tracker) reusesXA(xid string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.pending {
		if t.pending[i].xid == xid {
			t.pending[i].xid = ""
		}
	}
}

// advance records that the log is applied up to at, which may end the current
// transaction. reported is the last Seq that the sink was told of.
func (t *tracker) advance(at position, endsTransaction bool, reported source.Seq) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.applied = at
	if t.awaiting.file != "" && !at.before(t.awaiting) {
		t.awaiting = position{}
		t.reached.Wake()
	}
	if n := len(t.pending); endsTransaction && n > 0 {
		t.pending[n-1].end = at
		t.reportLocked(reported)
	}
	if len(t.unapplied) > 0 {
		t.settleLocked()
	}
}

// awaitApplied waits until the log is applied up to at, and reports false if ctx ends first.
func (t *tracker) awaitApplied(ctx context.Context, at position) bool {
	t.mu.Lock()
	behind := t.applied.file == "" || t.applied.before(at)
	if behind {
		t.awaiting = at
	}
	t.mu.Unlock()
	return !behind || t.reached.Await(ctx)
}

// interject returns a Seq for a change that was not logged. Queries see it already, so its Seq is visible with the one before.
func (t *tracker) interject() source.Seq {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = source.Seq(t.follower.seq.Add(1))
	if n := len(t.pending); n > 0 {
		t.pending[n-1].trailing = t.last
	} else {
		t.progress.visible = t.last
		t.follower.publish(t.generation, t.progress)
	}
	return t.last
}

// checked records that the unlogged changes from before a time have been reported.
func (t *tracker) checked(at time.Duration, baseline *baseline) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkedAt, t.baseline = at, baseline
	t.settleLocked()
}

// want asks the probe to hurry until seq is visible.
func (t *tracker) want(seq source.Seq) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wantLocked(seq)
}

func (t *tracker) wantLocked(seq source.Seq) {
	t.follower.wanted.Raise(seq)
	t.reportLocked(seq)
}

func (t *tracker) reportLocked(seq source.Seq) {
	if t.reported = max(t.reported, seq); t.awaitedLocked() {
		t.follower.wantProbe.Wake()
	}
}

// lastReported returns the last transaction that the sink was told of.
func (t *tracker) lastReported() source.Seq {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reported
}

// holdWatermark keeps the watermark from advancing until floor is applied.
func (t *tracker) holdWatermark(floor position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.floor = floor
}

// furthest returns the furthest position that the log is known to have reached.
func (t *tracker) furthest() position {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end.before(t.applied) {
		return t.applied
	}
	return t.end
}

// polled records a poll, and returns when the oldest unapplied one was sent.
func (t *tracker) polled(sent time.Duration, end position) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end, t.unapplied = end, append(t.unapplied, watermark{sent: sent, end: end})
	t.wantCheck.Wake()
	t.settleLocked()
	if len(t.unapplied) > 0 {
		return t.unapplied[0].sent
	}
	return sent
}

// seen records that the pending transactions that pass the test are visible,
// up to the first that does not. The test is called in log order.
func (t *tracker) seen(visible func(commit) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.pending) > 0 && visible(t.pending[0]) {
		t.progress.visible, t.pending = max(t.pending[0].seq, t.pending[0].trailing), t.pending[1:]
	}
	t.settleLocked()
	t.follower.publish(t.generation, t.progress)
}

func (t *tracker) settleLocked() {
	before := t.progress
	for len(t.unapplied) > 0 && t.applied.file != "" && !t.applied.before(t.floor) && !t.applied.before(t.unapplied[0].end) &&
		t.unapplied[0].sent <= t.checkedAt {
		p := watermark{sent: t.unapplied[0].sent, seq: t.last}
		t.progress.fresh, t.unapplied = p.sent, t.unapplied[1:]
		if n := len(t.unseen); n > 0 && t.unseen[n-1].seq == p.seq {
			t.unseen = t.unseen[:n-1]
		}
		t.unseen = append(t.unseen, p)
		t.wantLocked(p.seq)
	}
	for len(t.unseen) > 0 && t.unseen[0].seq <= t.progress.visible {
		t.progress.settled, t.unseen = t.unseen[0].sent, t.unseen[1:]
	}
	if t.progress != before {
		t.follower.publish(t.generation, t.progress)
	}
}

// awaited reports whether anyone waits for a transaction to become visible.
func (t *tracker) awaited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.awaitedLocked()
}

func (t *tracker) awaitedLocked() bool {
	return t.reported > t.progress.visible && (t.follower.wanted.Load() > t.progress.visible || !t.near.Load())
}

// snapshot appends the pending transactions to dst, and returns the applied position too.
func (t *tracker) snapshot(dst []commit) ([]commit, position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append(dst, t.pending...), t.applied
}

const unseenReason = "a logged commit is not yet known to be visible (is it waiting for a semi-sync replica, or is binlog_order_commits off?)"

// describe returns the applied position, and what the next watermark waits for.
func (t *tracker) describe() (applied, waitingFor string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	applied = t.applied.String()
	switch {
	case len(t.unapplied) > 0 && t.applied.file != "" && !t.applied.before(t.end) && t.unapplied[0].sent > t.checkedAt:
		return applied, "the server has not answered the check for changes that are not logged"
	case len(t.unapplied) > 0:
		return applied, fmt.Sprintf("the binlog stream is behind: it is at %s, and the server at %s", applied, t.end)
	case len(t.unseen) > 0 && t.follower.now()-t.progress.fresh <= t.follower.pool.MaxLag:
		return applied, unseenReason
	default:
		return applied, "the server has not answered the poll of its binlog position"
	}
}
