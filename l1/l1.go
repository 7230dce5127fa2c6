// Package l1 caches encoded replies, keyed by database, protocol and the whole request.
// Ristretto decides which replies stay within the memory limit.
//
// It is never told of a change. Ristretto queues its writes, so a Set can land after the Del meant
// to undo it; instead each reply carries its key's version, and whoever uses it compares that.
package l1

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

const (
	// typicalEntry sizes the tables that count use.
	typicalEntry = 1024
	// entryOverhead covers an entry's struct and its share of ristretto's maps.
	entryOverhead = 200
	// Ristretto hears of one hit in this many while replies compete for room, which is enough to rank them by use.
	hitSampleWhenFull = 16
	// Until then it hears of fewer.
	hitSample = 256
)

// Cache is safe for concurrent use.
type Cache struct {
	replies    *ristretto.Cache[uint64, *entry]
	filter     hotFilter
	seed       maphash.Seed
	largest    int
	nearlyFull atomic.Bool // most of its room is taken
}

type entry struct {
	content    []byte // the request, then the reply
	stamp      cache.Stamp
	requestLen int32
	scope      Scope
	hash       uint64
	evicted    atomic.Bool
}

// Scope is what a reply depends on besides its request and its key's value.
type Scope struct {
	DB    uint8
	RESP3 bool
	// Before an upstream, a request leaves out its command, and a reply depends on its key's policy.
	Command uint16
	Policy  uint32
}

// New returns a cache of about maxBytes.
func New(maxBytes int64) (*Cache, error) { return newCache(maxBytes, typicalEntry) }

func newCache(maxBytes, entryBytes int64) (_ *Cache, err error) {
	entries := max(maxBytes/entryBytes, 256)
	c := &Cache{filter: newHotFilter(entries), seed: maphash.MakeSeed(), largest: int(min(maxBytes/16, 1<<30))}
	c.replies, err = ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters: 4 * entries, MaxCost: maxBytes, BufferItems: 64, IgnoreInternalCost: true, OnExit: c.filter.forget,
	})
	if err != nil {
		return nil, fmt.Errorf("l1: %w", err)
	}
	return c, nil
}

// Close stops the cache. Nothing may use it meanwhile or afterwards.
func (c *Cache) Close() { c.replies.Close() }

// Bytes is the memory that the cached replies take.
func (c *Cache) Bytes() int64 { return c.replies.MaxCost() - c.replies.RemainingCost() }

// Limit is the most that the cached replies may take.
func (c *Cache) Limit() int64 { return c.replies.MaxCost() }

// Resize changes the limit. A smaller one takes effect as replies are stored.
func (c *Cache) Resize(maxBytes int64) { c.replies.UpdateMaxCost(maxBytes) }

// Hash names a request.
func (c *Cache) Hash(scope Scope, request []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	packed := uint64(scope.Policy)<<32 | uint64(scope.Command)<<16 | uint64(scope.DB)<<1
	if scope.RESP3 {
		packed++
	}
	return maphash.Bytes(c.seed, request) + packed*odd
}

// A Lookup carries a request through Resolve to Store.
type Lookup struct {
	// Hot is set by Resolve. A request that is not hot bypasses the cache, and has cost only a hash.
	Hot bool

	hash    uint64
	request []byte
	scope   Scope
	found   *entry
}

// NewLookup returns a Lookup that refers to request, which must stay unchanged.
func (c *Cache) NewLookup(scope Scope, request []byte) Lookup {
	return Lookup{hash: c.Hash(scope, request), request: request, scope: scope}
}

// Resolve finds the replies to several requests, whose cache misses then overlap.
func (c *Cache) Resolve(lookups []Lookup) {
	for ; len(lookups) > 0; lookups = lookups[min(len(lookups), MaxPrefetch):] {
		some := lookups[:min(len(lookups), MaxPrefetch)]
		if len(some) > 1 {
			var hashes [MaxPrefetch]uint64
			for i := range some {
				hashes[i] = some[i].hash
			}
			c.Prefetch(hashes[:len(some)], nil)
		}
		report := c.isReportDue(hitSampleWhenFull)
		for i := range some {
			l := &some[i]
			if l.Hot = c.filter.cell(l.hash).warm(l.hash); l.Hot {
				l.found = c.find(l.hash, l.scope, l.request, report, true)
			}
		}
	}
}

func (c *Cache) isReportDue(whenFull uint32) bool {
	if c.nearlyFull.Load() {
		return rand.Uint32()%whenFull == 0
	}
	return rand.Uint32()%hitSample == 0
}

// find may report its hit to ristretto. Unless thorough it looks only among those that were found lately.
func (c *Cache) find(hash uint64, scope Scope, request []byte, report, thorough bool) *entry {
	cell := c.filter.cell(hash)
	e := cell.entry.Load()
	switch {
	case e != nil && e.hash == hash:
		if report {
			c.replies.Get(hash)
		}
	case !thorough:
		return nil
	default:
		if e, _ = c.replies.Get(hash); e == nil {
			return nil
		}
		cell.publish(e)
	}
	if e.scope != scope || !bytes.Equal(e.content[:e.requestLen], request) {
		return nil
	}
	return e
}

// MaxPrefetch is the most that Prefetch takes.
const MaxPrefetch = 32

// Prefetch brings entries into the processor's cache, in short loops of independent loads, and with a
// ledger also what the checks of their stamps will read. The result only keeps the loads from being left out.
//
//go:noinline
func (c *Cache) Prefetch(hashes []uint64, ledger *cache.Ledger) (touched byte) {
	var room [MaxPrefetch]*entry
	found := room[:len(hashes)]
	for i, hash := range hashes {
		found[i] = c.filter.cell(hash).entry.Load()
	}
	for _, e := range found {
		if e != nil {
			touched += byte(len(e.content)) + byte(e.hash)
		}
	}
	for _, e := range found {
		if e != nil {
			if touched += e.content[0] + e.content[len(e.content)/2] + e.content[len(e.content)-1]; ledger != nil {
				touched += ledger.Touch(&e.stamp)
			}
		}
	}
	return touched
}

// Found returns the cached reply, or nil. It is right only while its stamp is current, which the
// caller checks when the request's turn has come.
func (l *Lookup) Found() ([]byte, cache.Stamp) { return l.found.reply() }

func (e *entry) reply() ([]byte, cache.Stamp) {
	if e == nil {
		return nil, cache.Stamp{}
	}
	return e.content[e.requestLen:], e.stamp
}

// Store offers the reply that the store gave instead.
func (c *Cache) Store(l *Lookup, reply []byte, stamp cache.Stamp) {
	cell := c.filter.cell(l.hash)
	if stamp == (cache.Stamp{}) || len(l.request)+len(reply) > c.largest {
		cell.resetHeat(l.hash)
		return
	}
	if l.found != nil && !cell.cool(l.hash) {
		// Left in place, the stale reply would reset the request's heat each time it became hot.
		c.filter.forget(l.found)
		c.replies.Del(l.hash)
		return
	}
	c.keep(l.hash, l.scope, l.request, reply, stamp)
}

func (c *Cache) keep(hash uint64, scope Scope, request, reply []byte, stamp cache.Stamp) *entry {
	e := &entry{content: slices.Concat(request, reply), stamp: stamp, requestLen: int32(len(request)), scope: scope, hash: hash}
	cell := c.filter.cell(hash)
	if old := cell.entry.Load(); old != nil && old.hash == hash && cap(e.content) > cap(old.content) {
		c.replies.Del(hash) // ristretto makes room for a new entry, but not for one that grows
	}
	if len(e.content) <= c.largest && c.replies.Set(hash, e, int64(cap(e.content)+entryOverhead)) {
		cell.publish(e)
	}
	if nearlyFull := c.replies.RemainingCost() < c.replies.MaxCost()/4; nearlyFull != c.nearlyFull.Load() {
		c.nearlyFull.Store(nearlyFull)
	}
	return e
}
