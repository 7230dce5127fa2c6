// Package app wires a whole Tiercel together from its settings, for the command and for tests, and
// sees it through its start, reloads and stop.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/proxy/wire"
	"github.com/tiercel-cache/tiercel/sync/fleet"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
	"github.com/tiercel-cache/tiercel/upstream"
)

// App is a running Tiercel.
type App struct {
	// Addrs are where it listens, in the order of the settings.
	Addrs []net.Addr
	// AdminAddr is empty if the admin port is off.
	AdminAddr string
	// ReadThrough is nil without a database.
	ReadThrough *readthrough.Coordinator
	// Upstream is nil with the engine, and Member unless there is a database too.
	Upstream *upstream.Store
	Member   *fleet.Member

	fleet    fleet.Identity
	memory   *memory.Budget
	reloader *reloader
	server   *proxy.Server
	admin    *admin.Server // nil if the port is off
	lifecycle
}

// Start returns once Tiercel is serving. The context bounds only the start.
func Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*App, error) {
	a := &App{lifecycle: lifecycle{log: log, stopRequests: syncx.NewSignal()}}
	if err := a.start(ctx, cfg); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *App) start(ctx context.Context, cfg *config.Config) error {
	access, secure, err := accessOf(cfg, a.log)
	if err != nil {
		return err
	}
	sockets, err := a.listen(ctx, cfg.Listen)
	if err != nil {
		return err
	}
	ports := listeners{cfg.Listen, sockets, secure}
	if err := a.startAdmin(cfg); err != nil {
		return err
	}
	a.inBackground(a.logUntilReady)

	a.limitMemory(cfg)
	parts := info.Parts{Memory: a.memory, Stop: a.RequestStop, Port: a.tcpPort()}
	options := proxy.Options{Access: access, Log: a.log, Memory: a.clientMemory(), Budget: a.memory}
	parts.L1, err = a.startL1(cfg)
	if err != nil {
		return err
	}
	if cfg.Upstream.URL != "" {
		if err := a.startUpstream(ctx, cfg, parts.L1); err != nil {
			return err
		}
		options.Store, parts.Upstream = a.Upstream, a.Upstream
	} else {
		store := engine.New(engine.Options{Memory: a.memory, Eviction: string(cfg.Engine.Eviction), Log: a.log})
		a.onClose(store.Close)
		for _, directive := range cfg.RedisConf {
			store.Preset(directive.Name, directive.Value)
		}
		if err := a.persist(ctx, cfg.Engine, store, ports, options); err != nil {
			return err
		}
		options.Store, options.L1, parts.Engine = store, parts.L1, store
	}

	if err := a.startReadThrough(ctx, cfg, parts.Engine); err != nil {
		return err
	}
	if a.ReadThrough != nil {
		options.ReadThrough, parts.ReadThrough = a.ReadThrough, a.ReadThrough
		a.addReadinessCheck(a.ReadThrough.Ready)
	}
	if a.Member != nil {
		parts.Leads = a.Member.Leads
	}
	a.server = proxy.New(options)
	commands.Register(a.server)
	a.onClose(a.server.Close)
	if stats := a.server.Stats(); a.Upstream != nil {
		a.Upstream.L1.Hits, a.Upstream.L1.Misses = &stats.L1Hits, &stats.L1Misses
	}
	parts.Server = a.server
	controls := info.New(parts)

	if err := a.serve(cfg, ports); err != nil {
		return err
	}
	a.observe(cfg, controls)
	if store := parts.Engine; store != nil {
		a.onStop(store.StopScripts) // last, to be first: the other parts wait for the engine as they stop
	}
	a.phase.Store(serving)
	return nil
}

func (a *App) listen(ctx context.Context, wanted []config.Listener) (listeners []net.Listener, err error) {
	for _, w := range wanted {
		listener, err := wire.Listen(ctx, w.Network, w.Address)
		if err != nil {
			return nil, fmt.Errorf("%w (choose another address with --listen)", err)
		}
		a.onClose(func() { _ = listener.Close() }) // a second time, unless the start failed
		listeners, a.Addrs = append(listeners, listener), append(a.Addrs, listener.Addr())
	}
	return listeners, nil
}

// serve applies redis_conf and lets clients in.
func (a *App) serve(cfg *config.Config, ports listeners) error {
	for i, directive := range cfg.RedisConf {
		if err := a.server.Configure(directive.Name, directive.Value); err != nil {
			return fmt.Errorf("redis_conf[%d]: %w", i, err)
		}
	}
	ports.serve(a.server)
	return nil
}

func (a *App) tcpPort() int {
	for _, addr := range a.Addrs {
		if tcp, ok := addr.(*net.TCPAddr); ok {
			return tcp.Port
		}
	}
	return 0
}
