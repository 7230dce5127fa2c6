package engine

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/stream"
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

// WillGrow implements resp.Guard. It gives a command up halfway if its reply does not fit.
func (c *session) WillGrow(bytes int) {
	if c.engine.memory.budget.Admit(int64(bytes)) || c.call == nil || c.call.Reply != nil || !c.engine.Serves(c.call.Spec) {
		return
	}
	if spec := c.call.Spec; spec.Is(command.ReadOnly) && spec.Group != command.GroupScripting || slices.Contains(answersFirst, spec) {
		c.engine.memory.abandoning = true
		panic(errTooMuch)
	}
}

// invoke runs a handler, which WillGrow may end.
func (c *session) invoke(run handler, args [][]byte) (err error) {
	defer func() {
		if m := &c.engine.memory; m.abandoning {
			m.abandoning = false
			err, _ = recover().(error)
			c.out.Buf = slices.Clone(c.out.Buf[:c.call.Start]) // or keys would be evicted for the buffer
		}
	}()
	return run(c, args)
}

// putBackIfAbandoned returns to a set the members in the reply, from a position on.
func (c *session) putBackIfAbandoned(s *setValue, start int) {
	if !c.engine.memory.abandoning {
		return
	}
	for reply := c.out.Buf[start:]; len(reply) > 0; {
		member, size, _ := resp.NextToken(reply)
		s.add(member.Text)
		reply = reply[size:]
	}
}

// reserveDelivery makes room for the reply of XREADGROUP, which cannot be given up once it has begun.
func (c *session) reserveDelivery(r *streamReading, sources []streamSource) error {
	const bytesPerPending = 96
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
	if reply+pending > batchOutput {
		if !c.engine.memory.budget.Admit(int64(c.out.Len() + reply + pending)) {
			return errTooMuch
		}
		c.out.Buf = slices.Grow(c.out.Buf, reply)
	}
	return nil
}

// measureDelivery returns a little more than what one stream adds to the reply.
func (r *streamReading) measureDelivery(from streamSource) (bytes, entries int) {
	const bytesPerEntry, bytesPerText = 64, 12 // the ID and the framing
	add := func(e stream.Entry) (more bool) {
		bytes, entries = bytes+e.Bytes()+bytesPerEntry+e.Len()*bytesPerText, entries+1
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
