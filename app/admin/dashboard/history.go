package dashboard

import (
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/observe"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

const (
	readEvery = 2 * time.Second
	// The page's figures cover the time between the readings that are kept, and its charts the moments.
	keptReadings = 1 + int(10*time.Second/readEvery)
	keptMoments  = int(5 * time.Minute / readEvery)
)

// A reading is the counters at one time.
type reading struct {
	at                                         time.Time
	commands, errors, l1Hits, l1Misses, loaded int64
	latencies                                  *observe.Latencies // of all commands
	store                                      store.Stats
	stalled                                    time.Duration // how long the engine has not answered
	readThrough                                readthrough.Stats
}

func (d *Dashboard) read() *reading {
	store, stalled := d.OwnStats()
	stats := d.Server.Stats()
	r := &reading{
		at: time.Now(), commands: stats.TotalCommands(), errors: stats.ErrorReplies.Load(),
		l1Hits: stats.L1Hits.Load(), l1Misses: stats.L1Misses.Load(), loaded: stats.Loaded.Load(), store: store, stalled: stalled,
	}
	r.latencies, _ = d.Latencies()
	if d.ReadThrough != nil {
		r.readThrough = d.ReadThrough.Stats()
	}
	return r
}

// A span is the time between two readings.
type span struct{ from, to *reading }

// rate gives 0 for a counter that was reset, or an empty span.
func (s span) rate(from, to int64) float64 {
	if to <= from || !s.to.at.After(s.from.at) {
		return 0
	}
	return float64(to-from) / s.to.at.Sub(s.from.at).Seconds()
}

// reads divides the keys read each second by who answered.
type reads struct {
	L1       float64 `json:"l1"`
	L2       float64 `json:"l2"`
	Database float64 `json:"database"`
	Nothing  float64 `json:"nothing"`
}

func (s span) reads() reads {
	a, b := s.from, s.to
	return reads{
		L1: s.rate(a.l1Hits, b.l1Hits), L2: s.rate(a.store.Hits-a.loaded, b.store.Hits-b.loaded),
		Database: s.rate(a.loaded, b.loaded), Nothing: s.rate(a.store.Misses, b.store.Misses),
	}
}

// A moment is a point of the charts. Times are seconds, and left out where they are not known.
type moment struct {
	Time  float64 `json:"time"`
	Reads reads   `json:"reads"`
	P50   float64 `json:"p50,omitzero"`
	P99   float64 `json:"p99,omitzero"`
	Lag   float64 `json:"lag,omitzero"`
}

func (s span) moment(origin time.Time) moment {
	m := moment{Time: s.to.at.Sub(origin).Seconds(), Reads: s.reads(), Lag: s.to.readThrough.Follower.Lag.Seconds()}
	recent := *s.to.latencies
	for bucket := range recent {
		recent[bucket] -= s.from.latencies[bucket]
	}
	if recent.Calls() > 0 {
		m.P50, m.P99 = recent.Percentile(50).Seconds(), recent.Percentile(99).Seconds()
	}
	return m
}

type history struct {
	mu       sync.Mutex
	began    time.Time
	readings []*reading
	moments  []moment
}

func (h *history) add(r *reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := len(h.readings); n == 0 {
		h.began = r.at
	} else {
		h.moments = appendRecent(h.moments, span{h.readings[n-1], r}.moment(h.began), keptMoments)
	}
	h.readings = appendRecent(h.readings, r, keptReadings)
}

func appendRecent[T any](items []T, item T, kept int) []T {
	return append(slices.Delete(items, 0, max(0, len(items)+1-kept)), item)
}

// since returns the span from the oldest reading to now, and the moments so far.
func (h *history) since(now *reading) (span, []moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return span{h.readings[0], now}, append([]moment{}, h.moments...)
}
