// Package l1 caches encoded replies in ristretto, keyed by database, protocol and the whole request.
//
// It is never told of a change. Ristretto queues its writes, so a Set can land after the Del meant
// to undo it; instead each reply carries its key's version, and a hit compares that.
package l1

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

const (
	// The engine encodes a smaller reply faster than ristretto finds it.
	smallestReply = 128
	// typicalEntry sizes the tables that count use.
	typicalEntry = 1024
	// entryOverhead covers an entry's struct and its share of ristretto's maps.
	entryOverhead = 200
)

// Cache is safe for concurrent use.
type Cache struct {
	replies  *ristretto.Cache[uint64, *entry]
	versions *l2.Versions
	heat     heat
	seed     maphash.Seed
	largest  int
}

type entry struct {
	request, reply []byte
	scope          Scope
	stamp          l2.Stamp
	cost           int
}

// Scope is what a reply depends on besides its request and its key's value.
type Scope struct {
	DB    uint8
	RESP3 bool
}

// New returns a cache of about maxBytes, whose replies are judged by versions.
func New(maxBytes int64, versions *l2.Versions) (*Cache, error) {
	entries := max(maxBytes/typicalEntry, 256)
	replies, err := ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters: 8 * entries, MaxCost: maxBytes, BufferItems: 64, IgnoreInternalCost: true,
	})
	if err != nil {
		return nil, fmt.Errorf("l1: %w", err)
	}
	return &Cache{
		replies: replies, versions: versions, heat: newHeat(2 * entries), seed: maphash.MakeSeed(), largest: int(maxBytes / 16),
	}, nil
}

// Close stops the cache. Nothing may use it meanwhile or afterwards.
func (c *Cache) Close() { c.replies.Close() }

// Bytes is the memory that the cached replies take.
func (c *Cache) Bytes() int64 { return c.replies.MaxCost() - c.replies.RemainingCost() }

// A Ticket carries a request from Lookup to Reply and Store.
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
	if !c.heat.warm(hash) {
		return Ticket{}, false
	}
	t = Ticket{hash: hash, request: request, scope: scope}
	if e, ok := c.replies.Get(hash); ok && e.scope == scope && bytes.Equal(e.request, request) {
		t.found = e
	}
	return t, true
}

// Found reports whether Lookup found a reply, which may have gone stale.
func (t *Ticket) Found() bool { return t.found != nil }

// Reply returns the found reply if it is still right at the given Unix millisecond, or else nil.
// Call it only when the request's turn has come, after all that its connection sent before it.
func (c *Cache) Reply(t *Ticket, now int64) []byte {
	if t.found == nil || !c.versions.Current(t.found.stamp, now) {
		return nil
	}
	return t.found.reply
}

// Store offers the reply that the store gave instead.
func (c *Cache) Store(t *Ticket, reply []byte, stamp l2.Stamp) {
	size := len(t.request) + len(reply)
	if stamp == (l2.Stamp{}) || len(reply) < smallestReply || size > c.largest {
		c.heat.chill(t.hash)
		return
	}
	if t.found != nil && !c.heat.cool(t.hash) {
		return
	}
	both := slices.Concat(t.request, reply)
	e := &entry{both[:len(t.request)], both[len(t.request):], t.scope, stamp, cap(both) + entryOverhead}
	if t.found != nil && e.cost > t.found.cost {
		c.replies.Del(t.hash) // ristretto makes room for a new entry, but not for one that grows
	}
	c.replies.Set(t.hash, e, int64(e.cost))
}
