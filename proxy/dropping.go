package proxy

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// When memory is short, a connection that holds mostly input is asked to drop that, and is not closed.
// An unfinished request is lost: its bytes are thrown away as they arrive, and the answer is OOM.
//
// holdings.asked is one of these, or else how many bytes the connection has been asked to free.
const (
	unasked = 0
	// cannotDrop says that the input is whole requests, which wait for something.
	cannotDrop = -1
)

// dropState is what holdings.asked should be while nobody asks.
func (c *Conn) dropState() int64 {
	if c.workspace != nil && !c.parser.IsWithinRequest() && (c.isPinned() || len(c.in.unparsed()) > smallInput) {
		return cannotDrop
	}
	return unasked
}

func (c *Conn) publishDropState() {
	if old, state := c.buffers.asked.Load(), c.dropState(); old <= unasked && old != state {
		c.buffers.asked.CompareAndSwap(old, state)
	}
}

// askToDrop reports whether the connection will free most of its memory without being closed.
// Before an upstream, clients with large requests wait their turn instead. Any goroutine may call it.
func (c *Conn) askToDrop() bool {
	b := &c.buffers
	for {
		asked, total := b.asked.Load(), b.total.Load()
		input := total - b.output.Load() - b.replies.Load() - b.queued.Load()
		if asked == cannotDrop || input <= total/2 || c.server.crowd != nil {
			return asked > 0
		}
		more := max(0, input-asked)
		if c.server.expectDrop(more); b.asked.CompareAndSwap(asked, asked+more) {
			c.Wake()
			return true
		}
		c.server.expectDrop(-more)
	}
}

func (s *Server) expectDrop(bytes int64) {
	s.departing.Add(bytes)
	s.dropping.Add(bytes)
}

func (c *Conn) isAskedToDrop() bool { return c.buffers.asked.Load() > 0 }

// dropIfAsked loses no request that has been parsed.
func (c *Conn) dropIfAsked() {
	if !c.isAskedToDrop() {
		return
	}
	state := c.dropState()
	if c.workspace != nil && state != cannotDrop {
		if c.parser.IsWithinRequest() {
			c.in.parsed += c.parser.Abandon()
			skipped, _ := c.parser.Skip(c.in.unparsed()) // skipDropped hears the same
			c.in.parsed, c.dropping = c.in.parsed+skipped, true
		}
		c.in.moveTo(len(c.in.unparsed()) + smallestRead)
		c.in.cramped, state = false, c.dropState()
	}
	c.chargeBuffers()
	if c.endAsking(state); state == cannotDrop {
		c.server.limitBuffers()
	}
}

func (c *Conn) endAsking(state int64) { c.server.expectDrop(-max(0, c.buffers.asked.Swap(state))) }

// skipDropped passes over the rest of a dropped request, and reports whether it has ended and has its reply.
func (c *Conn) skipDropped() (ended bool) {
	skipped, err := c.parser.Skip(c.in.unparsed())
	if c.in.parsed += skipped; errors.Is(err, resp.ErrIncomplete) {
		c.in.cramped = false // a larger buffer would need memory again
		return false
	}
	if err != nil {
		c.quitting = true
	} else {
		err = memory.ErrFull
	}
	c.enqueue(nil).Reply, c.tx.doomed, c.dropping = encodeError(err), c.tx.open, false
	return true
}
