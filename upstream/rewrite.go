package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A rewrite sends one command in place of a client's, and gives the client the reply that its own would have had.
// Both steps run on the client's goroutine, and may wait for the connection.
type rewrite interface {
	request(cn *client.Conn) [][]byte
	review(cn *client.Conn, reply Reply) Reply
}

// rewritten is a rewrite outside a transaction.
type rewritten struct{ rewrite }

func (r rewritten) encode(cn *client.Conn, w *resp.Writer) int {
	client.AppendCommand(w, r.request(cn))
	return 1
}

func (r rewritten) decode(cn *client.Conn, replies []Reply) Reply { return r.review(cn, replies[0]) }

// A refusal answers a command with an error, and holds its place in a transaction.
type refusal struct{ err error }

func (refusal) request(*client.Conn) [][]byte { return [][]byte{[]byte("PING")} }

func (r refusal) review(*client.Conn, Reply) Reply { return errorReply(r.err) }

// A replyHook passes a command on as it is, and acts on a reply that is no error.
type replyHook struct {
	args [][]byte
	then func(cn *client.Conn, reply Reply) Reply
}

func (f *replyHook) request(*client.Conn) [][]byte { return f.args }

func (f *replyHook) review(cn *client.Conn, reply Reply) Reply {
	if reply.IsError() {
		return reply
	}
	return f.then(cn, reply)
}

// A retrier is a rewrite that may count on something that the server turns out to lack.
type retrier interface {
	// wantsRetry follows review, and reports whether nothing ran and another request would do better.
	wantsRetry() bool
}

// wantsRetry reports whether an op's rewrite asks for that, once it has reviewed the reply.
func (o *op) wantsRetry() bool {
	var r rewrite
	if alone, ok := o.compound.(rewritten); ok {
		r = alone.rewrite
	} else if b, ok := o.compound.(*multiBlock); ok && b.single {
		r = b.commands[0].rewrite
	}
	c, ok := r.(retrier)
	return ok && c.wantsRetry()
}
