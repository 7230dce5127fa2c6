package memory

// Cache is L1.
type Cache interface {
	Bytes() int64
	Resize(bytes int64)
}

// A cacheShare is the memory that is set aside for a cache.
type cacheShare struct {
	Cache
	sizeFor func(limit int64) int64
	// onDemand leaves the data what the cache has no use for yet.
	onDemand bool
	// full is the size for the limit, claim what the data must leave, and size what the cache may fill now.
	full, claim, size int64
}

// leastCacheShare is the part of its full size that a cache has however much data there is.
const leastCacheShare = 8

// AddCache sets memory aside for a cache, whose size follows the limit. One that grows on demand
// starts small, and doubles while it is over half full and the data can give way.
func (b *Budget) AddCache(c Cache, sizeFor func(limit int64) int64, onDemand bool) {
	b.change(func() { b.cache = cacheShare{Cache: c, sizeFor: sizeFor, onDemand: onDemand, full: sizeFor(b.limit)} })
}

// TendCache lets a cache that grows on demand catch up with its use.
func (b *Budget) TendCache() { b.change(func() {}) }

func (c *cacheShare) bytes() int64 {
	if c.Cache == nil {
		return 0
	}
	return c.Bytes()
}

// held is the most that the cache takes before it is next resized. One that has shrunk lets go only as it is filled.
func (c *cacheShare) held() int64 { return max(c.size, c.bytes()) }

// resize takes the memory that is free, and what would be without data and clients. Both include the cache's own.
func (c *cacheShare) resize(free, most int64) {
	if c.Cache == nil {
		return
	}
	least := c.full / leastCacheShare
	c.claim = min(c.full, max(least, most))
	size := c.claim
	if c.onDemand {
		c.claim = min(c.claim, max(least, 2*c.Bytes()))
		size = min(c.claim, max(least, free))
	}
	if size != c.size {
		c.size = size
		c.Resize(size)
	}
}
