package upstream

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Nothing says whether a command that the command table lacks keeps state on its connection, as HIMPORT does.
// So the first pins its client: from then on all that it sends takes connections of its own, one to each node
// that it uses. They are the same connections that tracking needs.

func isForeignCommand(spec *command.Spec) bool { return spec != nil && spec.ID == command.ForeignID }

func (s *session) isPinned() bool { return s.connect != nil }

// mustPin reports whether a call is the client's first that the command table lacks.
func (s *session) mustPin(call *store.Call) bool {
	return (isForeignCommand(call.Spec) || len(call.Queued) > 0 && runsAny(call, isForeignCommand)) && !s.isPinned()
}

func runsAny(call *store.Call, wanted func(*command.Spec) bool) bool {
	for i := range call.Queued {
		if wanted(call.Queued[i].Spec) {
			return true
		}
	}
	return wanted(call.Spec)
}

// leavesState is false for a plain read or write of keys, so that a client that sends only those outlives a failover.
func leavesState(spec *command.Spec) bool {
	return isForeignCommand(spec) && (spec.Is(command.Barrier) || len(spec.Keys) == 0)
}

// pin comes when nothing is in flight.
func (s *session) pin() {
	s.connect = func(n *client.Node) *client.Conn {
		if old := s.own[n]; old != nil && old.HasLostState() {
			s.hangUp()
			return nil
		} else if s.tracking != nil {
			return nil // a new connection would not be tracked
		}
		return s.openOwn(n)
	}
	// The transaction will run where the watch is, so the state must be there too.
	if cn := s.watching; cn != nil && s.own[cn.Node] == nil && cn.IsEstablished() {
		s.keepOwn(cn)
	}
}

func (s *session) openOwn(n *client.Node) *client.Conn {
	cn := n.Open(s.mode, client.Stateful, nil)
	s.keepOwn(cn)
	return cn
}

// keepOwn ties a connection to the client. If state is lost with it, so is the client's connection, as it would be without a sidecar.
func (s *session) keepOwn(cn *client.Conn) {
	if s.own == nil {
		s.own = map[*client.Node]*client.Conn{}
	}
	s.own[cn.Node] = cn
	cn.SetOnPush(s.relayInvalidation)
	context.AfterFunc(cn.Ctx, func() {
		if cn.HasLostState() && !errors.Is(cn.Cause(), client.ErrRetired) {
			s.hangUp()
		}
	})
}

// wouldEndWatch reports whether a call must keep off the client's own connection, where the transaction
// that checks its keys would end a watch.
func (s *session) wouldEndWatch(call *store.Call) bool {
	return s.watching != nil && s.own[s.watching.Node] == s.watching && len(call.Dependencies) > 0 && call.Spec.Group != command.GroupTransactions
}

// relayInvalidation runs on a connection's goroutine.
func (s *session) relayInvalidation(push Reply) {
	if t := s.tracked.Load(); t != nil {
		t.relay(push)
	}
}

// updateOwn puts the connections in the client's database and protocol, when nothing is in flight.
func (s *session) updateOwn() {
	for _, cn := range s.own {
		_ = cn.SetMode(s.mode) // a failure ends the connection, and with it the connection
	}
}

// releaseOwn lets the client's last commands finish.
func (s *session) releaseOwn() {
	for _, cn := range s.own {
		cn.Retire()
	}
	s.own, s.connect = nil, nil
}

// ownConn returns nil if the sender has no connection to the node and can get none.
func (pl *pipeline) ownConn(n *client.Node) *client.Conn {
	cn := pl.own[n]
	// While ops are on a connection that has failed, later ones must fail with them to stay in order.
	if pl.connect != nil && (cn == nil || cn.Ctx.Err() != nil && !slices.ContainsFunc(pl.routes, func(r route) bool { return r.conn == cn })) {
		return pl.connect(n)
	}
	return cn
}
