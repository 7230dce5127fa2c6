package proxy

import "sync"

// connBuffers is what a connection needs only while it has requests in hand. Pooling
// them keeps an idle connection small, and lets busy ones work in memory that is still in the
// processor's cache from the last.
type connBuffers struct {
	in input
	pipeline
	segmentScratch
	tx     transaction
	output []byte // while it is in the pool
	spare  []byte // for the output as it is encrypted
}

var connBuffersPool = sync.Pool{New: func() any { return new(connBuffers) }}

func (c *Conn) acquireBuffers() {
	if c.connBuffers == nil {
		c.connBuffers, _ = connBuffersPool.Get().(*connBuffers)
		c.out.Buf, c.output = c.output, nil
	}
}

// releaseBuffers returns the buffers to the pool, unless they hold part of a request or a reply.
func (c *Conn) releaseBuffers() {
	const largestKept = 4 << 20
	if c.isPinned() || len(c.in.unparsed()) > 0 || c.out.Len() > 0 {
		return
	}
	if max(c.in.largest, cap(c.out.Buf), cap(c.spare)) <= largestKept {
		c.output = c.out.Buf
		connBuffersPool.Put(c.connBuffers)
	}
	c.connBuffers, c.out.Buf = nil, nil
}
