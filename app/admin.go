package app

import (
	"net"
	"strings"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/app/admin/dashboard"
	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/config"
)

// startAdmin comes before whatever can be slow to start, or a liveness probe would end a long load.
func (a *App) startAdmin(cfg *config.Config) (err error) {
	if cfg.Admin == "" {
		return nil
	}
	a.admin, err = admin.Start(string(cfg.Admin), a.Ready, a.log)
	if err != nil {
		return err
	}
	a.AdminAddr = a.admin.Addr().String()
	a.onClose(a.admin.Close)
	return nil
}

// observe gives the admin port the parts that it reports on.
func (a *App) observe(cfg *config.Config, controls *info.Control) {
	if a.admin == nil {
		return
	}
	guard := &admin.Guard{AllowUnauthenticated: cfg.AllowUnauthenticated, Permits: a.server.Permits}
	if host, _, _ := net.SplitHostPort(string(cfg.Admin)); host != "" {
		guard.Hosts = []string{strings.ToLower(host)}
	}
	for _, host := range cfg.AdminHosts {
		guard.Hosts = append(guard.Hosts, string(host))
	}
	a.onClose(controls.Close)
	page := dashboard.New(dashboard.Parts{Control: controls, Config: cfg, Ready: a.Ready, Guard: guard})
	a.onClose(page.Close)
	a.admin.ServeDashboard(page)
	a.admin.ServeMetrics(func(scrape admin.Scrape) { controls.Collect(scrape, a.Ready() == nil) })
	if cfg.Pprof {
		a.admin.ServeProfiles(guard)
	}
	a.onClose(a.admin.Close) // before those parts
}
