// Package l1 caches encoded replies, keyed by database, protocol and the whole request.
// Ristretto decides which replies stay within the memory limit.
//
// It is never told of a change. Ristretto queues its writes, so a Set can land after the Del meant
// to undo it; instead each reply carries its key's version, and a lookup compares that.
//
// Lookup and fill are the same before either store. Each caller keeps only its rule of ordering,
// which stops a hit from passing its client's earlier write.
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
	// entryOverhead covers an entry's struct and its share of ristretto's maps.
	entryOverhead = 200
	// hitSample is how many hits make one that ristretto hears of, until replies compete for room.
	hitSample = 256
	// mostQueued bounds the replies in ristretto's queue of writes, which its limit does not count.
	mostQueued = 512 << 10
)

// Cache is safe for concurrent use.
type Cache struct {
	replies    *ristretto.Cache[uint64, *entry]
	filter     hotFilter
	seed       maphash.Seed
	largest    int
	queued     atomic.Int64 // offered since ristretto's queue was last seen empty
	nearlyFull atomic.Bool  // most of its room is taken
	// hitSampleWhenFull then takes hitSample's place, so that ristretto can rank the replies by use.
	hitSampleWhenFull uint32
}

type entry struct {
	content    []byte // the request, then the reply
	version    cache.Version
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

// New returns a cache of about maxBytes, for the engine's large and hot replies.
func New(maxBytes int64) (*Cache, error) { return newCache(maxBytes, 1024, 16) }

// NewRemote returns one for an upstream. A miss costs a round trip there, so small replies are kept too, and every hit counts.
func NewRemote(maxBytes int64) (*Cache, error) { return newCache(maxBytes, 256, 1) }

// newCache sizes the tables that count use by a typical entry.
func newCache(maxBytes, entryBytes int64, hitSampleWhenFull uint32) (_ *Cache, err error) {
	entries := max(maxBytes/entryBytes, 256)
	c := &Cache{filter: newHotFilter(entries), seed: maphash.MakeSeed(), largest: int(min(maxBytes/16, 1<<30)), hitSampleWhenFull: hitSampleWhenFull}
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

// Capacity is roughly how many replies fit.
func (c *Cache) Capacity() int { return len(c.filter) }

// A Lookup carries a request from Find or Resolve to Fill.
type Lookup struct {
	Hash    uint64
	Scope   Scope
	Request []byte // must stay unchanged
	// Hot is set by Resolve. A request that is not hot bypasses the cache, and has cost only a hash.
	Hot bool

	current bool // found was, when it was looked up
	found   *entry
}

// NewLookup returns a Lookup that refers to request.
func (c *Cache) NewLookup(scope Scope, request []byte) Lookup {
	const odd = 0x9e3779b97f4a7c15
	packed := uint64(scope.Policy)<<32 | uint64(scope.Command)<<16 | uint64(scope.DB)<<1
	if scope.RESP3 {
		packed++
	}
	return Lookup{Hash: maphash.Bytes(c.seed, request) + packed*odd, Scope: scope, Request: request}
}

// Warm counts a request, and reports whether it has come often enough of late to be hot.
func (c *Cache) Warm(l *Lookup) bool { return c.filter.cell(l.Hash).warm(l.Hash) }

// Resolve counts several requests and finds those that are hot, whose cache misses then overlap.
// It leaves expiry to the caller, who checks each version again when the request's turn has come.
func (c *Cache) Resolve(lookups []Lookup, versions *cache.VersionTable) {
	for ; len(lookups) > 0; lookups = lookups[min(len(lookups), MaxPrefetch):] {
		some := lookups[:min(len(lookups), MaxPrefetch)]
		if len(some) > 1 {
			c.Prefetch(some, versions)
		}
		for i := range some {
			l := &some[i]
			l.Hot = c.Warm(l)
			if l.Hot {
				c.Find(l, versions, 0, true)
			}
		}
	}
}

// Find returns the cached reply if it is current at the given time, or nil.
// Unless thorough it looks only among those that were found lately, which costs much less.
func (c *Cache) Find(l *Lookup, versions *cache.VersionTable, now int64, thorough bool) []byte {
	cell := c.filter.cell(l.Hash)
	e := cell.entry.Load()
	switch {
	case e != nil && e.hash == l.Hash:
		if c.isReportDue() {
			c.replies.Get(l.Hash)
		}
	case !thorough:
		return nil
	default:
		e, _ = c.replies.Get(l.Hash)
		if e == nil {
			return nil
		}
		cell.publish(e)
	}
	if e.scope != l.Scope || !bytes.Equal(e.content[:e.requestLen], l.Request) {
		return nil
	}
	l.found, l.current = e, versions.Current(e.version, now)
	reply, _ := l.Found()
	return reply
}

func (c *Cache) isReportDue() bool {
	if c.nearlyFull.Load() {
		return rand.Uint32()%c.hitSampleWhenFull == 0
	}
	return rand.Uint32()%hitSample == 0
}

// Found returns the reply that was current when it was looked up, or nil, and its version.
func (l *Lookup) Found() ([]byte, cache.Version) {
	if !l.current {
		return nil, cache.Version{}
	}
	return l.found.content[l.found.requestLen:], l.found.version
}

// MaxPrefetch is the most that Prefetch takes.
const MaxPrefetch = 32

// Prefetch brings entries and their versions' stripes into the processor's cache, in short loops of
// independent loads. The result only keeps the loads from being left out.
//
//go:noinline
func (c *Cache) Prefetch(lookups []Lookup, versions *cache.VersionTable) (touched byte) {
	var room [MaxPrefetch]*entry
	found := room[:len(lookups)]
	for i := range lookups {
		found[i] = c.filter.cell(lookups[i].Hash).entry.Load()
	}
	for _, e := range found {
		if e != nil {
			touched += byte(len(e.content)) + byte(e.hash)
		}
	}
	for _, e := range found {
		if e != nil {
			touched += e.content[0] + e.content[len(e.content)/2] + e.content[len(e.content)-1] + versions.Touch(&e.version)
		}
	}
	return touched
}

// Fill offers the reply that the store gave, and returns a copy of it that never changes.
// It returns nil if a request that Resolve found hot has proved not worth keeping.
func (c *Cache) Fill(l *Lookup, reply []byte, version cache.Version) []byte {
	cell, fits := c.filter.cell(l.Hash), len(l.Request)+len(reply) <= c.largest
	switch {
	case !l.Hot:
	case version == (cache.Version{}) || !fits:
		cell.resetHeat(l.Hash)
		return nil
	case l.found != nil && !cell.cool(l.Hash):
		// Left in place, the stale reply would reset the request's heat each time it became hot.
		c.filter.forget(l.found)
		c.replies.Del(l.Hash)
		return nil
	}
	e := &entry{content: slices.Concat(l.Request, reply), version: version, requestLen: int32(len(l.Request)), scope: l.Scope, hash: l.Hash}
	if old := cell.entry.Load(); old != nil && old.hash == l.Hash && cap(e.content) > cap(old.content) {
		c.replies.Del(l.Hash) // ristretto makes room for a new entry, but not for one that grows
	}
	if cost := int64(cap(e.content) + entryOverhead); fits && c.replies.Set(l.Hash, e, cost) {
		cell.publish(e)
		if c.queued.Add(cost) > mostQueued {
			c.replies.Wait()
			c.queued.Store(0)
		}
	}
	if nearlyFull := c.replies.RemainingCost() < c.replies.MaxCost()/4; nearlyFull != c.nearlyFull.Load() {
		c.nearlyFull.Store(nearlyFull)
	}
	return e.content[e.requestLen:]
}
