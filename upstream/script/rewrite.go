package script

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// A Rewrite sends one command in place of a client's, and gives the client the reply that its own would have had.
// Both steps run on the client's goroutine, and may wait for the connection.
type Rewrite interface {
	Request(cn *client.Conn) [][]byte
	Review(cn *client.Conn, reply client.Reply) client.Reply
}

// Alone is a Rewrite outside a transaction.
type Alone struct{ Rewrite }

// Encode implements pipeline.Compound.
func (r Alone) Encode(cn *client.Conn, w *resp.Writer) int {
	client.AppendCommand(w, r.Request(cn))
	return 1
}

// Decode implements pipeline.Compound.
func (r Alone) Decode(cn *client.Conn, replies []client.Reply) client.Reply {
	return r.Review(cn, replies[0])
}

// WantsRetry implements pipeline.Retrier. The Rewrite may be nil.
func (r Alone) WantsRetry() bool {
	retrier, ok := r.Rewrite.(pipeline.Retrier)
	return ok && retrier.WantsRetry()
}

// A hook is a Rewrite without state.
type hook struct {
	args [][]byte
	// compose, if set, makes the request in place of args.
	compose func(cn *client.Conn) [][]byte
	// then, if set, acts on a reply that is no error.
	then func(cn *client.Conn, reply client.Reply) client.Reply
	// refusal, if set, is the reply. The request only holds its place in a transaction.
	refusal error
	// unseen marks EVALSHA of a script that the upstream has, and whose source is not known here.
	unseen bool
}

func (h *hook) Request(cn *client.Conn) [][]byte {
	if h.compose != nil {
		return h.compose(cn)
	}
	return h.args
}

func (h *hook) Review(cn *client.Conn, reply client.Reply) client.Reply {
	if h.refusal != nil {
		return resp.EncodeError(h.refusal)
	} else if h.then == nil || reply.IsError() {
		return reply
	}
	return h.then(cn, reply)
}

var sortScript = []byte(scriptguard.Bare.Lua + "return redis.pcall(unpack(ARGV))")

// newGuardedSort runs a SORT whose patterns may lead to a policy's keys as a script, whose guard checks each key that they make.
func newGuardedSort(call *store.Call, context scriptContext) Rewrite {
	for _, key := range call.Spec.AppendKeys(nil, call.Args) {
		context.keys = append(context.keys, call.Args[key.Index])
	}
	return &hook{compose: func(cn *client.Conn) [][]byte {
		return context.appendArgs(slices.Concat([][]byte{[]byte("EVAL"), sortScript, {'0' + byte(len(context.keys))}}, context.keys, call.Args), cn, false)
	}}
}
