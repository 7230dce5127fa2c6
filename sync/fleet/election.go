package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// electionState is a member's state in the election.
type electionState struct {
	term string // names its next or present term as leader
	// While it leads, stop ends that, and ended gives the reason once it has.
	stop  context.CancelFunc
	ended chan error
	// abstainUntil lets others try after this one could not follow the binlog.
	abstainUntil time.Time
}

// lease is how long the fleet is without a leader after one has died.
func (m *Member) lease() time.Duration { return min(max(m.cfg.MaxLag/2, time.Second), 5*time.Second) }

// requestedLease returns the lease to ask for, or 0. A new sidecar first connects to every primary and has its policies,
// or it would give up their cached rows.
func (m *Member) requestedLease(configured bool) time.Duration {
	unready := m.shared.store.Ready() != nil && time.Since(m.started) < 2*m.lease()
	if m.stop == nil && (unready || !configured || time.Now().Before(m.abstainUntil)) {
		return 0
	}
	return m.lease()
}

// campaign starts or ends a term as leader, as a poll has found.
func (m *Member) campaign(ctx context.Context, seen *pollResult) {
	switch {
	case m.stop != nil && (!seen.leads || len(m.ended) > 0):
		m.stepDown()
	case m.stop == nil && seen.leads:
		ctx, m.stop = context.WithCancel(ctx)
		m.ended = make(chan error, 1)
		m.leading.Store(true)
		m.cfg.Logger.Info("following the binlog for the fleet", "fleet", m.shared.Name)
		l := newLeader(m, seen.status)
		go func(ended chan<- error) {
			ended <- l.lead(ctx, m.open)
			m.wantPoll.Wake()
		}(m.ended)
	}
}

// stepDown hands over at once. The binlog is let go of first, so that it has one reader.
func (m *Member) stepDown() {
	if m.stop == nil {
		return
	}
	m.stop()
	err := <-m.ended
	if errors.Is(err, errStuck) {
		m.abstainUntil = time.Now().Add(m.lease())
	}
	if !errors.Is(err, context.Canceled) {
		m.cfg.Logger.Warn("no longer following the binlog for the fleet", "reason", err)
	}
	m.shared.resign(m.term)
	m.stop, m.term = nil, rand.Text()
	m.leading.Store(false)
}
