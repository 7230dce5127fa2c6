package pubsub

import (
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A relay passes one connection's messages on, and runs on that connection's goroutine.
//
// The upstream sends each subscriber its own copy. A large one is read only once there is memory for it,
// and is dropped for an equal one that another subscriber holds. What has to wait does so in the upstream.
type relay struct {
	subscriptions *Subscriptions
	conn          atomic.Pointer[client.Conn] // set before it subscribes
}

func (s *Subscriptions) open(n *client.Node) (*client.Conn, error) {
	r := &relay{subscriptions: s}
	cn, err := s.Pipe.OpenForPushes(n, r.onPush)
	r.conn.Store(cn)
	return cn, err
}

func (r *relay) onPush(push client.Reply) {
	s := r.subscriptions
	_, size, _ := resp.NextToken(push)
	switch string(push[size:].Bytes()) {
	case "message", "pmessage", "smessage":
		r.pass(push)
	case "sunsubscribe":
		if !s.leaving.Load() { // the slot has moved, and the client must subscribe again
			s.Pipe.Router.Topology.Refresh()
			s.Pipe.HangUp()
		}
	}
}

func (r *relay) pass(push client.Reply) {
	to := r.subscriptions.Pipe.Client
	if !to.RESP3.Load() {
		push[0] = byte(resp.Array)
	}
	var shared *fanout.Message
	if large := r.conn.Load().LargePush; large != nil {
		// Only the last part is the same for the subscribers of different patterns.
		if parts := push.Items(); len(parts[len(parts)-1]) >= fanout.Small {
			large.Bytes = parts[len(parts)-1]
			shared = to.Messages.Intern(large)
			defer shared.End()
			push = push[:len(push)-len(shared.Bytes)]
		}
	}
	if to.Messages != nil && !r.subscriptions.running.Load() { // one that waits for this goroutine drains nothing
		to.Messages.PaceRelay(to.HasPushes)
	}
	to.PushShared(push, shared)
}
