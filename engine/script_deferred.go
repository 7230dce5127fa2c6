package engine

import "bytes"

// deferredSessionOps holds what a client did while a script was busy, to take effect at the script's end.
// None of it may wait: clients that cannot leave would use up maxclients, and nobody could kill the script.
type deferredSessionOps struct {
	arrives, leaves, unwatches bool
	watches                    [][]byte
}

func (o *busyScript) deferredFor(c *session) *deferredSessionOps {
	if o.deferred[c] == nil {
		o.deferred[c] = new(deferredSessionOps)
	}
	return o.deferred[c]
}

func (p *deferredSessionOps) unwatch() { p.unwatches, p.watches = true, nil }

func (p *deferredSessionOps) watch(keys [][]byte) {
	for _, key := range keys {
		p.watches = append(p.watches, bytes.Clone(key))
	}
}

func (p *deferredSessionOps) apply(c *session) {
	if p.leaves {
		c.forget()
		return
	}
	if p.arrives {
		c.engine.sessions[c.tx.Client.ID] = c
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
	if o := e.scripting.busyScript; o != nil {
		o.deferredFor(c).arrives = true
	} else {
		e.sessions[c.tx.Client.ID] = c
	}
}

// Close forgets the client.
func (c *session) Close() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch o := e.scripting.busyScript; {
	case o == nil:
		c.forget()
	case o.deferredFor(c).arrives:
		delete(o.deferred, c)
	default:
		o.deferredFor(c).leaves = true
	}
}
