package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/script"
)

// A multiBlock is MULTI ... EXEC, written in one piece so that it can use a shared connection.
// Each of the client's commands is wrapped in the policy checks for its keys.
type multiBlock struct {
	commands []multiCommand
	mode     client.Mode
	// selects says that the block changes the database, which must be undone for the connection's other users.
	// That is its last command, so the block runs only if that can.
	selects bool
	// single unwraps the reply, for one command that is in a block only for its policy checks.
	single bool
}

type multiCommand struct {
	call    *store.Call
	checks  rowcache.Checks
	rewrite script.Rewrite // nil for none
	at      int            // its place in EXEC's reply
}

func (b *multiBlock) Encode(cn *client.Conn, w *resp.Writer) int {
	client.Append(w, client.Words{"MULTI"})
	n := 0
	for i := range b.commands {
		c := &b.commands[i]
		args := c.call.Args
		if c.rewrite != nil {
			args = c.rewrite.Request(cn)
		}
		c.at, n = c.checks.Encode(cn, w, n, args)
	}
	if b.selects {
		n += client.Append(w, b.mode.Select())
	}
	return 1 + n + client.Append(w, client.Words{"EXEC"})
}

// Edits implements pipeline.Transaction. The replies of checks are short, and of a script's only a short error is edited.
func (b *multiBlock) Edits(element int) bool {
	i, found := slices.BinarySearchFunc(b.commands, element, func(c multiCommand, at int) int { return c.at - at })
	if !found {
		return false
	}
	spec := b.commands[i].call.Spec
	return spec == command.ConfigGet || spec.Parent == command.Function || spec.Parent == command.Script
}

// WantsRetry implements pipeline.Retrier.
func (b *multiBlock) WantsRetry() bool {
	return b.single && script.Alone{Rewrite: b.commands[0].rewrite}.WantsRetry()
}

func (b *multiBlock) Decode(cn *client.Conn, replies []client.Reply) client.Reply {
	if err := replies[0].Err(); err != nil {
		if b.selects {
			cn.Close() // nothing says which database it is in
		}
		return resp.EncodeError(resp.Errorf("ERR the upstream refused MULTI, so the commands may have run one by one: %s", resp.WithoutPlainCode(err)))
	}
	outcome := replies[len(replies)-1]
	if refusal := client.FirstError(replies[:len(replies)-1]); refusal != nil {
		// A direct client would have seen the cause when the command was queued.
		if b.single {
			return refusal
		}
		return resp.EncodeError(resp.ExecAbort(refusal.Err()))
	}
	if outcome.IsError() || outcome.IsNull() || !slices.ContainsFunc(b.commands, func(c multiCommand) bool { return len(c.checks) > 0 || c.rewrite != nil }) {
		return outcome
	}
	w := resp.Writer{Buf: make([]byte, 0, len(outcome))}
	if !b.single {
		w.Array(len(b.commands))
	}
	results := outcome.Items()
	for _, c := range b.commands {
		reply := results[c.at]
		if c.rewrite != nil {
			reply = c.rewrite.Review(cn, reply)
		}
		w.Raw(c.checks.Review(cn, results, reply))
	}
	return w.Buf
}
