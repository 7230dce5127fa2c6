package l1

import (
	"bytes"
	"hash/maphash"
	"math/rand/v2"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

// Before an upstream a miss costs a round trip, so every reply is worth keeping, however small or new.
const typicalRemoteEntry = 256

// Ristretto hears of every hit while replies compete for room, and until then of one in this many.
const roomyHits = 256

// NewRemote returns a cache of about maxBytes for Find and Keep.
func NewRemote(maxBytes int64) (*Cache, error) { return newCache(maxBytes, typicalRemoteEntry) }

// Capacity is roughly how many replies fit.
func (c *Cache) Capacity() int { return len(c.front) }

// Hash names a request to the methods below.
func (c *Cache) Hash(scope Scope, request []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	packed := uint64(scope.Policy)<<32 | uint64(scope.Command)<<16 | uint64(scope.DB)<<1
	if scope.RESP3 {
		packed++
	}
	return maphash.Bytes(c.seed, request) + packed*odd
}

// Find returns a reply, which is right only while its stamp is current, or nil.
// Unless thorough it looks only among those that were found lately, which costs much less.
func (c *Cache) Find(hash uint64, scope Scope, request []byte, thorough bool) ([]byte, l2.Stamp) {
	cell := c.front.cell(hash)
	e := cell.entry.Load()
	switch {
	case e != nil && e.hash == hash:
		if c.crowded.Load() || rand.Uint32()%roomyHits == 0 {
			c.replies.Get(hash)
		}
	case !thorough:
		return nil, l2.Stamp{}
	default:
		if e, _ = c.replies.Get(hash); e == nil {
			return nil, l2.Stamp{}
		}
		cell.show(e)
	}
	if e.scope != scope || !bytes.Equal(e.content[:e.requestLen], request) {
		return nil, l2.Stamp{}
	}
	return e.content[e.requestLen:], e.stamp
}

// MaxPrefetch is the most that Prefetch takes.
const MaxPrefetch = 32

// Prefetch brings what Find and the check of its stamp will read into the processor's cache. Each pass is a
// short loop of independent loads, whose misses overlap. The result only keeps them from being left out.
func (c *Cache) Prefetch(hashes []uint64, ledger *l2.Ledger) (touched byte) {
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
			touched += e.content[0] + e.content[len(e.content)-1] + ledger.Touch(&e.stamp)
		}
	}
	return touched
}

// Warm counts a miss, and reports whether the request has come often enough of late to be hot.
func (c *Cache) Warm(hash uint64) bool { return c.front.cell(hash).warm(hash) }

// Keep offers a reply, and returns a copy of it that never changes.
func (c *Cache) Keep(hash uint64, scope Scope, request, reply []byte, stamp l2.Stamp) []byte {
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
	return e.content[len(request):]
}
