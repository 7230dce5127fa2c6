package engine

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// allSettings returns the engine's part of CONFIG. The settings are read and applied under the lock.
func (e *Engine) allSettings() []setting.Setting {
	return slices.Concat(e.ks.Settings(), e.fixedSettings(), e.disk.Settings(), pubsub.NotificationSettings(&e.ks.Hooks), e.runner.Settings(), e.tracker.Settings())
}

// Preset applies a setting ahead of Persist if it bears on the room that the data takes or has.
// It passes over any other, and over a bad value, which are left to CONFIG SET.
func (e *Engine) Preset(name, value string) {
	e.ks.Lock()
	defer e.ks.Unlock()
	for _, s := range e.ks.Settings() {
		if name != s.Name && name != s.Alias {
			continue
		}
		if apply, err := s.Parse(value); err == nil {
			apply()
		}
	}
}

func (*Engine) fixedSettings() []setting.Setting {
	all := []setting.Setting{setting.Fixed("databases", strconv.Itoa(store.Databases), "can't set immutable config")}
	for _, cause := range []string{"expire", "server-del", "user-del", "user-flush"} {
		all = append(all, setting.Fixed("lazyfree-lazy-"+cause, "yes", "large values are always freed in the background"))
	}
	return all
}

// Exclusively runs work while no command does, also from within Do.
func (c *session) Exclusively(work func()) {
	if !c.holdsLock {
		c.engine.ks.Lock()
		defer c.engine.ks.Unlock()
	}
	work()
}

// ResetStats zeroes the counters that CONFIG RESETSTAT covers.
func (c *session) ResetStats() {
	c.Exclusively(func() { c.engine.ks.Stats = store.Stats{Changes: c.engine.ks.Stats.Changes} })
}
