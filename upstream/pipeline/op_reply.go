package pipeline

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// keepsReply reports whether the op may change data, so that its reply must reach the client whatever its size.
func (o *Op) keepsReply() bool {
	return o.Writes && o.Spec != nil && (o.Spec.Is(command.Write|command.MayReplicate) || o.Spec == command.Exec || IsForeign(o.Spec))
}

// NoRoom is the reply to an op whose own does not fit in memory, and cannot be sent from a file.
func (o *Op) NoRoom() client.Reply {
	const ran = "OOM the command ran, but its reply needs more memory than the sidecar's 'maxmemory' leaves free"
	switch {
	case o.Batch == nil || !o.keepsReply():
		return client.NoRoom
	case o.Batch.SpillError() != nil:
		return resp.EncodeError(resp.Errorf("%s, and cannot be kept in $TMPDIR: %v", ran, o.Batch.SpillError()))
	}
	return resp.EncodeError(resp.Error(ran))
}

// isCrowdedOut reports whether a read's reply was thrown away without a wait for memory, and is worth asking for again.
func (o *Op) isCrowdedOut() bool {
	const longest = 4 * client.Bulky
	batch := o.Batch
	return !o.Writes && batch.Shared && batch.Longest <= longest && batch.Reply(int(o.end)-1).IsNoRoom()
}

// decode makes one reply of the op's, of which only the last can be large. It sets Body if it returns an outline.
func (o *Op) decode(replies []client.Reply) client.Reply {
	last := &replies[len(replies)-1]
	tx, isTransaction := o.Compound.(Transaction)
	if last.IsNoRoom() {
		o.Body = o.Batch.Spilled(int(o.end) - 1)
	} else if isTransaction && len(*last) > client.Large {
		o.Body = o.Batch.BodyOf(*last)
	}
	if o.Body != nil && isTransaction {
		*last = o.Body.Outline(tx.Edits)
	} else if o.Body != nil {
		*last = o.Body.Stub()
	}
	// The replies about functions are edited, which takes a copy.
	copies := len(*last) > client.Large && o.Spec != nil && o.Spec.Parent == command.Function
	if slices.ContainsFunc(replies, client.Reply.IsNoRoom) || copies && !o.Batch.Reserve(len(*last)) {
		o.Body = nil
		return o.NoRoom()
	} else if o.Compound == nil {
		return *last
	}
	return o.Compound.Decode(o.Batch.Conn, replies)
}

// AppendReply is for an op that has a batch and no Body. It leaves a large reply where it is.
func (o *Op) AppendReply(out *resp.Writer) {
	switch {
	case len(o.Reply) > client.Large:
		o.Batch.BodyOf(o.Reply).AppendTo(out)
	case out.WouldBorrow(len(o.Reply)):
		o.Batch.Refs++
		out.ReplySegment(o.Reply, o.Batch)
	default:
		out.Raw(o.Reply)
	}
}
