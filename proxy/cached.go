package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
)

// consulting is a pipeline's business with L1.
type consulting struct {
	// asked holds the requests that have yet to be looked up, and askers their places in the queue.
	asked  []l1.Ticket
	askers []int
	// tickets[i] belongs to queue[i] if that has WantStamp.
	tickets []l1.Ticket
}

// offerToL1 takes the last call in the queue, for consultL1.
func (c *Conn) offerToL1(call *store.Call, request []byte) {
	if c.server.l1 == nil || c.client.Tracking.Load() {
		return
	}
	for i := range call.Dependencies {
		if call.Dependencies[i].BypassCache {
			return
		}
	}
	scope := l1.Scope{DB: uint8(c.client.DB.Load()), RESP3: c.out.RESP3}
	c.asked, c.askers = append(c.asked, c.server.l1.Ticket(scope, request)), append(c.askers, len(c.queue)-1)
}

// consultL1 looks up together all the calls that were offered.
func (c *Conn) consultL1() {
	if short := len(c.queue) - len(c.tickets); short > 0 {
		c.tickets = append(c.tickets, make([]l1.Ticket, short)...)
	}
	c.server.l1.Lookup(c.asked)
	for i, place := range c.askers {
		if ticket, call := &c.asked[i], &c.queue[place]; ticket.Hot {
			c.tickets[place], call.WantStamp = *ticket, true
			// A first look at the version costs little here, where the cache misses overlap.
			if cached, stamp := ticket.Found(); c.server.versions.Current(stamp, 0) {
				call.Cached, call.Stamp = cached, stamp
			}
		} else {
			c.tally.l1Misses++
		}
	}
	c.asked, c.askers = c.asked[:0], c.askers[:0]
}

// answerFromL1 spares a call the store altogether. Behind a call that does go there, a hit goes
// along and is judged in its turn: that keeps the batch whole, and L1 never answers past a write.
func (c *Conn) answerFromL1(call *store.Call, now int64) bool {
	if !c.server.versions.Current(call.Stamp, now) {
		call.Cached = nil
		return false
	}
	switch c.replies {
	case repliesOn:
		c.out.Constant(call.Cached)
	case skipNextReply:
		c.replies = repliesOn
	}
	c.tally.l1Hits++
	c.record(call, call.Cached)
	c.head++
	return true
}

// settleWithL1 follows the store's answer to the next call, which was looked up in L1.
func (c *Conn) settleWithL1(call *store.Call, reply []byte) {
	if call.Reply != nil {
		c.tally.l1Hits++
	} else {
		c.tally.l1Misses++
		c.server.l1.Store(&c.tickets[c.head], reply, call.Stamp)
	}
}
