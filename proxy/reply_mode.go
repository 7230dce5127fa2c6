package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// ReplyMode is the state of CLIENT REPLY.
type ReplyMode uint8

const (
	RepliesOn ReplyMode = iota
	RepliesOff
	SkipNextReply
)

// mute takes the replies of finished calls back out of the output, as the mode in which they
// began says. Messages between them stay, and so do those that confirm a subscription.
func (c *Conn) mute(mode ReplyMode, calls []store.Call) {
	if len(calls) == 0 {
		return
	}
	if mode == SkipNextReply && c.Replies == SkipNextReply {
		c.Replies = RepliesOn
	}
	buf := c.Wire.Out.Buf
	kept, next := buf[:calls[0].Result.Start], calls[0].Result.Start
	for i := range calls {
		if call := &calls[i]; call.Result.Start < call.Result.End && (!changesSubscriptions(call.Spec) || buf[call.Result.Start] == '-') {
			kept, next = append(kept, buf[next:call.Result.Start]...), call.Result.End
		}
	}
	kept = append(kept, buf[next:]...)
	c.Wire.Out.Buf = kept
}

func changesSubscriptions(spec *command.Spec) bool {
	return spec != nil && spec.Is(command.WhileSubscribed) && spec.Is(command.PubSub)
}
