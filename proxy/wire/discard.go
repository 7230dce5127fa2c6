package wire

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// When memory is short, a connection that holds mostly input is asked to discard that, and is not closed.
// An unfinished request is lost: its bytes are thrown away as they arrive, and the answer is OOM. So is an open transaction.
//
// bufferUsage.discardRequest is one of these, or else how many bytes the connection has been asked to free.
const (
	noDiscard = 0
	// cannotDiscard says that the input is whole requests, which wait for something.
	cannotDiscard = -1
)

func (u *bufferUsage) publishDiscardState(state int64) {
	if old := u.discardRequest.Load(); old <= noDiscard && old != state {
		u.discardRequest.CompareAndSwap(old, state)
	}
}

// requestDiscard reports whether the connection will free most of its memory without being closed.
// Any goroutine may call it.
func (u *bufferUsage) requestDiscard() bool {
	for g := u.conn.group; ; {
		requested, total := u.discardRequest.Load(), u.total.Load()
		input := u.input(total)
		if requested == cannotDiscard || input <= total/2 {
			return requested > 0
		}
		more := max(0, input-requested)
		g.expectDiscard(more)
		if u.discardRequest.CompareAndSwap(requested, requested+more) {
			u.conn.Wake()
			return true
		}
		g.expectDiscard(-more)
	}
}

// input is the part of a total that is requests, those of an open transaction included.
func (u *bufferUsage) input(total int64) int64 {
	return total - u.output.Load() - u.handedOver.Load() - u.replies.Load() - u.reserved.Load()
}

func (u *bufferUsage) isDiscardRequested() bool { return u.discardRequest.Load() > 0 }

func (u *bufferUsage) endDiscardRequest(state int64) {
	u.conn.group.expectDiscard(-max(0, u.discardRequest.Swap(state)))
}

// discardState is the value of bufferUsage.discardRequest while no discard is requested.
func (c *Conn) discardState() int64 {
	if c.buffers == nil || c.Parser.IsWithinRequest() {
		return noDiscard
	}
	if pending := c.session.Pending(); pending.Queued || len(c.Unparsed()) > max(smallInput, pending.MultiBytes) {
		return cannotDiscard
	}
	return noDiscard
}

// discardOversizeRequest frees the input if requestDiscard has asked for that. No request that is ready to run is lost.
func (c *Conn) discardOversizeRequest() {
	if !c.usage.isDiscardRequested() {
		return
	}
	state := c.discardState()
	if c.buffers != nil && state != cannotDiscard {
		c.discardInput()
		state = c.discardState()
	}
	c.chargeBuffers()
	c.usage.endDiscardRequest(state)
	if state == cannotDiscard {
		c.group.limitBuffers()
	}
}

func (c *Conn) discardInput() {
	c.session.AbortTransaction()
	if c.Parser.IsWithinRequest() {
		c.Consume(c.Parser.Abandon())
		skipped, _ := c.Parser.Skip(c.Unparsed()) // SkipDiscarded gets the same error
		c.Consume(skipped)
		c.discarding = true
	}
	c.buffers.in.moveTo(len(c.Unparsed()) + smallestRead)
	c.buffers.in.full = false
}

// IsDiscarding reports whether the input opens with the rest of a discarded request.
func (c *Conn) IsDiscarding() bool { return c.discarding }

// SkipDiscarded consumes what has come of that request. Its errors are those of resp.Parser.Parse.
func (c *Conn) SkipDiscarded() error {
	skipped, err := c.Parser.Skip(c.Unparsed())
	c.Consume(skipped)
	c.discarding = errors.Is(err, resp.ErrIncomplete)
	if c.discarding {
		c.buffers.in.full = false // a larger buffer would need memory again
	}
	return err
}
