package app

import (
	"context"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/fleet"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/mysql"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/tracking"
)

// startReadThrough follows the database, if there is one, and applies the policies to the embedded engine
// or, without one, to the upstream.
func (a *App) startReadThrough(ctx context.Context, cfg *config.Config, embedded *engine.Engine) error {
	if cfg.MySQL.URL == "" {
		return nil
	}
	server, err := cfg.MySQL.DSN()
	if err != nil {
		return err
	}
	set, err := policy.Compile(cfg.Policies)
	if err != nil {
		return err
	}
	usable := memory.Usable(a.memory.Limit())
	open := func() source.Database {
		return mysql.Open(mysql.Config{
			DSN: server, MaxLag: cfg.MaxLag, Limits: cfg.MySQL.Limits, MaxBytes: int(usable / readthrough.ValueShare), Memory: a.memory, Logger: a.log,
		})
	}
	settings := invalidate.Config{MaxLag: cfg.MaxLag, FillWindow: cfg.FillWindow, Limits: cfg.MySQL.Limits, Memory: usable, Logger: a.log}
	var inv *invalidate.Invalidator
	var rows cache.RowCache
	if embedded != nil {
		const databaseCode = 8 << 20 // the driver, the follower and the SQL parser
		a.memory.ExpectCode(databaseCode)
		settings.Database, settings.Store, settings.Trackers = open(), embedded.Rows(), embedded.Trackers()
		inv, rows = invalidate.New(settings), embedded.Rows()
	} else {
		shared := struct {
			*rowcache.Cache
			*tracking.Registry
		}{a.Upstream.Rows, a.Upstream.Trackers}
		a.Member = fleet.Join(a.fleet, shared, open, settings)
		inv, rows = a.Member.Invalidator, a.Member.Store
	}
	a.onClose(inv.Close)
	a.ReadThrough = readthrough.New(inv, rows)
	a.onClose(a.ReadThrough.Close)
	if a.Upstream != nil {
		a.Upstream.Scripts.Coverage = a.ReadThrough.Coverage
	}
	return a.ReadThrough.Start(ctx, set)
}
