package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// replyMode is the state of CLIENT REPLY.
type replyMode uint8

const (
	repliesOn replyMode = iota
	repliesOff
	skipNextReply
)

func (c *Conn) clientReply(args [][]byte) error {
	switch {
	case resp.Is(args[2], "on"):
		c.replies = repliesOn
	case resp.Is(args[2], "off"):
		c.replies = repliesOff
	case !resp.Is(args[2], "skip"):
		return resp.ErrSyntax
	case c.replies != repliesOff:
		c.replies = skipNextReply
	}
	if c.replies == repliesOn || c.nested { // EXEC has promised a reply for each command
		c.Out.OK()
	}
	return nil
}

// mute takes the replies of finished calls back out of the output, as the mode in which they
// began says. Messages between them stay, and so do those that confirm a subscription.
func (c *Conn) mute(mode replyMode, calls []store.Call) {
	if len(calls) == 0 {
		return
	}
	if mode == skipNextReply {
		if calls = calls[:1]; c.replies == skipNextReply {
			c.replies = repliesOn
		}
	}
	buf := c.out.Buf
	kept, next := buf[:calls[0].Result.Start], calls[0].Result.Start
	for i := range calls {
		if call := &calls[i]; call.Result.Start < call.Result.End && (!changesSubscriptions(call.Spec) || buf[call.Result.Start] == '-') {
			kept, next = append(kept, buf[next:call.Result.Start]...), call.Result.End
		}
	}
	kept = append(kept, buf[next:]...)
	c.out.Buf = kept
}

func changesSubscriptions(spec *command.Spec) bool {
	return spec != nil && spec.Is(command.WhileSubscribed) && spec.Is(command.PubSub)
}
