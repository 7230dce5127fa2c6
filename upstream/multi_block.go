package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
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
	args    [][]byte
	checks  []policyCheck
	rewrite rewrite // nil for none
	at      int     // its place in EXEC's reply
}

func (b *multiBlock) encode(cn *client.Conn, w *resp.Writer) int {
	words{"MULTI"}.AppendTo(w)
	n := 0
	for i := range b.commands {
		c := &b.commands[i]
		for g := range c.checks {
			c.checks[g].at = n
			n += c.checks[g].appendBefore(cn, w)
		}
		c.at = n
		if c.rewrite != nil {
			w.Command(c.rewrite.request(cn)...)
		} else {
			w.Command(substituteKeys(c.args, c.checks, deletesCopyOnly)...)
		}
		n++
		for g := range c.checks {
			n += c.checks[g].appendAfter(cn, w)
		}
	}
	if b.selects {
		b.mode.Select().AppendTo(w)
		n++
	}
	words{"EXEC"}.AppendTo(w)
	return n + 2
}

func (b *multiBlock) decode(cn *client.Conn, replies []Reply) Reply {
	if err := replies[0].Err(); err != nil {
		if b.selects {
			cn.Close() // nothing says which database it is in
		}
		return errorReply(resp.Errorf("ERR the upstream refused MULTI, so the commands may have run one by one: %s", withoutPlainCode(err)))
	}
	outcome := replies[len(replies)-1]
	if refusal := client.FirstError(replies[:len(replies)-1]); refusal != nil {
		// A direct client would have seen the cause when the command was queued.
		if b.single {
			return refusal
		}
		return errorReply(execAbort(refusal.Err()))
	}
	if outcome.IsError() || outcome.IsNull() || !slices.ContainsFunc(b.commands, func(c multiCommand) bool { return len(c.checks) > 0 || c.rewrite != nil }) {
		return outcome
	}
	var w resp.Writer
	if !b.single {
		w.Array(len(b.commands))
	}
	results := outcome.Items()
	for _, c := range b.commands {
		reply := results[c.at]
		if c.rewrite != nil {
			reply = c.rewrite.review(cn, reply)
		}
		for g := range c.checks {
			reply = c.checks[g].review(cn, results, reply)
		}
		w.Raw(reply)
	}
	return w.Buf
}
