package invalidate

import (
	"context"
	"errors"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// settingsCheck notices a change of the server's time zone or sql_mode, which the log does not show.
type settingsCheck struct {
	reading chan struct{} // held for a check
	askedAt time.Time
}

// watchSettings is for an Invalidator whose Sync nobody need call.
func (inv *Invalidator) watchSettings() {
	for syncx.Sleep(inv.ctx, min(inv.MaxLag/4, time.Second)) {
		if err := inv.checkSettings(inv.ctx); err != nil && inv.ctx.Err() == nil {
			inv.Logger.Warn("copies were not dropped after the server's settings changed", "error", err)
		}
	}
}

// checkSettings drops the plans, and their cached rows, that were made under other settings than the server's.
// A server that does not answer is the feed's to report.
func (inv *Invalidator) checkSettings(ctx context.Context) (err error) {
	w, called, policies := &inv.settings, time.Now(), inv.Policies()
	if inv.role == member || len(policies) == 0 {
		return nil // in a fleet the leader checks
	}
	select {
	case w.reading <- struct{}{}:
		defer func() { <-w.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if w.askedAt.After(called) {
		return nil
	}
	w.askedAt = time.Now()
	brief, cancel := context.WithTimeout(ctx, min(inv.MaxLag/2, inv.Limits.QueryTimeout))
	defer cancel()
	current, unanswered := inv.Database.Settings(brief)
	for _, p := range policies {
		if plan := p.PlanInForce(); unanswered == nil && plan != nil && plan.Settings != current {
			p.outdatePlan()
			err = errors.Join(err, p.invalidateAll(inv.ctx, inv.Feed.Visible()))
		}
	}
	return err
}

// format differs between plans whose copies cannot be shared, for their settings or their groups.
func (plan *Plan) format() uint64 { return plan.Settings ^ plan.digest }

// suitsFleet reports whether a plan formats and groups rows as the cached rows of the fleet's present generation are.
func (p *Policy) suitsFleet(plan *Plan) bool {
	return p.inv.role != member || plan.format() == p.fleetSettings.Load()
}
