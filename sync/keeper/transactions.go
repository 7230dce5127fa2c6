package keeper

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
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
	k        *Keeper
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
	visible := o.k.feed.Visible()
	now := time.Now()
	if !slices.ContainsFunc(o.k.active.Load().followed, func(st *policyState) bool { return !st.policy.Loads() }) {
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
	k := o.k
	ctx, cancel := context.WithTimeout(k.ctx, k.cfg.Limits.QueryTimeout)
	defer cancel()
	oldest, err := schema.OldestTransaction(ctx, k.db)
	usual := max(k.cfg.FillWindow/pollsPerWindow, shortestPollGap)
	switch {
	case err == nil:
		o.hidden, o.gap = false, max(o.gap/4, usual)
		for _, s := range slices.Backward(o.waiting) {
			if now.Sub(s.at) >= oldest.Age {
				o.release(s.seq)
				break
			}
		}
	case errors.Is(err, schema.ErrTransactionsHidden):
		if !o.hidden {
			k.cfg.Logger.Info("fill_window does not wait for open transactions", "reason", err)
		}
		o.hidden, o.gap = true, longestPollGap
	case errors.Is(err, schema.ErrTransactionsOutdated):
		o.hidden, o.gap = false, max(min(2*o.gap, longestPollGap), usual)
	default:
		o.gap = max(o.gap, usual)
	}
	o.nextPoll = time.Now().Add(o.gap*3/4 + rand.N(o.gap/2))

	if !o.hidden && len(o.waiting) > 0 && now.Sub(o.waiting[0].at) > heldWarningAfter && now.Sub(o.warned) > 10*heldWarningAfter {
		cause := []any{"open_transaction_in_session", oldest.Session, "age", oldest.Age}
		if o.warned = now; err != nil {
			cause = []any{"error", err}
		}
		k.cfg.Logger.Warn("cache-aside values of changed rows live only max_lag until older transactions are known to have ended", cause...)
	}
}
