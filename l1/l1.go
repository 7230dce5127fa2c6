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

	"github.com/tiercel-cache/tiercel/internal/l2"
)

const (
	// typicalEntry sizes the tables that count use.
	typicalEntry = 1024
	// entryOverhead covers an entry's struct and its share of ristretto's maps.
	entryOverhead = 200
	// Ristretto hears of one hit in this many, which is enough to rank replies by use.
	reportedHits = 16
)

// Cache is safe for concurrent use.
type Cache struct {
	replies *ristretto.Cache[uint64, *entry]
	front   front
	seed    maphash.Seed
	largest int
	crowded atomic.Bool // before an upstream: most of its room is taken
}

type entry struct {
	content    []byte // the request, then the reply
	stamp      l2.Stamp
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

// A Ticket carries a request from Lookup to Store.
type Ticket struct {
	hash    uint64
	request []byte
	scope   Scope
	found   *entry
}

// Lookup starts a request's way through the cache. A request that is not hot has no business
// here, and has cost only a hash. The ticket refers to request, which must stay unchanged.
func (c *Cache) Lookup(scope Scope, request []byte) (t Ticket, hot bool) {
	const odd = 0x9e3779b97f4a7c15
	hash := maphash.Bytes(c.seed, request) + uint64(scope.DB)*odd
	if scope.RESP3 {
		hash = ^hash
	}
	cell := c.front.cell(hash)
	if !cell.warm(hash) {
		return Ticket{}, false
	}
	e := cell.entry.Load()
	if e == nil || e.hash != hash {
		if e, _ = c.replies.Get(hash); e != nil {
			cell.show(e)
		}
	} else if rand.Uint32()%reportedHits == 0 {
		c.replies.Get(hash)
	}
	if e != nil && (e.scope != scope || !bytes.Equal(e.content[:e.requestLen], request)) {
		e = nil
	}
	return Ticket{hash: hash, request: request, scope: scope, found: e}, true
}

// Found returns the cached reply, or nil. It is right only while its stamp is current, which the
// caller checks when the request's turn has come.
func (t *Ticket) Found() ([]byte, l2.Stamp) {
	if t.found == nil {
		return nil, l2.Stamp{}
	}
	return t.found.content[t.found.requestLen:], t.found.stamp
}

// Store offers the reply that the store gave instead.
func (c *Cache) Store(t *Ticket, reply []byte, stamp l2.Stamp) {
	cell := c.front.cell(t.hash)
	if stamp == (l2.Stamp{}) || len(t.request)+len(reply) > c.largest {
		cell.chill(t.hash)
		return
	}
	if t.found != nil && !cell.cool(t.hash) {
		// Left in place, the stale reply would chill the request again each time it became hot.
		c.front.forget(t.found)
		c.replies.Del(t.hash)
		return
	}
	e := &entry{content: slices.Concat(t.request, reply), stamp: stamp, requestLen: int32(len(t.request)), scope: t.scope, hash: t.hash}
	if t.found != nil && cap(e.content) > cap(t.found.content) {
		c.replies.Del(t.hash) // ristretto makes room for a new entry, but not for one that grows
	}
	if c.replies.Set(t.hash, e, int64(cap(e.content)+entryOverhead)) {
		cell.show(e)
	}
}
