package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
	"github.com/tiercel-cache/tiercel/upstream"
)

const (
	// The file is polled by name, which follows a ConfigMap's swapped link, a rename and a bind mount alike.
	filePoll      = 200 * time.Millisecond
	reloadTimeout = 30 * time.Second
	reloadRetry   = 2 * time.Second
)

// A reloader applies changes in the settings file's policies and users.
type reloader struct {
	flags       *pflag.FlagSet
	server      *proxy.Server
	readThrough *readthrough.Coordinator // nil without a database
	upstream    *upstream.Store          // nil with the engine
	started     config.Config            // without its policies
	log         *slog.Logger
	mu          sync.Mutex
}

// WatchConfig reloads the policies whenever the file that the flags name changes, and on each
// signal. It takes the flags and the settings that the App was started with.
func (a *App) WatchConfig(flags *pflag.FlagSet, cfg *config.Config, log *slog.Logger, signals <-chan os.Signal) {
	a.reloader = &reloader{flags: flags, server: a.server, readThrough: a.ReadThrough, upstream: a.Upstream, started: *cfg, log: log}
	a.reloader.started.Policies = nil
	a.inBackground(func(ctx context.Context) { a.reloader.watch(ctx, cfg.Policies, signals) })
}

// Reload applies the file's policies now, or leaves the old ones running and says why. It needs WatchConfig.
func (a *App) Reload(ctx context.Context) error { return a.reloader.reload(ctx) }

func (r *reloader) watch(ctx context.Context, policies []policy.Config, signals <-chan os.Signal) {
	path := config.File(r.flags)
	applied, _ := os.Stat(path)
	r.mu.Lock()
	if cfg, err := config.Load(r.flags); err == nil && (!reflect.DeepEqual(cfg.Policies, policies) || r.usersDiffer(cfg)) {
		applied = nil // it changed during start-up
	}
	r.mu.Unlock()
	ticker := time.NewTicker(filePoll)
	defer ticker.Stop()
	var retry <-chan time.Time
	for last := applied; ; {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		case <-retry:
		case <-ticker.C:
			// A file that is still being written could be valid and lack policies, so it must first stand still.
			previous := last
			last, _ = os.Stat(path)
			if !sameVersion(last, previous) || sameVersion(last, applied) {
				continue
			}
		}
		applied, _ = os.Stat(path)
		retry = nil
		if err := r.reload(ctx); err != nil && ctx.Err() == nil {
			r.log.Error("the policies were not reloaded, and the old ones keep running", "error", err)
			if errors.Is(err, readthrough.ErrUnchecked) {
				retry = time.After(reloadRetry)
			}
		}
	}
}

// sameVersion takes nil for a file that is missing.
func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (r *reloader) reload(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if config.File(r.flags) == "" {
		return errors.New("no file was named with --config")
	}
	cfg, err := config.Load(r.flags)
	if err != nil {
		return err
	}
	if err := r.reloadUsers(cfg); err != nil {
		return err
	}
	set, err := policy.Compile(cfg.Policies)
	if err != nil {
		return err
	}
	if cfg.MySQL.URL != "" && r.readThrough == nil {
		return errors.New("mysql.url: a database can be added only by a restart")
	}
	cfg.Policies = nil
	if !reflect.DeepEqual(*cfg, r.started) {
		r.log.Warn("settings other than policies and users have changed, and need a restart")
	}
	if r.readThrough != nil {
		ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
		defer cancel()
		if err := r.readThrough.Reload(ctx, set); err != nil {
			return err
		}
	}
	if r.upstream != nil {
		r.upstream.L1.SetPolicies(set)
	}
	r.log.Info("reloaded the policies", "count", len(set.Policies()))
	return nil
}

func (r *reloader) usersDiffer(cfg *config.Config) bool {
	return cfg.Password != r.started.Password || !reflect.DeepEqual(cfg.Users, r.started.Users)
}

// reloadUsers leaves what ACL SETUSER has done alone, unless the file's users or password have changed.
func (r *reloader) reloadUsers(cfg *config.Config) error {
	if !r.usersDiffer(cfg) {
		return nil
	}
	// They must suit the listeners that are open, whatever the file now says of those.
	running := r.started
	running.Password, running.Users = cfg.Password, cfg.Users
	users, err := running.ACL()
	if err != nil {
		return err
	}
	r.server.ReplaceUsers(users)
	r.started = running
	r.log.Info("reloaded the users", "count", len(users))
	return nil
}
