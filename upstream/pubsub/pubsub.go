// Package pubsub holds a client's subscriptions in the upstream, on connections that bring only its messages.
// It confirms and counts them itself, since on a Cluster they are spread over several nodes.
package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Subscriptions is one client's. Its methods come when nothing is in flight.
type Subscriptions struct {
	Pipe *pipeline.Pipeline
	// OnEveryShard is set while a subscription is held by each primary, which a new one would lack.
	OnEveryShard atomic.Bool

	// held has, for each kind, the connections that hold each name.
	held  [3]map[string][]*client.Conn
	conns map[*client.Node]*client.Conn
	// running is set while the client waits for one of its commands, and leaving if that gives up subscriptions.
	running, leaving atomic.Bool
}

// The kinds of subscription.
const (
	channels = iota
	patterns
	shardChannels
)

var (
	subscribing   = []*command.Spec{command.Subscribe, command.PSubscribe, command.SSubscribe}
	unsubscribing = []*command.Spec{command.Unsubscribe, command.PUnsubscribe, command.SUnsubscribe}
)

// Run runs SUBSCRIBE, UNSUBSCRIBE or one of their variants.
func (s *Subscriptions) Run(call *store.Call, out *resp.Writer) error {
	s.running.Store(true)
	defer s.running.Store(false)
	defer s.closeIfUnused()
	if kind := slices.Index(subscribing, call.Spec); kind >= 0 {
		return s.subscribe(kind, resp.Strings(call.Args[1:]), out)
	}
	return s.unsubscribe(slices.Index(unsubscribing, call.Spec), resp.Strings(call.Args[1:]), out)
}

// holdersOf returns the nodes that must know of a subscription.
func (s *Subscriptions) holdersOf(kind int, name string) (nodes []*client.Node) {
	switch t := s.Pipe.Map; {
	case kind == shardChannels:
		nodes = append(nodes, t.Serving(topology.Slot([]byte(name))).Primary)
	case t.IsCluster() && strings.HasPrefix(name, "__key"): // each node announces only its own keys
		s.OnEveryShard.Store(true)
		for _, sh := range t.Shards {
			nodes = append(nodes, sh.Primary)
		}
	default:
		nodes = append(nodes, t.Serving(topology.HomeSlot).Primary)
	}
	return nodes
}

func (s *Subscriptions) subscribe(kind int, names []string, out *resp.Writer) error {
	if len(s.Pipe.Map.Shards) == 0 {
		return client.Unreachable(s.Pipe.Router.Topology.Discovery.Cause())
	} else if s.conns == nil {
		s.conns, s.held = map[*client.Node]*client.Conn{}, [3]map[string][]*client.Conn{{}, {}, {}}
	}
	fresh := map[string][]*client.Conn{}
	for _, name := range names {
		if s.held[kind][name] != nil || fresh[name] != nil {
			continue
		}
		for _, n := range s.holdersOf(kind, name) {
			if s.conns[n] == nil {
				cn, err := s.open(n)
				if err != nil {
					return err
				}
				s.conns[n] = cn
			}
			fresh[name] = append(fresh[name], s.conns[n])
		}
	}
	if err := s.send(subscribing[kind], kind, names, fresh); err != nil {
		_ = s.send(unsubscribing[kind], kind, names, fresh) // the first error says it all
		if strings.HasPrefix(err.Error(), "MOVED ") {
			s.Pipe.Router.Topology.Refresh()
			return resp.Error("TRYAGAIN the channel is moving between the upstream's nodes")
		}
		return err
	}
	for _, name := range names {
		if conns := fresh[name]; conns != nil {
			s.held[kind][name] = conns
		}
		s.confirm(subscribing[kind], []byte(name), out)
	}
	return nil
}

// send gives each connection the names that it holds, in one command for each slot.
func (s *Subscriptions) send(spec *command.Spec, kind int, names []string, holders map[string][]*client.Conn) (failure error) {
	type destination struct {
		conn *client.Conn
		slot int
	}
	requests := map[destination]client.Words{}
	for _, name := range names {
		for _, cn := range holders[name] {
			to := destination{conn: cn}
			if kind == shardChannels {
				to.slot = s.Pipe.Map.SlotOf([]byte(name))
			}
			requests[to] = append(requests[to], name)
		}
	}
	for to, names := range requests {
		refusal, err := to.conn.Subscribe(append(client.Words{spec.String()}, names...))
		if err != nil {
			err = client.Unreachable(err)
		}
		failure = cmp.Or(failure, err, refusal.Err())
	}
	return failure
}

func (s *Subscriptions) unsubscribe(kind int, names []string, out *resp.Writer) error {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(s.held[kind]))
	}
	s.leaving.Store(true)
	err := s.send(unsubscribing[kind], kind, names, s.held[kind])
	s.leaving.Store(false)
	if err != nil {
		return err
	}
	s.Pipe.Client.DrainPushes(out)
	if len(names) == 0 {
		s.confirm(unsubscribing[kind], nil, out)
	}
	for _, name := range names {
		delete(s.held[kind], name)
		s.confirm(unsubscribing[kind], []byte(name), out)
	}
	return nil
}

func (s *Subscriptions) confirm(spec *command.Spec, name []byte, out *resp.Writer) {
	s.Pipe.Client.SetSubscriptions(len(s.held[channels]), len(s.held[patterns]), len(s.held[shardChannels]))
	s.Pipe.Client.ConfirmSubscription(out, spec, name, name != nil)
}

// closeIfUnused closes the connections once the client is subscribed to nothing.
func (s *Subscriptions) closeIfUnused() {
	if !s.Pipe.Client.Subscribed.Load() {
		for _, cn := range s.conns {
			cn.Close()
		}
		s.conns = nil
		s.OnEveryShard.Store(false)
	}
}

// Close ends them all.
func (s *Subscriptions) Close() {
	s.held = [3]map[string][]*client.Conn{}
	s.Pipe.Client.SetSubscriptions(0, 0, 0)
	s.closeIfUnused()
}
