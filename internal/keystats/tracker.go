// Package keystats finds the keys that are used most and those that are largest, whatever the store.
//
// It looks at about a thousand requests a second, however many there are, and keeps a fixed number
// of keys. It runs nothing in the background: the store is asked for sizes only when a person asks.
package keystats

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const (
	// MaxListed is the most keys that Hot and Big return.
	MaxListed = 100

	samplesPerSecond = 1000
	longestKey       = 1 << 10 // longer ones are not tracked
	// hotCapacity keeps every key that has a thousandth of the uses.
	hotCapacity     = 1024
	suspectCapacity = 128

	// Uses are counted in periods, of which the oldest is forgotten.
	period  = 10 * time.Second
	periods = 6
	// What is left of a key's rank after a period. Size outlasts heat.
	hotDecay, sizeDecay = 0.5, 0.98

	// A key that was sampled fewer times than this may be there by chance.
	fewestSamples = 4
)

// Tracker is safe for concurrent use.
type Tracker struct {
	now func() time.Time
	// interval is the mean number of requests from one sample to the next.
	interval atomic.Int64

	mu     sync.Mutex
	began  time.Time
	period int64 // the current one, counted from began
	pace   pace
	keys   []command.Key
	// bulky ranks keys by their largest request or reply, and growing by all that was added to them.
	hot, bulky, growing ranking

	survey survey
}

// pace is the sampling since the interval was last set.
type pace struct {
	since         time.Time
	samples, uses int64
}

// New returns a Tracker for the keys of a store.
func New(store store.Store) *Tracker {
	t := &Tracker{now: time.Now, survey: survey{store: store, turn: make(chan struct{}, 1)}}
	t.Reset()
	return t
}

// Reset forgets every use.
func (t *Tracker) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began, t.period, t.pace = t.now(), 0, pace{since: t.now()}
	t.hot, t.bulky, t.growing = newRanking(hotCapacity), newRanking(suspectCapacity), newRanking(suspectCapacity)
	t.interval.Store(1)
}

// count takes a sampled request, which stands for weight like it.
func (t *Tracker) count(db int, spec *command.Spec, args [][]byte, size int, weight int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	t.advanceLocked(now)
	keys := t.keysLocked(spec, args)
	for _, key := range keys {
		name := args[key.Index]
		if len(name) > longestKey {
			continue
		}
		uses := &t.hot.add(db, name, float64(weight)).recent[t.period%periods]
		uses.samples++
		if spec.Is(command.Write) && key.Access&command.RO == 0 {
			uses.writes += weight
		} else {
			uses.reads += weight
		}
		if key.Access&command.RW != 0 && key.Access&(command.Inserts|command.Updates) != 0 {
			t.growing.add(db, name, float64(weight)*float64(size)/float64(len(keys)))
		}
	}
	t.adaptLocked(now, int64(max(1, len(keys))), weight)
}

// suspect takes a large request or reply.
func (t *Tracker) suspect(db int, spec *command.Spec, args [][]byte, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keys := t.keysLocked(spec, args)
	for _, key := range keys {
		if name, share := args[key.Index], size/len(keys); share > smallestBulky && len(name) <= longestKey {
			t.bulky.raise(db, name, float64(share))
		}
	}
}

func (t *Tracker) keysLocked(spec *command.Spec, args [][]byte) []command.Key {
	const mostKeys = 1024 // of one request, to bound the time under the lock
	keys := spec.AppendKeys(t.keys[:0], args)
	if cap(keys) <= mostKeys {
		t.keys = keys
	}
	return keys[:min(len(keys), mostKeys)]
}

// adaptLocked sets the interval from the recent traffic, every second, or sooner in a surge.
func (t *Tracker) adaptLocked(now time.Time, keys, weight int64) {
	p := &t.pace
	p.samples, p.uses = p.samples+keys, p.uses+keys*weight
	elapsed := now.Sub(p.since)
	if elapsed < time.Second && p.samples < samplesPerSecond {
		return
	}
	// A short burst counts as spread over this long, so that it does not blind the sampling after it.
	elapsed = max(elapsed, time.Second/8)
	t.interval.Store(max(1, int64(float64(p.uses)/elapsed.Seconds()/samplesPerSecond)))
	*p = pace{since: now}
}

func (t *Tracker) advanceLocked(now time.Time) {
	current := int64(now.Sub(t.began) / period)
	passed := current - t.period
	if passed <= 0 {
		return
	}
	for _, e := range t.hot.entries {
		for i := range min(passed, periods) {
			e.recent[(current-i)%periods] = uses{}
		}
	}
	t.hot.scale(math.Pow(hotDecay, float64(passed)))
	t.bulky.scale(math.Pow(sizeDecay, float64(passed)))
	t.growing.scale(math.Pow(sizeDecay, float64(passed)))
	t.period = current
}

// HotKey is a key with its uses in about the last minute, which under load are estimates.
type HotKey struct {
	Key
	Reads, Writes int64
	PerSecond     float64
}

// Hot returns up to count keys, the most used first.
func (t *Tracker) Hot(count int) (keys []HotKey) {
	t.mu.Lock()
	now := t.now()
	t.advanceLocked(now)
	window := max(time.Second, now.Sub(t.began)-time.Duration(max(0, t.period-periods+1))*period)
	for _, e := range t.hot.entries {
		var sum uses
		for _, u := range e.recent {
			sum = uses{sum.reads + u.reads, sum.writes + u.writes, sum.samples + u.samples}
		}
		if total := sum.reads + sum.writes; sum.samples >= fewestSamples || total > 0 && total == sum.samples {
			keys = append(keys, HotKey{e.key(), sum.reads, sum.writes, float64(total) / window.Seconds()})
		}
	}
	t.mu.Unlock()
	slices.SortFunc(keys, func(a, b HotKey) int { return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), a.compare(b.Key)) })
	return keys[:min(len(keys), count)]
}
