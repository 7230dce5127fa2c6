package app

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/fleet"
	"github.com/tiercel-cache/tiercel/upstream"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// upstreamStartTimeout is how long clients are kept waiting for an upstream that does not answer.
const upstreamStartTimeout = time.Second

// startUpstream connects in the background. The cache may be nil.
func (a *App) startUpstream(ctx context.Context, cfg *config.Config, cache *l1.Cache) error {
	opts, err := UpstreamOptions(cfg, a.log)
	if err != nil {
		return err
	}
	opts.L1, opts.Memory = cache, a.memory
	if cfg.MySQL.URL != "" {
		a.fleet, err = fleet.Identify(cfg.FleetSecret(), cfg.MySQL.TimeZone)
		if err != nil {
			return err
		}
		evaluator := engine.New(engine.Options{})
		a.onClose(evaluator.Close)
		// A lease covers a key's wait for its turn, and then its query.
		opts.Rows = rowcache.Options{Fleet: a.fleet.Name, Evaluator: evaluator, LeaseLife: 2*cfg.MySQL.Limits.QueryTimeout + time.Second}
	}
	a.Upstream = upstream.New(opts)
	a.onClose(a.Upstream.Close)
	a.addReadinessCheck(onlyAtFirst(a.Upstream.Topology.Ready))
	ctx, cancel := context.WithTimeout(ctx, upstreamStartTimeout)
	defer cancel()
	a.Upstream.Topology.AwaitReady(ctx)
	return a.verifyDisabled(cfg)
}

// UpstreamOptions returns what the settings say of the upstream, without L1 and cached rows.
func UpstreamOptions(cfg *config.Config, log *slog.Logger) (opts upstream.Options, err error) {
	u := &cfg.Upstream
	opts.Options = topology.Options{Timeout: u.Timeout, ReadFromReplicas: u.ReadFrom == "replica", MaxLag: cfg.MaxLag, Log: log}
	opts.Connections = u.Connections
	for _, disabled := range cfg.DisableCommands {
		opts.Disabled = append(opts.Disabled, disabled.Spec)
	}
	opts.Endpoint, err = endpoint.ParseURL(string(u.URL))
	if err != nil {
		return opts, fmt.Errorf("upstream.url: %w", err)
	}
	if opts.Endpoint.TLS {
		opts.TLS, err = u.TLS.Load()
		if err != nil {
			return opts, fmt.Errorf("upstream.tls.%w", err)
		}
	}
	opts.Policies, err = policy.Compile(cfg.Policies)
	return opts, err
}

// onlyAtFirst keeps a condition met once it has been: taking every pod out of service does not mend an upstream.
func onlyAtFirst(condition func() error) func() error {
	var met atomic.Bool
	return func() error {
		if met.Load() {
			return nil
		}
		err := condition()
		met.CompareAndSwap(false, err == nil)
		return err
	}
}
