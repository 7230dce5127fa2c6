package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

// step is what became of a call that was started.
type step uint8

const (
	answered   step = iota // its reply is in the output
	dispatched             // it has ops
	needsLoad              // one of its keys must be loaded
)

// startFirst starts the first of the calls when nothing is in flight.
func (s *session) startFirst(calls []store.Call, out *resp.Writer) step {
	call := &calls[0]
	call.Result.Start = out.Len()
	if reply := s.l1.Answer(call); reply != nil {
		s.appendConstant(reply, out)
		call.Result.End = out.Len()
		return answered
	}
	s.pipe.AwaitTopology() // which decides whether a call is split
	if len(call.Dependencies) > 0 && !s.rows.Resolve(calls) {
		return needsLoad
	}
	solo, checkBytes := soloHandlerOf(call), 0
	if solo == nil {
		if checkBytes = rowcache.CheckBytes(call); !s.reserveChecks(checkBytes, true) {
			solo = (*session).refuseChecks
		}
	}
	if s.mustPin(call) {
		s.pipe.Pin()
	}
	if len(s.pipe.Own.Conns) > 0 {
		s.pipe.Own.SetMode(s.pipe.Mode)
	}
	if s.tracking.IsOn() {
		s.tracking.Prepare(call, mayWait(call))
	}
	if solo != nil {
		if err := solo(s, call, out); err != nil {
			out.Error(err)
		}
		call.Result.End = out.Len()
		if s.tracking.IsOn() {
			s.tracking.Finished(call)
		}
		return answered
	}
	s.onlyCall = len(calls) == 1 && call.Spec != command.Exec
	s.begin(call, checkBytes)
	s.onlyCall = false
	return dispatched
}

// startBehind starts the first of the calls, and reports whether it could follow those that are in flight.
func (s *session) startBehind(calls []store.Call) bool {
	if !s.hasRoom() {
		return false
	}
	call := &calls[0]
	switch reply := s.l1.Answer(call); {
	case reply != nil:
		o := s.pipe.Add()
		o.Reply, o.Parts, o.FromL1 = reply, 1, 1
		s.sent++
	case soloHandlerOf(call) != nil, s.isBarrier(call), s.mustPin(call), s.l1.WouldOvertake(call), len(call.Dependencies) > 0 && !s.rows.Resolve(calls):
		return false
	default:
		checkBytes := rowcache.CheckBytes(call)
		if !s.reserveChecks(checkBytes, false) {
			return false
		}
		s.begin(call, checkBytes)
	}
	return true
}

// reserveChecks takes memory for policy checks, or with a negative number gives it back. It goes in steps, of which the first is free.
func (s *session) reserveChecks(bytes int, mayWait bool) (fits bool) {
	const step = 32 << 10
	due := ((s.checkBytes+bytes)/step - s.checkBytes/step) * step
	if due != 0 && s.client.Reserve != nil && !s.client.Reserve(due, mayWait) {
		return false
	}
	s.checkBytes += bytes
	return true
}

func (s *session) refuseChecks(call *store.Call, _ *resp.Writer) error {
	const err resp.Error = "OOM the checks of so many keys under policies need more memory than the sidecar's 'maxmemory' leaves free."
	if call.Spec != command.Exec {
		return err
	}
	s.endWatch(false)
	return resp.ExecAbort(err)
}

// hasRoom reports whether anything more may be sent before what is in flight has finished.
func (s *session) hasRoom() bool {
	return !s.barrier && max(s.pipe.Bytes, s.sent*s.replyBytes) <= maxBytesInFlight && !s.pipe.IsRetrying() &&
		s.pipe.IsCurrent() && (!s.tracking.IsOn() || !s.tracking.IsHolding())
}

func soloHandlerOf(call *store.Call) soloHandler {
	if call.Abort != nil {
		return (*session).abort
	}
	return soloHandlers[call.Spec.ID]
}

// isBarrier reports whether a call must run alone: it uses another connection than those around it, or changes what they mean.
func (s *session) isBarrier(call *store.Call) bool {
	spec := call.Spec
	if s.scripts.IsBarrier(call) {
		return true
	}
	if spec == command.Exec {
		return s.pipe.Watching != nil || call.Barrier || s.tracking.IsOn() || s.pipe.Map.IsCluster() && runsAny(call, isAboutSubscribers)
	}
	if spec.ID == command.ForeignID && len(spec.Keys) == 0 && s.pipe.Map.IsCluster() {
		return true // only a redirect will say where its keys are
	}
	return spec.Is(command.Blocking) && mayWait(call) || interrupts(spec) || s.wouldEndWatch(call) ||
		s.tracking.IsOn() && s.client.CachingAsked.Load()
}

// mustPin reports whether a call is the client's first that the command table lacks. Nothing says whether that keeps
// state on its connection, as HIMPORT does, so from then on all that the client sends takes connections of its own.
func (s *session) mustPin(call *store.Call) bool {
	return (pipeline.IsForeign(call.Spec) || len(call.Queued) > 0 && runsAny(call, pipeline.IsForeign)) && !s.pipe.Own.Pinned
}

// begin gives a call its ops.
func (s *session) begin(call *store.Call, checkBytes int) {
	before, hits := len(s.pipe.Ops()), s.l1.Hits()
	s.barrier = s.isBarrier(call)
	merge := s.plan(call)
	ops := s.pipe.Ops()[before:]
	ops[0].Parts, ops[0].Merge, ops[0].FromL1 = int32(len(ops)), merge, int32(s.l1.Hits()-hits)
	ops[0].CheckBytes = checkBytes
	s.l1.Started(call, &ops[0])
	s.rows.Started(call)
	s.sent++
}
