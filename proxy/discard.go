package proxy

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// When memory is short, a connection that holds mostly input is asked to discard that, and is not closed.
// An unfinished request is lost: its bytes are thrown away as they arrive, and the answer is OOM.
//
// bufferUsage.discardRequest is one of these, or else how many bytes the connection has been asked to free.
const (
	noDiscard = 0
	// cannotDiscard says that the input is whole requests, which wait for something.
	cannotDiscard = -1
)

// discardState is the value of bufferUsage.discardRequest while no discard is requested.
func (c *Conn) discardState() int64 {
	if c.connBuffers != nil && !c.parser.IsWithinRequest() && (c.isPinned() || len(c.in.unparsed()) > smallInput) {
		return cannotDiscard
	}
	return noDiscard
}

func (c *Conn) publishDiscardState() {
	if old, state := c.usage.discardRequest.Load(), c.discardState(); old <= noDiscard && old != state {
		c.usage.discardRequest.CompareAndSwap(old, state)
	}
}

// requestDiscard reports whether the connection will free most of its memory without being closed.
// With an upstream, inputBackpressure applies instead. Any goroutine may call it.
func (c *Conn) requestDiscard() bool {
	usage := &c.usage
	for {
		requested, total := usage.discardRequest.Load(), usage.total.Load()
		input := total - usage.output.Load() - usage.replies.Load() - usage.queued.Load()
		if requested == cannotDiscard || input <= total/2 || c.server.backpressure != nil {
			return requested > 0
		}
		more := max(0, input-requested)
		if c.server.expectDiscard(more); usage.discardRequest.CompareAndSwap(requested, requested+more) {
			c.Wake()
			return true
		}
		c.server.expectDiscard(-more)
	}
}

func (s *Server) expectDiscard(bytes int64) {
	s.closingBytes.Add(bytes)
	s.discardingBytes.Add(bytes)
}

func (c *Conn) isDiscardRequested() bool { return c.usage.discardRequest.Load() > 0 }

// discardOversizeRequest frees the input if requestDiscard has asked for that. No parsed request is lost.
func (c *Conn) discardOversizeRequest() {
	if !c.isDiscardRequested() {
		return
	}
	state := c.discardState()
	if c.connBuffers != nil && state != cannotDiscard {
		if c.parser.IsWithinRequest() {
			c.in.parsed += c.parser.Abandon()
			skipped, _ := c.parser.Skip(c.in.unparsed()) // skipDiscarded gets the same error
			c.in.parsed, c.discarding = c.in.parsed+skipped, true
		}
		c.in.moveTo(len(c.in.unparsed()) + smallestRead)
		c.in.full, state = false, c.discardState()
	}
	c.chargeBuffers()
	if c.endDiscardRequest(state); state == cannotDiscard {
		c.server.limitBuffers()
	}
}

func (c *Conn) endDiscardRequest(state int64) {
	c.server.expectDiscard(-max(0, c.usage.discardRequest.Swap(state)))
}

// skipDiscarded skips the rest of a discarded request, and reports whether it has ended and has its reply.
func (c *Conn) skipDiscarded() (ended bool) {
	skipped, err := c.parser.Skip(c.in.unparsed())
	if c.in.parsed += skipped; errors.Is(err, resp.ErrIncomplete) {
		c.in.full = false // a larger buffer would need memory again
		return false
	}
	if err != nil {
		c.quitting = true
	} else {
		err = memory.ErrFull
	}
	c.enqueue(nil).Reply, c.tx.dirtyExec, c.discarding = encodeError(err), c.tx.open, false
	return true
}
