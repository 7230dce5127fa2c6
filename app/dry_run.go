package app

import (
	"log/slog"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/upstream"
)

// DryRun finds the faults in the settings that only a start shows, without listening or opening
// any data. It takes the upstream, or nil for the engine.
func DryRun(cfg *config.Config, remote *upstream.Store) error {
	log := slog.New(slog.DiscardHandler)
	access, _, err := accessOf(cfg, log)
	if err != nil {
		return err
	}
	options := proxy.Options{Store: remote, Access: access, Log: log, Budget: memory.New(memory.Unlimited)}
	if remote == nil {
		store := engine.New(engine.Options{Memory: options.Budget})
		defer store.Close()
		options.Store = store
	}
	a := App{server: proxy.New(options)}
	defer a.server.Close()
	return a.serve(cfg, listeners{})
}
