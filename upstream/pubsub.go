package upstream

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// subscriptions are held by connections of the client's own, which bring only messages. The sidecar
// confirms and counts them itself, since on a Cluster they are spread over several nodes.
type subscriptions struct {
	// held has, for channels, patterns and shard channels, the connections that hold each.
	held  [3]map[string][]*client.Conn
	conns map[*client.Node]*client.Conn
	// leaving is set while the client itself gives up shard channels.
	leaving atomic.Bool
}

// The kinds of subscription.
const (
	channels = iota
	patterns
	shardChannels
)

func kindOf(spec *command.Spec) int {
	switch spec {
	case command.PSubscribe, command.PUnsubscribe:
		return patterns
	case command.SSubscribe, command.SUnsubscribe:
		return shardChannels
	}
	return channels
}

// openStateful opens a connection that holds a client's state. If it is lost, the client is disconnected,
// as it would be without a sidecar, so that it knows that it may have missed something.
func (s *session) openStateful(n *client.Node, mode client.Mode, onPush func(Reply)) (*client.Conn, error) {
	cn := n.Open(mode, client.Stateful, onPush)
	if <-cn.HandshakeDone; cn.Ctx.Err() != nil {
		return nil, unreachable(cn.Cause())
	}
	context.AfterFunc(cn.Ctx, func() {
		if !errors.Is(cn.Cause(), client.ErrClosed) {
			s.hangUp()
		}
	})
	return cn, nil
}

// holdersOf returns the nodes that must know of a subscription.
func (s *session) holdersOf(kind int, name string) (nodes []*client.Node) {
	switch {
	case len(s.topology.Shards) == 0:
	case kind == shardChannels:
		nodes = append(nodes, s.topology.Serving(topology.Slot([]byte(name))).Primary)
	case s.topology.Slots != nil && strings.HasPrefix(name, "__key"): // each node announces only its own keys
		s.onEveryShard.Store(true)
		for _, sh := range s.topology.Shards {
			nodes = append(nodes, sh.Primary)
		}
	default:
		nodes = append(nodes, s.topology.Serving(homeSlot).Primary)
	}
	return nodes
}

func (s *session) subscribe(call *store.Call, out *resp.Writer) error {
	subs, kind := &s.subscriptions, kindOf(call.Spec)
	if subs.conns == nil {
		subs.conns, subs.held = map[*client.Node]*client.Conn{}, [3]map[string][]*client.Conn{{}, {}, {}}
	}
	defer subs.publish(s)
	names, fresh := wordsOf(call.Args[1:]), map[string][]*client.Conn{}
	requests := map[destination]words{}
	for _, name := range names {
		if subs.held[kind][name] != nil || fresh[name] != nil {
			continue
		}
		nodes := s.holdersOf(kind, name)
		if nodes == nil {
			return unreachable(s.store.discovery.Cause())
		}
		for _, n := range nodes {
			cn, err := subs.connTo(s, n)
			if err != nil {
				return err
			}
			to := s.destinationOf(cn, kind, name)
			fresh[name], requests[to] = append(fresh[name], cn), append(requests[to], name)
		}
	}
	if err := sendSubscriptions(call.Spec, requests); err != nil {
		_ = sendSubscriptions([...]*command.Spec{command.Unsubscribe, command.PUnsubscribe, command.SUnsubscribe}[kind], requests) // the first error says it all
		if strings.HasPrefix(err.Error(), "MOVED ") {
			s.store.wantRefresh.Wake()
			return resp.Error("TRYAGAIN the channel is moving between the upstream's nodes")
		}
		return err
	}
	for _, name := range names {
		if conns := fresh[name]; conns != nil {
			subs.held[kind][name] = conns
		}
		subs.confirm(call.Spec, []byte(name), out)
	}
	return nil
}

// A destination takes the names that can go in one command.
type destination struct {
	conn *client.Conn
	slot int16
}

func (s *session) destinationOf(cn *client.Conn, kind int, name string) destination {
	if kind == shardChannels {
		return destination{cn, s.slotOfKey([]byte(name))}
	}
	return destination{conn: cn}
}

func sendSubscriptions(spec *command.Spec, requests map[destination]words) (failure error) {
	for to, names := range requests {
		refusal, err := to.conn.Subscribe(append(words{spec.String()}, names...))
		if err != nil {
			err = unreachable(err)
		}
		failure = cmp.Or(failure, err, refusal.Err())
	}
	return failure
}

func (subs *subscriptions) connTo(s *session, n *client.Node) (cn *client.Conn, err error) {
	if cn = subs.conns[n]; cn == nil {
		if cn, err = s.openStateful(n, client.Mode{RESP3: true}, s.relayMessage); err == nil {
			subs.conns[n] = cn
		}
	}
	return cn, err
}

// relayMessage runs on the connection's goroutine.
func (s *session) relayMessage(push Reply) {
	_, size, _ := resp.NextToken(push)
	switch string(push[size:].Bytes()) {
	case "message", "pmessage", "smessage":
		if !s.client.RESP3.Load() {
			push[0] = byte(resp.Array)
		}
		s.client.Push(push)
	case "sunsubscribe":
		if !s.subscriptions.leaving.Load() { // the slot has moved, and the client must subscribe again
			s.store.wantRefresh.Wake()
			s.hangUp()
		}
	}
}

func (s *session) unsubscribe(call *store.Call, out *resp.Writer) error {
	subs, kind := &s.subscriptions, kindOf(call.Spec)
	defer subs.publish(s)
	names := wordsOf(call.Args[1:])
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(subs.held[kind]))
	}
	requests := map[destination]words{}
	for _, name := range names {
		for _, cn := range subs.held[kind][name] {
			to := s.destinationOf(cn, kind, name)
			requests[to] = append(requests[to], name)
		}
	}
	subs.leaving.Store(true)
	err := sendSubscriptions(call.Spec, requests)
	if subs.leaving.Store(false); err != nil {
		return err
	}
	s.client.DrainPushes(out)
	if len(names) == 0 {
		subs.confirm(call.Spec, nil, out)
	}
	for _, name := range names {
		delete(subs.held[kind], name)
		subs.confirm(call.Spec, []byte(name), out)
	}
	return nil
}

func (subs *subscriptions) confirm(spec *command.Spec, name []byte, out *resp.Writer) {
	out.Push(3)
	out.Text(spec.Name)
	out.BulkOrNull(name, name != nil)
	if kindOf(spec) == shardChannels {
		out.Int(len(subs.held[shardChannels]))
	} else {
		out.Int(len(subs.held[channels]) + len(subs.held[patterns]))
	}
}

// publish tells the proxy what the client is subscribed to, and closes the connections once that is nothing.
func (subs *subscriptions) publish(s *session) {
	c := s.client
	c.Channels.Store(int32(len(subs.held[channels])))
	c.Patterns.Store(int32(len(subs.held[patterns])))
	c.ShardChannels.Store(int32(len(subs.held[shardChannels])))
	if c.Subscribed.Store(c.Channels.Load()+c.Patterns.Load()+c.ShardChannels.Load() > 0); !c.Subscribed.Load() {
		for _, cn := range subs.conns {
			cn.Close()
		}
		subs.conns = nil
		s.onEveryShard.Store(s.tracking != nil)
	}
}

func (subs *subscriptions) close(s *session) {
	subs.held = [3]map[string][]*client.Conn{}
	subs.publish(s)
}
