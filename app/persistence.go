package app

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/proxy"
)

// persist loads the data directory into a new engine and keeps it there, unless persistence is off.
func (a *App) persist(ctx context.Context, cfg config.Engine, store *engine.Engine, ports listeners, options proxy.Options) error {
	if cfg.Persistence == "none" {
		return nil
	}
	var loaded atomic.Int64
	a.addReadinessCheck(func() error {
		if bytes := loaded.Load(); bytes >= 0 {
			return fmt.Errorf("loading the data: %d MB read", bytes>>20)
		}
		return nil
	})
	stopLoadingServer := startLoadingServer(ports, options, loaded.Load)
	err := store.Persist(ctx, persist.Options{Dir: cfg.Dir, SyncAlways: cfg.Persistence == "always", Logger: a.log, Progress: loaded.Store})
	stopLoadingServer()
	if errors.Is(err, wal.ErrUnwritable) {
		return fmt.Errorf("%w (choose another with --dir, or keep nothing on disk with --persistence none)", err)
	} else if err != nil {
		return err
	}
	loaded.Store(-1)
	a.onStop(store.Disk().Close)
	return nil
}
