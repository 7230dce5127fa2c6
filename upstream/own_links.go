package upstream

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Nothing says whether a command that the table lacks keeps state on its connection, as HIMPORT does.
// So the first pins its client: from then on all that it sends takes links of its own, one to each node
// that it uses. They are the same links that tracking needs.

func isForeignCommand(spec *command.Spec) bool { return spec != nil && spec.ID == command.ForeignID }

func (s *session) isPinned() bool { return s.connect != nil }

// mustPin reports whether a call is the client's first that the table lacks.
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

// pin comes when nothing is under way.
func (s *session) pin() {
	s.connect = func(n *node) *link {
		if old := s.own[n]; old != nil && old.hasLostState() {
			s.hangUp()
			return nil
		} else if s.tracking != nil {
			return nil // a new link would not be tracked
		}
		return s.openOwn(n)
	}
	// The transaction will run where the watch is, so the state must be there too.
	if l := s.watching; l != nil && s.own[l.node] == nil && l.isGreeted() {
		s.keepOwn(l)
	}
}

func (s *session) openOwn(n *node) *link {
	l := n.open(s.dialect, someones, nil)
	s.keepOwn(l)
	return l
}

// keepOwn ties a link to the client. If state is lost with it, so is the client's connection, as it would be without a sidecar.
func (s *session) keepOwn(l *link) {
	if s.own == nil {
		s.own = map[*node]*link{}
	}
	s.own[l.node] = l
	l.setOnPush(s.relayInvalidation)
	context.AfterFunc(l.ctx, func() {
		if l.hasLostState() && !errors.Is(l.cause(), errRetired) {
			s.hangUp()
		}
	})
}

// wouldEndWatch reports whether a call must keep off the client's own link, where the transaction
// that guards its keys would end a watch.
func (s *session) wouldEndWatch(call *store.Call) bool {
	return s.watching != nil && s.own[s.watching.node] == s.watching && len(call.Dependencies) > 0 && call.Spec.Group != command.GroupTransactions
}

// relayInvalidation runs on a link's goroutine.
func (s *session) relayInvalidation(push Reply) {
	if t := s.tracked.Load(); t != nil {
		t.relay(push)
	}
}

// updateOwn puts the links in the client's database and protocol, when nothing is under way.
func (s *session) updateOwn() {
	for _, l := range s.own {
		_ = l.speak(s.dialect) // a failure ends the link, and with it the connection
	}
}

// releaseOwn lets the client's last commands finish.
func (s *session) releaseOwn() {
	for _, l := range s.own {
		l.retire()
	}
	s.own, s.connect = nil, nil
}

// ownLink returns nil if the sender has no link to the node and can get none.
func (c *convoy) ownLink(n *node) *link {
	l := c.own[n]
	// While ops are on a link that has failed, later ones must fail with them to stay in order.
	if c.connect != nil && (l == nil || l.ctx.Err() != nil && !slices.ContainsFunc(c.routes, func(r route) bool { return r.link == l })) {
		return c.connect(n)
	}
	return l
}

// hasLostState is false for a link that ended before its handshake did, since nothing ran there.
func (l *link) hasLostState() bool {
	if l.ctx.Err() == nil || !l.hasState.Load() {
		return false
	}
	<-l.greeted
	return l.peer.mode != ""
}
