package app

import (
	"github.com/tiercel-cache/tiercel/internal/admin"
	"github.com/tiercel-cache/tiercel/internal/config"
	"github.com/tiercel-cache/tiercel/internal/control"
)

// startAdmin comes before whatever can be slow to start, or a liveness probe would end a long load.
func (a *App) startAdmin(cfg *config.Config) (err error) {
	if cfg.Admin == "" {
		return nil
	}
	if a.admin, err = admin.Start(string(cfg.Admin), a.Ready, a.log); err != nil {
		return err
	}
	a.AdminAddr = a.admin.Addr().String()
	a.onClose(a.admin.Close)
	return nil
}

// observe gives the admin port the parts that it reports on.
func (a *App) observe(controls *control.Control) {
	if a.admin == nil {
		return
	}
	a.admin.ServeMetrics(controls.Samples)
	a.onClose(a.admin.Close) // before those parts
}
