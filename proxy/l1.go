package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
)

// l1Lookups is a pipeline's L1 lookups.
type l1Lookups struct {
	// pending holds the lookups that have yet to run, and pendingAt their calls' indexes in the queue.
	pending   []l1.Lookup
	pendingAt []int
	// lookups[i] belongs to queue[i] if that has WantVersion.
	lookups []l1.Lookup
}

// addL1Lookup queues a lookup of the last call, for lookUpL1.
func (c *Conn) addL1Lookup(call *store.Call, request []byte) {
	if c.server.l1 == nil || c.Client.Tracking.Load() {
		return
	}
	for i := range call.Dependencies {
		if call.Dependencies[i].BypassCache {
			return
		}
	}
	scope := l1.Scope{DB: uint8(c.Client.DB.Load()), RESP3: c.Wire.Out.RESP3}
	c.pending, c.pendingAt = append(c.pending, c.server.l1.NewLookup(scope, request)), append(c.pendingAt, len(c.queue)-1)
}

// lookUpL1 runs the pending lookups as one batch.
func (c *Conn) lookUpL1() {
	if short := len(c.queue) - len(c.lookups); short > 0 {
		c.lookups = append(c.lookups, make([]l1.Lookup, short)...)
	}
	c.server.l1.Resolve(c.pending, c.server.backend.Versions)
	for i, at := range c.pendingAt {
		if lookup, call := &c.pending[i], &c.queue[at]; lookup.Hot {
			c.lookups[at], call.WantVersion = *lookup, true
			call.Cached, call.CachedVersion = lookup.Found()
		} else {
			c.recorder.L1Misses++
		}
	}
	c.pending, c.pendingAt = c.pending[:0], c.pendingAt[:0]
}

// answerFromL1 answers a call without the store. A hit behind a call that does go to the store goes
// along and is validated there: that keeps the batch whole, and L1 never answers past a write.
func (c *Conn) answerFromL1(call *store.Call, now int64) bool {
	if !c.server.backend.Versions.Current(call.CachedVersion, now) {
		return false
	}
	switch c.Replies {
	case RepliesOn:
		c.Wire.Out.Constant(call.Cached)
	case SkipNextReply:
		c.Replies = RepliesOn
	}
	c.recorder.L1Hits++
	c.recordOwn(call, call.Cached)
	return true
}

// fillL1 counts a hit or stores the reply, once the store has answered a call that was looked up in L1.
func (c *Conn) fillL1(at int, reply []byte) {
	call := &c.queue[at]
	if call.Result.L1Hit {
		c.recorder.L1Hits++
	} else if call.Result.L1Miss {
		c.recorder.L1Misses++
		c.server.l1.Fill(&c.lookups[at], reply, call.Result.Version)
	}
}
