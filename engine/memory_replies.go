package engine

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// answersFirst lists the writes that change nothing until their reply is whole, or else undo it.
var answersFirst = []*command.Spec{
	command.LPop, command.RPop, command.LMPop, command.BLPop, command.BRPop, command.BLMPop,
	command.LMove, command.BLMove, command.RPopLPush, command.BRPopLPush,
	command.ZPopMin, command.ZPopMax, command.ZMPop, command.BZPopMin, command.BZPopMax, command.BZMPop,
	command.GetDel, command.GetEx, command.GetSet, command.Set, command.SPop, command.Sort,
}

// WillGrow implements resp.Guard. It aborts a command halfway if its reply does not fit.
func (c *session) WillGrow(bytes int) {
	if c.engine.memory.budget.Admit(int64(bytes)) || c.call == nil || c.call.IsAnswered() || !c.engine.Serves(c.call.Spec) {
		return
	}
	if spec := c.call.Spec; spec.Is(command.ReadOnly) && spec.Group != command.GroupScripting || slices.Contains(answersFirst, spec) {
		c.engine.memory.abortingReply = true
		panic(errTooMuch)
	}
}

// invoke runs a handler, which WillGrow may end.
func (c *session) invoke(run handler, args [][]byte) (err error) {
	defer func() {
		if c.engine.memory.abortingReply {
			err = c.abortReply(recover())
		}
	}()
	return run(c, args)
}

// abortReply takes what WillGrow panicked with, and returns it as the call's error.
func (c *session) abortReply(cause any) error {
	c.engine.memory.abortingReply = false
	c.out.Buf = slices.Clone(c.out.Buf[:c.call.Result.Start]) // or keys would be evicted for the buffer
	err, _ := cause.(error)
	return err
}

// putBackIfAborted returns to a set the members in the reply, from a position on.
func (c *session) putBackIfAborted(s *setValue, start int) {
	if !c.engine.memory.abortingReply {
		return
	}
	for reply := c.out.Buf[start:]; len(reply) > 0; {
		member, size, _ := resp.NextToken(reply)
		s.add(member.Text)
		reply = reply[size:]
	}
}

// reserveReply makes room for the reply of a write that cannot be aborted once it has begun, and
// for so many more bytes on the heap.
func (c *session) reserveReply(reply, more int) error {
	if reply+more <= batchOutput || c.out.Guard == nil {
		return nil
	}
	if !c.engine.memory.budget.Admit(int64(c.out.Len() + reply + more)) {
		return errTooMuch
	}
	c.out.Buf = slices.Grow(c.out.Buf, reply)
	return nil
}

// A little more than what these take in a reply beside their content, and on the heap.
const bytesPerText, bytesPerStreamID, bytesPerPending = 16, 64, 96

func replyBytesOf(e stream.Entry) int { return e.Bytes() + bytesPerStreamID + e.Len()*bytesPerText }

// reserveFields is for HGETDEL and HGETEX.
func (c *session) reserveFields(h *hash, fields [][]byte) error {
	if h.table == nil && len(fields)*len(h.packed()) <= batchOutput {
		return nil
	}
	reply := 0
	for _, field := range fields {
		value, _ := h.get(field)
		reply += len(value) + bytesPerText
	}
	return c.reserveReply(reply, 0)
}

func (claim *streamClaim) replyBytesOf(e stream.Entry) int {
	if claim.justID {
		return bytesPerStreamID
	}
	return replyBytesOf(e)
}

// reserveClaim is for XCLAIM.
func (c *session) reserveClaim(claim *streamClaim, ids []stream.ID) error {
	var reply, forced int
	for _, id := range ids {
		p, pending := claim.group.Pending(id)
		if pending && c.idleSince(p.Time) >= claim.minIdle || !pending && claim.force {
			e, _ := claim.stream.Get(id)
			if reply += claim.replyBytesOf(e); !pending {
				forced++
			}
		}
	}
	return c.reserveReply(reply, forced*bytesPerPending)
}

// reserveAutoClaim is for XAUTOCLAIM, whose reply also lists the entries that are gone.
func (c *session) reserveAutoClaim(claim *streamClaim, from stream.ID, count int64) error {
	reply, attempts := 0, attemptsPerClaim*count
	for p := range claim.group.PendingFrom(from, nil) {
		if attempts--; attempts < 0 || count == 0 {
			break
		}
		if e, exists := claim.stream.Get(p.ID); !exists || c.idleSince(p.Time) >= claim.minIdle {
			reply, count = reply+claim.replyBytesOf(e), count-1
		}
	}
	return c.reserveReply(reply, 0)
}

// reserveDelivery is for XREADGROUP.
func (c *session) reserveDelivery(r *streamReading, sources []streamSource) error {
	if c.out.Guard == nil {
		return nil
	}
	var reply, pending int
	for _, from := range sources {
		bytes, entries := r.measureDelivery(from)
		if reply += bytes; from.after == stream.MaxID && !r.noAck {
			pending += entries * bytesPerPending
		}
	}
	return c.reserveReply(reply, pending)
}

// measureDelivery returns a little more than what one stream adds to the reply.
func (r *streamReading) measureDelivery(from streamSource) (bytes, entries int) {
	add := func(e stream.Entry) (more bool) {
		bytes, entries = bytes+replyBytesOf(e), entries+1
		return int64(entries) != r.count
	}
	if from.after == stream.MaxID {
		if first, ok := from.group.LastID.Next(); ok {
			from.stream.Range(first, stream.MaxID)(add)
		}
	} else if consumer := from.group.Consumer(r.consumer); consumer != nil {
		first, _ := from.after.Next()
		for p := range from.group.PendingFrom(first, consumer) {
			if e, _ := from.stream.Get(p.ID); !add(e) {
				break
			}
		}
	}
	return bytes, entries
}
