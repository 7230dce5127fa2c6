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
	crowdedHits = 16
	// Until then it hears of fewer.
	roomyHits = 256
)

// Cache is safe for concurrent use.
type Cache struct {
	replies *ristretto.Cache[uint64, *entry]
	front   front
	seed    maphash.Seed
	largest int
	crowded atomic.Bool // most of its room is taken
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
	c := &Cache{front: newFront(entries), seed: maphash.MakeSeed(), largest: int(min(maxBytes/16, 1<<30))}
	c.replies, err = ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters: 4 * entries, MaxCost: maxBytes, BufferItems: 64, IgnoreInternalCost: true, OnExit: c.front.forget,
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

// A Ticket carries a request through Lookup to Store.
type Ticket struct {
	// Hot is set by Lookup. A request that is not hot has no business here, and has cost only a hash.
	Hot bool

	hash    uint64
	request []byte
	scope   Scope
	found   *entry
}

// Ticket starts a request's way through the cache. It refers to request, which must stay unchanged.
func (c *Cache) Ticket(scope Scope, request []byte) Ticket {
	return Ticket{hash: c.Hash(scope, request), request: request, scope: scope}
}

// Lookup finds the replies to several requests, whose cache misses then overlap.
func (c *Cache) Lookup(tickets []Ticket) {
	for ; len(tickets) > 0; tickets = tickets[min(len(tickets), MaxPrefetch):] {
		some := tickets[:min(len(tickets), MaxPrefetch)]
		if len(some) > 1 {
			var hashes [MaxPrefetch]uint64
			for i := range some {
				hashes[i] = some[i].hash
			}
			c.Prefetch(hashes[:len(some)], nil)
		}
		report := c.isReportDue(crowdedHits)
		for i := range some {
			t := &some[i]
			if t.Hot = c.front.cell(t.hash).warm(t.hash); t.Hot {
				t.found = c.find(t.hash, t.scope, t.request, report, true)
			}
		}
	}
}

func (c *Cache) isReportDue(whenCrowded uint32) bool {
	if c.crowded.Load() {
		return rand.Uint32()%whenCrowded == 0
	}
	return rand.Uint32()%roomyHits == 0
}

// find may report its hit to ristretto. Unless thorough it looks only among those that were found lately.
func (c *Cache) find(hash uint64, scope Scope, request []byte, report, thorough bool) *entry {
	cell := c.front.cell(hash)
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
		cell.show(e)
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
		found[i] = c.front.cell(hash).entry.Load()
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
func (t *Ticket) Found() ([]byte, cache.Stamp) { return t.found.reply() }

func (e *entry) reply() ([]byte, cache.Stamp) {
	if e == nil {
		return nil, cache.Stamp{}
	}
	return e.content[e.requestLen:], e.stamp
}

// Store offers the reply that the store gave instead.
func (c *Cache) Store(t *Ticket, reply []byte, stamp cache.Stamp) {
	cell := c.front.cell(t.hash)
	if stamp == (cache.Stamp{}) || len(t.request)+len(reply) > c.largest {
		cell.chill(t.hash)
		return
	}
	if t.found != nil && !cell.cool(t.hash) {
		// Left in place, the stale reply would chill the request again each time it became hot.
		c.front.forget(t.found)
		c.replies.Del(t.hash)
		return
	}
	c.keep(t.hash, t.scope, t.request, reply, stamp)
}

func (c *Cache) keep(hash uint64, scope Scope, request, reply []byte, stamp cache.Stamp) *entry {
	e := &entry{content: slices.Concat(request, reply), stamp: stamp, requestLen: int32(len(request)), scope: scope, hash: hash}
	cell := c.front.cell(hash)
	if old := cell.entry.Load(); old != nil && old.hash == hash && cap(e.content) > cap(old.content) {
		c.replies.Del(hash) // ristretto makes room for a new entry, but not for one that grows
	}
	if len(e.content) <= c.largest && c.replies.Set(hash, e, int64(cap(e.content)+entryOverhead)) {
		cell.show(e)
	}
	if crowded := c.replies.RemainingCost() < c.replies.MaxCost()/4; crowded != c.crowded.Load() {
		c.crowded.Store(crowded)
	}
	return e
}
