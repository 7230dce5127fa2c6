package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// growOutput reserves and allocates the room for a call's reply, if that is large and will be copied. It reports whether the reply fits.
func (s *session) growOutput(ops []pipeline.Op, out *resp.Writer) bool {
	const frame = 64
	size := 0
	for i := range ops {
		if !ops[i].OnlyFills {
			size += len(ops[i].Reply)
		}
	}
	if size <= client.Unreserved || out.Len()+size <= cap(out.Buf) || ops[0].Merge == nil && out.WouldBorrow(size) || s.client.ReserveOutput == nil {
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
	out.Buf = append(make([]byte, 0, size), out.Buf...)
	return true
}
