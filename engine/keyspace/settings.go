package keyspace

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

type limitVariable struct{ *memory.Budget }

func (v limitVariable) Load() int64   { return v.Limit() }
func (v limitVariable) Store(n int64) { v.SetLimit(n) }

func (ks *Keyspace) memorySettings() []setting.Setting {
	review := func() {
		ks.Memory.refusedAt = 0
		ks.Memory.Budget.Full.Store(false)
		ks.Memory.MakeRoom(0)
	}
	return []setting.Setting{
		setting.Size("maxmemory", limitVariable{ks.Memory.Budget}, 0, math.MaxInt64).Then(review),
		setting.Int("maxmemory-samples", setting.At(&ks.Eviction.samples), 1, 64),
		setting.Int("lfu-log-factor", setting.At(&ks.AccessClock.logFactor), 0, math.MaxInt32),
		setting.Int("lfu-decay-time", setting.At(&ks.AccessClock.decayMinutes), 0, math.MaxInt32),
		setting.Setting{
			Name: "maxmemory-policy",
			Get:  func() string { return ks.Eviction.policy },
			Parse: func(name string) (apply func(), err error) {
				name = strings.ToLower(name)
				if !slices.Contains(memory.Policies, name) {
					return nil, errors.New("argument(s) must be one of the following: " + strings.Join(memory.Policies, ", "))
				}
				return func() { ks.Eviction.setPolicy(name) }, nil
			},
		}.Then(review),
	}
}

// Limits say how large a collection may be and stay packed, with the meanings that Redis gives them.
// They can change between any two commands, and apply to a collection when it next grows.
type Limits struct {
	HashEntries, HashValue            int
	List                              quicklist.Limits
	SetIntegers, SetEntries, SetValue int
	ZSetEntries, ZSetValue            int
	// A stream's limits are off at 0.
	StreamNodeEntries, StreamNodeBytes int
	HLLSparseBytes                     int
}

var defaultLimits = Limits{
	HashEntries: 512, HashValue: 64, List: quicklist.Limits{Size: -2}, SetIntegers: 512, SetEntries: 128, SetValue: 64,
	ZSetEntries: 128, ZSetValue: 64, StreamNodeEntries: 100, StreamNodeBytes: 4096, HLLSparseBytes: 3000,
}

// Settings returns the part of CONFIG that bears on the room that the data takes or has.
func (ks *Keyspace) Settings() []setting.Setting {
	return append(ks.limitSettings(), ks.memorySettings()...)
}

func (ks *Keyspace) limitSettings() []setting.Setting {
	count := func(name string, n *int) setting.Setting { return setting.Int(name, setting.At(n), 0, math.MaxInt) }
	size := func(name string, n *int) setting.Setting { return setting.Size(name, setting.At(n), 0, math.MaxInt) }
	l := &ks.Limits
	return []setting.Setting{
		count("hash-max-listpack-entries", &l.HashEntries).Also("hash-max-ziplist-entries"),
		size("hash-max-listpack-value", &l.HashValue).Also("hash-max-ziplist-value"),
		setting.Int("list-max-listpack-size", setting.At(&l.List.Size), math.MinInt32, math.MaxInt32).Also("list-max-ziplist-size"),
		setting.Int("list-compress-depth", setting.At(&l.List.PlainEnds), 0, math.MaxInt32),
		count("set-max-intset-entries", &l.SetIntegers),
		count("set-max-listpack-entries", &l.SetEntries),
		count("set-max-listpack-value", &l.SetValue),
		count("zset-max-listpack-entries", &l.ZSetEntries).Also("zset-max-ziplist-entries"),
		size("zset-max-listpack-value", &l.ZSetValue).Also("zset-max-ziplist-value"),
		count("stream-node-max-entries", &l.StreamNodeEntries),
		size("stream-node-max-bytes", &l.StreamNodeBytes),
		size("hll-sparse-max-bytes", &l.HLLSparseBytes),
	}
}
