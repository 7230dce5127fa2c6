package app

import (
	"context"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream"
)

// CheckDisabled has the upstream confirm the names in disable_commands that the table lacks.
// It passes those of which the upstream will not say to unverified.
func CheckDisabled(cfg *config.Config, store *upstream.Store, unverified func(name string, cause error)) error {
	return cfg.CheckDisabled(func(name string) bool {
		has, err := store.Commands.Has(name)
		if err != nil {
			unverified(name, err)
		}
		return has || err != nil
	})
}

// verifyDisabled stops the start at a misspelt name. If the upstream is down, it logs one once that is back.
func (a *App) verifyDisabled(cfg *config.Config) error {
	check := func() error {
		return CheckDisabled(cfg, a.Upstream, func(name string, cause error) {
			a.log.Warn("the spelling of a disabled command cannot be checked", "command", name, "reason", cause)
		})
	}
	if a.Upstream.Topology.Ready() == nil {
		return check()
	}
	a.inBackground(func(ctx context.Context) {
		for a.Upstream.Topology.Ready() != nil {
			if !syncx.Sleep(ctx, upstreamStartTimeout/10) {
				return
			}
		}
		if err := check(); err != nil {
			a.log.Error("the settings have a fault that will stop the next start", "reason", err)
		}
	})
	return nil
}
