package upstream

import (
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/bulk"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// appendReply appends the one reply of a call's ops, and returns it or its outline.
func (s *session) appendReply(ops []pipeline.Op, out *resp.Writer) client.Reply {
	switch first, start := &ops[0], out.Len(); {
	case first.Body != nil && len(ops) == 1:
		return s.appendOutlined(ops, out)
	case first.Merge != nil && !s.growOutput(ops, out):
		out.Raw(first.NoRoom())
		return out.Buf[start:]
	case first.Merge != nil:
		first.Merge(ops, out)
		return out.Buf[start:]
	case first.Batch == nil || s.client.CopiesPushes:
		return s.appendConstant(first.Reply, out)
	default:
		first.AppendReply(out)
		return first.Reply
	}
}

// appendOutlined is appendReply for one op that has a Body.
func (s *session) appendOutlined(ops []pipeline.Op, out *resp.Writer) (outline client.Reply) {
	outline = ops[0].Reply
	if merge := ops[0].Merge; merge != nil {
		merged := resp.Writer{RESP3: out.RESP3}
		merge(ops, &merged)
		outline, out.RESP3 = merged.Buf, merged.RESP3 // a transaction may run HELLO
	}
	if s.client.CopiesPushes {
		out.Null() // it is muted
	} else {
		ops[0].Body.Expand(outline, out)
	}
	return outline
}

// appendConstant appends a reply that never changes, such as L1's, and returns it. A large one is
// reserved, since it stays until the client has read it, and so may be refused.
func (s *session) appendConstant(reply client.Reply, out *resp.Writer) client.Reply {
	switch reserve := s.client.Reserve; {
	case len(reply) <= client.Large || reserve == nil:
		out.Constant(reply)
	case s.client.CopiesPushes:
		out.Null() // it is muted
	case s.reserveCopy(len(reply)):
		loan := &reservation{reserve: reserve, bytes: len(reply)}
		loan.Retain()
		out.ReplySegment(reply, loan)
	default:
		out.Raw(client.NoRoom)
		return client.NoRoom
	}
	return reply
}

// reserveCopy lets the rows that were fetched ahead give way, since the first of them may be what is copied.
func (s *session) reserveCopy(bytes int) (fits bool) {
	if s.client.Reserve(bytes, false) {
		return true
	}
	s.rows.ReleaseFetched()
	return s.client.Reserve(bytes, true)
}

// A reservation is a resp.LastingLoan that gives its memory back with the last reference.
type reservation struct {
	reserve    func(bytes int, mayWait bool) bool
	bytes      int
	references atomic.Int32
}

func (*reservation) Hold(lent []byte) []byte { return lent }

func (*reservation) Release() {}

func (r *reservation) Retain() { r.references.Add(1) }

func (r *reservation) End() {
	if r.references.Add(-1) == 0 {
		r.reserve(-r.bytes, false)
	}
}

// growOutput reserves and allocates the room for a reply that is merged, if that is large. It reports whether the reply fits.
func (s *session) growOutput(ops []pipeline.Op, out *resp.Writer) bool {
	const frame = 64
	if slices.ContainsFunc(ops, func(o pipeline.Op) bool { return !o.OnlyFills && o.Body != nil }) {
		return false
	}
	size := 0
	for i := range ops {
		if !ops[i].OnlyFills {
			size += len(ops[i].Reply)
		}
	}
	if size <= client.Large || out.Len()+size <= cap(out.Buf) || s.client.ReserveOutput == nil {
		return true
	}
	if slices.ContainsFunc(ops, func(o pipeline.Op) bool { return !o.OnlyFills && o.Reply.IsNoRoom() }) {
		return false
	}
	size = out.Len() + size + frame
	size += min(size/4, batchOutput) // so that the replies behind it need not move it
	if !s.client.ReserveOutput(size) {
		return false
	}
	out.Buf = bulk.Append(make([]byte, 0, size), out.Buf)
	return true
}
