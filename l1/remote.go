package l1

import "github.com/tiercel-cache/tiercel/internal/cache"

// Before an upstream a miss costs a round trip, so every reply is worth keeping, however small or new.
const typicalRemoteEntry = 256

// NewRemote returns a cache of about maxBytes for Find and Keep.
func NewRemote(maxBytes int64) (*Cache, error) { return newCache(maxBytes, typicalRemoteEntry) }

// Capacity is roughly how many replies fit.
func (c *Cache) Capacity() int { return len(c.filter) }

// Find returns a reply, which is right only while its stamp is current, or nil.
// Unless thorough it looks only among those that were found lately, which costs much less.
// A miss is dear here, so while room is short every hit counts.
func (c *Cache) Find(hash uint64, scope Scope, request []byte, thorough bool) ([]byte, cache.Stamp) {
	return c.find(hash, scope, request, c.isReportDue(1), thorough).reply()
}

// Warm counts a miss, and reports whether the request has come often enough of late to be hot.
func (c *Cache) Warm(hash uint64) bool { return c.filter.cell(hash).warm(hash) }

// Keep offers a reply, and returns a copy of it that never changes.
func (c *Cache) Keep(hash uint64, scope Scope, request, reply []byte, stamp cache.Stamp) []byte {
	return c.keep(hash, scope, request, reply, stamp).content[len(request):]
}
