package app

import (
	"context"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/fleet"
	"github.com/tiercel-cache/tiercel/sync/keeper"
)

// startKeeper follows the database, if there is one, and applies the policies to the embedded engine
// or, without one, to the upstream.
func (a *App) startKeeper(ctx context.Context, cfg *config.Config, embedded *engine.Engine) error {
	if cfg.MySQL.URL == "" {
		return nil
	}
	source, err := cfg.MySQL.Source()
	if err != nil {
		return err
	}
	set, err := policy.Compile(cfg.Policies)
	if err != nil {
		return err
	}
	settings := keeper.Config{
		Source: source, MaxLag: cfg.MaxLag, FillWindow: cfg.FillWindow,
		Limits: cfg.MySQL.Limits, Memory: memory.Usable(a.memory.Limit()), Admit: a.memory.Admit, Logger: a.log,
	}
	if embedded != nil {
		settings.Store, settings.Trackers = embedded.Rows(), embedded.Trackers()
		a.Keeper = keeper.New(settings)
	} else {
		settings.Store = a.Upstream
		a.Member = fleet.Join(a.fleet, a.Upstream, settings)
		a.Keeper = a.Member.Keeper
		a.Upstream.SetCoverage(a.Keeper.Coverage())
	}
	a.onClose(a.Keeper.Close)
	return a.Keeper.Start(ctx, set)
}
