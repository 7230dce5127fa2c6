package engine

import "bytes"

// A postponement is what a client did while a script overran, to take effect at the script's end.
// None of it may wait: clients that cannot leave would use up maxclients, and nobody could kill the script.
type postponement struct {
	arrives, leaves, unwatches bool
	watches                    [][]byte
}

func (o *overrun) postponedFor(c *session) *postponement {
	if o.postponed[c] == nil {
		o.postponed[c] = new(postponement)
	}
	return o.postponed[c]
}

func (p *postponement) unwatch() { p.unwatches, p.watches = true, nil }

func (p *postponement) watch(keys [][]byte) {
	for _, key := range keys {
		p.watches = append(p.watches, bytes.Clone(key))
	}
}

func (p *postponement) apply(c *session) {
	if p.leaves {
		c.forget()
		return
	}
	if p.arrives {
		c.engine.sessions[c.client.ID] = c
	}
	if p.unwatches {
		c.unwatchAll()
	}
	c.addWatches(p.watches)
}

func (c *session) arrive() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if o := e.scripting.overrun; o != nil {
		o.postponedFor(c).arrives = true
	} else {
		e.sessions[c.client.ID] = c
	}
}

// Close forgets the client.
func (c *session) Close() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch o := e.scripting.overrun; {
	case o == nil:
		c.forget()
	case o.postponedFor(c).arrives:
		delete(o.postponed, c)
	default:
		o.postponedFor(c).leaves = true
	}
}
