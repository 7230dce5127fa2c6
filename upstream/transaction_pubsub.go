package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Subscribers are on the home slot's primary, and a node of a Cluster counts only its own. So when a transaction
// runs on another shard, its commands about them are left out, and run at home once it has.

func isAboutSubscribers(spec *command.Spec) bool {
	return spec == command.Publish || spec == command.PubSubNumSub || spec == command.PubSubNumPat || spec == command.PubSubChannels
}

// runAtHome returns the replies to those commands, in order.
func (s *session) runAtHome(queued []store.Call) (replies []Reply) {
	pl := s.store.newPipeline(nil)
	for i := range queued {
		if call := &queued[i]; call.Reply == nil && isAboutSubscribers(call.Spec) {
			o := pl.add()
			o.spec, o.args, o.mode, o.writes = call.Spec, call.Args, client.Mode{RESP3: s.mode.RESP3}, call.Spec == command.Publish
			pl.dispatch(o)
		}
	}
	pl.run()
	for _, o := range pl.ops {
		replies = append(replies, o.reply)
	}
	return replies
}
