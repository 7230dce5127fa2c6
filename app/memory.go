package app

import (
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/l1"
)

// limitMemory puts the whole process under its limit.
func (a *App) limitMemory(cfg *config.Config) {
	limit, source := int64(cfg.MaxMemory), "max_memory"
	if limit == 0 {
		limit, source = memory.DefaultLimit()
	}
	a.log.Info("memory is limited", "megabytes", limit>>20, "by", source)
	a.memory = memory.New(limit)
	a.onClose(a.memory.Enforce())
}

// clientMemory is the most that clients' buffers may take, when the data leaves that much.
func (a *App) clientMemory() int64 { return memory.ClientShare(a.memory.Limit()) }

// startL1 returns nil if L1 is off.
func (a *App) startL1(cfg *config.Config) (*l1.Cache, error) {
	wanted := int64(cfg.L1.MaxMemory)
	if wanted == 0 {
		return nil, nil
	}
	sizeFor := func(limit int64) int64 {
		// Beside the engine L1 only saves encoding. Before an upstream it is all the data that there is.
		usable := memory.Usable(limit)
		usual, most := min(usable/32, 64<<20), usable/4
		if cfg.Upstream.URL != "" {
			usual, most = min(usable/4, 256<<20), usable/3
		}
		if cfg.L1.MaxMemory == config.ShareOfMemory {
			return usual
		}
		return min(wanted, most)
	}
	size := sizeFor(a.memory.Limit())
	if size < wanted {
		a.log.Warn("l1.max_memory shrinks to fit max_memory", "megabytes", size>>20)
	}
	newCache := l1.New
	if cfg.Upstream.URL != "" {
		newCache = l1.NewRemote
	}
	cache, err := newCache(size)
	if err == nil {
		a.onClose(cache.Close)
		a.memory.AddCache(cache, sizeFor, cfg.Upstream.URL == "" && cfg.L1.MaxMemory == config.ShareOfMemory)
	}
	return cache, err
}
