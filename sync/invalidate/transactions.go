package invalidate

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	// The list of open transactions is read this often while a change waits for it. Readers that come too
	// close together keep the server from refreshing it, so they back off.
	shortestPollGap = 200 * time.Millisecond
	longestPollGap  = 30 * time.Second
	pollsPerWindow  = 8
	// heldWarningAfter is how long a change waits before the log says why.
	heldWarningAfter  = time.Minute
	maxVisibleChanges = 4096
)

// openTransactions holds a change's fill window back while a transaction that began before the change
// is open, since that still reads the old row. One goroutine uses it.
type openTransactions struct {
	inv      *Invalidator
	waiting  []visibleChange
	released source.Seq

	hidden           bool // as of the last poll
	gap              time.Duration
	nextPoll, warned time.Time
}

// A visibleChange records a time by which a change was visible.
type visibleChange struct {
	seq source.Seq
	at  time.Time
}

// visibleToAll returns the last change that no transaction can miss any more, as far as the server shows them.
func (o *openTransactions) visibleToAll() source.Seq {
	visible := o.inv.Feed.Visible()
	now := time.Now()
	if !slices.ContainsFunc(o.inv.Policies(), func(p *Policy) bool { return !p.policy.Loads() }) {
		return o.release(visible)
	}
	if n := len(o.waiting); visible > o.released && (n == 0 || visible > o.waiting[n-1].seq) {
		o.waiting = append(o.waiting[:min(n, maxVisibleChanges-1)], visibleChange{visible, now})
	}
	if len(o.waiting) > 0 && !now.Before(o.nextPoll) {
		o.poll(now)
	}
	if o.hidden {
		return o.release(visible)
	}
	return o.released
}

func (o *openTransactions) release(seq source.Seq) source.Seq {
	o.released = max(o.released, seq)
	o.waiting = slices.DeleteFunc(o.waiting, func(s visibleChange) bool { return s.seq <= seq })
	return o.released
}

// poll releases the changes that are older than every open transaction. After a failure they go on waiting.
func (o *openTransactions) poll(now time.Time) {
	inv := o.inv
	ctx, cancel := context.WithTimeout(inv.ctx, inv.Limits.QueryTimeout)
	defer cancel()
	oldest, err := inv.Database.OldestTransaction(ctx)
	usual := max(inv.FillWindow/pollsPerWindow, shortestPollGap)
	switch {
	case err == nil:
		o.hidden, o.gap = false, max(o.gap/4, usual)
		for _, s := range slices.Backward(o.waiting) {
			if now.Sub(s.at) >= oldest.Age {
				o.release(s.seq)
				break
			}
		}
	case errors.Is(err, source.ErrTransactionsHidden):
		if !o.hidden {
			inv.Logger.Info("fill_window does not wait for open transactions", "reason", err)
		}
		o.hidden, o.gap = true, longestPollGap
	case errors.Is(err, source.ErrTransactionsOutdated):
		o.hidden, o.gap = false, max(min(2*o.gap, longestPollGap), usual)
	default:
		o.gap = max(o.gap, usual)
	}
	o.nextPoll = time.Now().Add(o.gap*3/4 + rand.N(o.gap/2))

	if !o.hidden && len(o.waiting) > 0 && now.Sub(o.waiting[0].at) > heldWarningAfter && now.Sub(o.warned) > 10*heldWarningAfter {
		cause := []any{"open_transaction_in_session", oldest.Session, "age", oldest.Age}
		o.warned = now
		if err != nil {
			cause = []any{"error", err}
		}
		inv.Logger.Warn("cache-aside values of changed rows live only max_lag until older transactions are known to have ended", cause...)
	}
}
