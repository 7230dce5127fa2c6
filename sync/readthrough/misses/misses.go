// Package misses prevents a stampede on a missing cache-aside key.
package misses

import (
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// maxPendingMisses bounds the missing keys for which readers wait. Past it, a miss is just a miss.
const maxPendingMisses = 1 << 16

// Coalescer lets one client rebuild a missing cache-aside key while others wait for its write.
type Coalescer struct {
	mu     sync.Mutex
	byName map[string]*pendingMiss
}

type pendingMiss struct {
	client int64
	load   cache.Load
	timer  *time.Timer
}

// Join returns what a client's read of a missing key waits for, or nil if that client is to rebuild it.
func (c *Coalescer) Join(name []byte, client int64, timeout time.Duration) *cache.Load {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch miss := c.byName[string(name)]; {
	case miss != nil && miss.client != client:
		return &miss.load
	case miss == nil && len(c.byName) < maxPendingMisses:
		if c.byName == nil {
			c.byName = map[string]*pendingMiss{}
		}
		key, miss := string(name), &pendingMiss{client: client}
		miss.timer = time.AfterFunc(timeout, func() { c.end(key, miss, nil) })
		c.byName[key] = miss
	}
	return nil
}

// Written has the readers of a key look again.
func (c *Coalescer) Written(name []byte) { c.end(string(name), nil, cache.ErrRetry) }

// end releases the readers of a key, unless only is set and is no longer its pending miss.
func (c *Coalescer) end(name string, only *pendingMiss, outcome error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if miss := c.byName[name]; miss != nil && (only == nil || miss == only) {
		delete(c.byName, name)
		miss.timer.Stop()
		miss.load.Finish(cache.Value{}, outcome)
	}
}
