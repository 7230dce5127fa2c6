package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A bundle is a MULTI block, written in one piece so that it can share a link. Around each of the
// client's commands it has the guards for that command's keys.
type bundle struct {
	commands []bundled
	dialect  dialect
	// selects says that the block changes the database, which must be undone for the link's other users.
	// That is its last command, so the block runs only if that can.
	selects bool
	// lone unwraps the reply, for one command that is in a block only for its guards.
	lone bool
}

type bundled struct {
	args    [][]byte
	guards  []guard
	rewrite rewrite // nil for none
	at      int     // its place in EXEC's reply
}

func (b *bundle) encode(l *link, w *resp.Writer) int {
	words{"MULTI"}.appendTo(w)
	n := 0
	for i := range b.commands {
		c := &b.commands[i]
		for g := range c.guards {
			c.guards[g].at = n
			n += c.guards[g].before(l, w)
		}
		c.at = n
		if c.rewrite != nil {
			w.Command(c.rewrite.request(l)...)
		} else {
			w.Command(divert(c.args, c.guards, deletesCopyOnly)...)
		}
		n++
		for g := range c.guards {
			n += c.guards[g].after(l, w)
		}
	}
	if b.selects {
		b.dialect.selection().appendTo(w)
		n++
	}
	words{"EXEC"}.appendTo(w)
	return n + 2
}

func (b *bundle) decode(l *link, replies []Reply) Reply {
	if err := replies[0].Err(); err != nil {
		if b.selects {
			l.close() // nothing says which database it is in
		}
		return errorReply(resp.Errorf("ERR the upstream refused MULTI, so the commands may have run one by one: %s", withoutPlainCode(err)))
	}
	outcome := replies[len(replies)-1]
	if refusal := firstError(replies[:len(replies)-1]); refusal != nil {
		// A direct client would have seen the cause when the command was queued.
		if b.lone {
			return refusal
		}
		return errorReply(resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(refusal.Err())))
	}
	if outcome.isError() || outcome.IsNull() || !slices.ContainsFunc(b.commands, func(c bundled) bool { return len(c.guards) > 0 || c.rewrite != nil }) {
		return outcome
	}
	var w resp.Writer
	if !b.lone {
		w.Array(len(b.commands))
	}
	results := outcome.Items()
	for _, c := range b.commands {
		reply := results[c.at]
		if c.rewrite != nil {
			reply = c.rewrite.review(l, reply)
		}
		for g := range c.guards {
			reply = c.guards[g].review(l, results, reply)
		}
		w.Raw(reply)
	}
	return w.Buf
}
