package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// step is what became of a call that was started.
type step uint8

const (
	answered   step = iota // its reply is in the output
	dispatched             // it has ops
	deferred               // it must wait until more of the earlier calls have finished
	needsLoad              // one of its keys must be loaded
)

// startFirst starts the first of the calls when nothing is in flight.
func (s *session) startFirst(calls []store.Call, out *resp.Writer) step {
	call := &calls[0]
	call.Result.Start = out.Len()
	reply := call.Reply
	if reply == nil && isCacheable(call) {
		reply = s.fromL1(call)
	}
	if reply != nil {
		out.Constant(reply)
		call.Result.End = out.Len()
		return answered
	}
	if s.reroute(); len(s.topology.Shards) == 0 {
		s.awaitTopology()
	}
	if len(call.Dependencies) > 0 && !s.resolveDependencies(calls) {
		return needsLoad
	}
	if s.mustPin(call) {
		s.pin()
	}
	if s.tracking != nil {
		s.tracking.prepare(s, call)
	} else if s.isPinned() {
		s.updateOwn()
	}
	if solo := soloHandlerOf(call); solo != nil {
		if err := solo(s, call, out); err != nil {
			out.Error(err)
		}
		if call.Result.End = out.Len(); s.tracking != nil {
			s.tracking.finished(s, call)
		}
		return answered
	}
	s.onlyCall = len(calls) == 1 && call.Spec != command.Exec
	s.begin(call)
	s.onlyCall = false
	return dispatched
}

// awaitTopology waits for the first discovery, since the topology decides whether a call is split.
func (s *session) awaitTopology() {
	for len(s.topology.Shards) == 0 && s.store.discovery.CauseAfter(s.retryTimeout()) == nil && syncx.Sleep(s.store.ctx, client.RedialAfter/8) {
		s.reroute()
	}
}

// startBehind starts the first of the calls, if it can follow those that are in flight.
func (s *session) startBehind(calls []store.Call) step {
	if len(calls) == 0 || !s.hasRoom() {
		return deferred
	}
	call := &calls[0]
	reply := call.Reply
	if reply == nil && isCacheable(call) {
		reply = s.fromL1(call)
	}
	switch {
	case reply != nil:
		o := s.add()
		o.reply, o.parts, o.fromL1 = reply, 1, 1
		s.sent++
	case soloHandlerOf(call) != nil, s.isBarrier(call), s.mustPin(call), s.wouldOvertakeSharedRead(call), len(call.Dependencies) > 0 && !s.resolveDependencies(calls):
		return deferred
	default:
		s.begin(call)
	}
	return dispatched
}

// hasRoom reports whether anything more may be sent before what is in flight has finished.
func (s *session) hasRoom() bool {
	return !s.barrier && max(s.bytes, s.sent*s.replyBytes) <= maxBytesInFlight && s.retryingSince.IsZero() &&
		s.topology == s.store.topology.Load() && (s.tracking == nil || !s.tracking.isHolding())
}

func soloHandlerOf(call *store.Call) soloHandler {
	if call.Abort != nil {
		return (*session).abort
	}
	return traits[call.Spec.ID].solo
}

// isBarrier reports whether a call must run alone: it uses another connection than those around it, or changes what they mean.
func (s *session) isBarrier(call *store.Call) bool {
	spec := call.Spec
	if s.changesScripts(call) {
		return true
	}
	if spec == command.Exec {
		return s.watching != nil || call.Barrier || s.tracking != nil || s.topology.Slots != nil && runsAny(call, isAboutSubscribers)
	}
	if spec.ID == command.ForeignID && len(spec.Keys) == 0 && s.topology.Slots != nil {
		return true // only a redirect will say where its keys are
	}
	return spec.Is(command.Blocking) && mayWait(call) || interrupts(spec) || s.wouldEndWatch(call) || s.mayLackLibrary(call) ||
		s.tracking != nil && s.client.CachingAsked.Load()
}

// begin gives a call its ops.
func (s *session) begin(call *store.Call) {
	first := len(s.ops)
	s.barrier = s.isBarrier(call)
	hits := s.hits
	merge := s.plan(call)
	o := &s.ops[first]
	o.fromL1 = int32(s.hits - hits)
	o.parts, o.merge, o.counted = int32(len(s.ops)-first), merge, s.countWrites(call)
	if s.sent++; s.store.opts.Copies != nil && removesCopies(call) {
		s.removals++
	}
}

// runAlone sends an op and waits for its reply. The caller retires it.
func (s *session) runAlone(o *op) Reply {
	s.dispatch(o)
	s.run()
	return o.reply
}
