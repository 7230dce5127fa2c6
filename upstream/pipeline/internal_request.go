package pipeline

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A Request is a Compound that the sidecar sends for itself. Its reply is that of its one command or, if it is atomic, EXEC's.
type Request struct {
	Command client.Words
	// Compose, if set, makes the command for the server that a connection has reached.
	Compose func(cn *client.Conn) client.Words
	// Atomic, if not nil, is the commands of a transaction.
	Atomic []client.Words
}

// Encode implements Compound.
func (req *Request) Encode(cn *client.Conn, w *resp.Writer) int {
	switch {
	case req.Compose != nil:
		<-cn.HandshakeDone
		return client.AppendInPlace(w, req.Compose(cn))
	case req.Atomic != nil:
		return client.Append(w, client.Words{"MULTI"}) + client.AppendInPlace(w, req.Atomic...) + client.Append(w, client.Words{"EXEC"})
	}
	return client.AppendInPlace(w, req.Command)
}

// Decode implements Compound.
func (*Request) Decode(_ *client.Conn, replies []client.Reply) client.Reply {
	if refusal := client.FirstError(replies); refusal != nil {
		return refusal
	}
	return replies[len(replies)-1]
}

// Internal returns a pipeline that fails fast on an unhealthy node, for a sender that can do without it.
func (r *Router) Internal() *Pipeline {
	pl := r.New()
	pl.retryTimeout = r.Topology.MaxLag / 8
	return pl
}

// AddInternal dispatches an idempotent request, which is retried if its reply is lost.
func (pl *Pipeline) AddInternal(db, slot int, req *Request) {
	pl.Send(Op{Compound: req, Mode: client.Mode{DB: int32(db)}, Slot: slot})
}

// AddCommand is AddInternal for one fixed command.
func (pl *Pipeline) AddCommand(db, slot int, words ...string) {
	pl.AddInternal(db, slot, &Request{Command: words})
}

// Ask runs one idempotent command on an empty pipeline.
func (pl *Pipeline) Ask(db, slot int, words ...string) client.Reply {
	pl.AddCommand(db, slot, words...)
	return pl.Run()[0].Reply
}

// FirstFailure returns the first error reply of ops that have run.
func FirstFailure(ops []Op) (err error) {
	for i := range ops {
		err = cmp.Or(err, ops[i].Reply.Err())
	}
	return err
}
