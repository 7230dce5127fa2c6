package keeper

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
)

// settingsWatch notices a change of the server's time zone or sql_mode, which the binlog does not show.
// It has a connection of its own, so that slow loads cannot hold it up.
type settingsWatch struct {
	db      *sql.DB
	loader  *loader.Loader
	reading chan struct{} // held for a check
	askedAt time.Time
}

func (k *Keeper) newLoader(db *sql.DB) *loader.Loader {
	cfg := &k.cfg
	l := loader.New(db, cfg.Source, cfg.Limits.QueryTimeout, int(cfg.Memory/valueShare))
	l.Admit = cfg.Admit
	return l
}

func (k *Keeper) newSettingsWatch() *settingsWatch {
	db := k.feed.OpenDB()
	return &settingsWatch{db: db, loader: k.newLoader(db), reading: make(chan struct{}, 1)}
}

// watchSettings is for a Keeper whose Sync nobody need call.
func (k *Keeper) watchSettings(ctx context.Context) {
	for syncx.Sleep(ctx, min(k.cfg.MaxLag/4, time.Second)) {
		if err := k.checkSettings(ctx); err != nil && ctx.Err() == nil {
			k.cfg.Logger.Warn("copies were not dropped after the server's settings changed", "error", err)
		}
	}
}

// checkSettings drops the plans, and their copies, that were made under other settings than the server's.
// A server that does not answer is the follower's to report.
func (k *Keeper) checkSettings(ctx context.Context) (err error) {
	w, called, states := k.settings, time.Now(), k.active.Load().followed
	if k.sharesStore || len(states) == 0 {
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
	brief, cancel := context.WithTimeout(ctx, min(k.cfg.MaxLag/2, k.cfg.Limits.QueryTimeout))
	defer cancel()
	current, unanswered := w.loader.Settings(brief)
	for i := 0; unanswered == nil && i < len(states); i++ {
		st := states[i]
		if p := st.planInForce(); p != nil && p.Settings() != current {
			st.schemaVersion.Add(1)
			st.replan.Wake()
			err = errors.Join(err, st.invalidateAll(k.ctx, k.feed.Visible()))
		}
	}
	return err
}

// suitsFleet reports whether a plan formats rows as the copies of the fleet's present generation are.
func (st *policyState) suitsFleet(p *plan) bool {
	return !st.k.sharesStore || p.Settings() == st.fleetSettings.Load()
}
