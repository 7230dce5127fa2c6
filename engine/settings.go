package engine

import (
	"math"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// limits say how large a collection may be and stay packed, with the meanings that Redis gives them.
// They can change between any two commands, and apply to a collection when it next grows.
type limits struct {
	hashEntries, hashValue            int
	list                              quicklist.Limits
	setIntegers, setEntries, setValue int
	zsetEntries, zsetValue            int
	// A stream's limits are off at 0.
	streamNodeEntries, streamNodeBytes int
	hllSparseBytes                     int
}

var defaultLimits = limits{
	hashEntries: 512, hashValue: 64, list: quicklist.Limits{Size: -2}, setIntegers: 512, setEntries: 128, setValue: 64,
	zsetEntries: 128, zsetValue: 64, streamNodeEntries: 100, streamNodeBytes: 4096, hllSparseBytes: 3000,
}

// maxPackedBytes bounds a packed collection whatever the limits say, since each change may move all of it.
const maxPackedBytes = 64 << 20

// allSettings returns the engine's part of CONFIG. The settings are read and applied under the lock.
func (e *Engine) allSettings() []setting.Setting {
	return slices.Concat(e.limitSettings(), e.fixedSettings(), e.diskSettings(), e.memorySettings(),
		e.notificationSettings(), e.scriptSettings(), e.trackingSettings())
}

// Preset applies a setting ahead of Persist if it bears on the room that the data takes or has.
// It passes over any other, and over a bad value, which are left to CONFIG SET.
func (e *Engine) Preset(name, value string) {
	e.lock()
	defer e.unlock()
	for _, s := range append(e.limitSettings(), e.memorySettings()...) {
		if name != s.Name && name != s.Alias {
			continue
		}
		if apply, err := s.Parse(value); err == nil {
			apply()
		}
	}
}

func (e *Engine) limitSettings() []setting.Setting {
	count := func(name string, n *int) setting.Setting { return setting.Int(name, setting.At(n), 0, math.MaxInt) }
	size := func(name string, n *int) setting.Setting { return setting.Size(name, setting.At(n), 0, math.MaxInt) }
	l := &e.limits
	return []setting.Setting{
		count("hash-max-listpack-entries", &l.hashEntries).Also("hash-max-ziplist-entries"),
		size("hash-max-listpack-value", &l.hashValue).Also("hash-max-ziplist-value"),
		setting.Int("list-max-listpack-size", setting.At(&l.list.Size), math.MinInt32, math.MaxInt32).Also("list-max-ziplist-size"),
		setting.Int("list-compress-depth", setting.At(&l.list.PlainEnds), 0, math.MaxInt32),
		count("set-max-intset-entries", &l.setIntegers),
		count("set-max-listpack-entries", &l.setEntries),
		count("set-max-listpack-value", &l.setValue),
		count("zset-max-listpack-entries", &l.zsetEntries).Also("zset-max-ziplist-entries"),
		size("zset-max-listpack-value", &l.zsetValue).Also("zset-max-ziplist-value"),
		count("stream-node-max-entries", &l.streamNodeEntries),
		size("stream-node-max-bytes", &l.streamNodeBytes),
		size("hll-sparse-max-bytes", &l.hllSparseBytes),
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
		c.engine.lock()
		defer c.engine.unlock()
	}
	work()
}

// ResetStats zeroes the counters that CONFIG RESETSTAT covers.
func (c *session) ResetStats() {
	c.Exclusively(func() { c.engine.stats = store.Stats{Changes: c.engine.stats.Changes} })
}
