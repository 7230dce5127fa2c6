package upstream

import (
	"cmp"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/commandinfo"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

const errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot"

// runsInSidecar reports whether the sidecar answers a command of a transaction itself.
func (s *session) runsInSidecar(call *store.Call) bool {
	return call.Reply != nil || !s.store.Serves(call.Spec)
}

// isAboutSubscribers is for a transaction that runs away from the home slot's primary. Subscribers are there, and a node
// of a Cluster counts only its own. So such commands are left out, and run at home once the transaction has.
func isAboutSubscribers(spec *command.Spec) bool {
	return spec == command.Publish || spec == command.PubSubNumSub || spec == command.PubSubNumPat || spec == command.PubSubChannels
}

func (s *session) planTransaction(exec *store.Call) merger {
	b, queued, deps := &multiBlock{mode: s.pipe.Mode}, exec.Queued, exec.Dependencies
	slot, err := s.slotOfTransaction(queued)
	writes, away := false, s.pipe.Map.Serving(slot) != s.pipe.Map.Serving(topology.HomeSlot)
	for i := range queued {
		call := &queued[i]
		own := deps[:len(call.Dependencies)]
		deps = deps[len(own):]
		switch spec := call.Spec; {
		case s.runsInSidecar(call) || away && isAboutSubscribers(spec):
			continue
		case spec == command.Select:
			b.selects, err = true, cmp.Or(err, execAbort(s.checkQueuedSelect(call)))
		case spec == command.Migrate:
			err = cmp.Or(err, execAbort(s.checkMigrate(call)))
		case spec.Is(command.Admin):
			err = cmp.Or(err, execAbort(commandinfo.CheckRestrictions(call)))
		case soloHandlers[spec.ID] != nil && spec != command.Unwatch:
			err = execAbort(resp.Errorf("ERR %s cannot be relayed inside a transaction", spec))
		}
		writes = writes || !call.Spec.Is(command.ReadOnly)
		b.commands = append(b.commands, multiCommand{call: call, checks: s.rows.ChecksFor(call.Spec, own, nil)})
	}
	rewriter := s.scripts.Transaction()
	for i := 0; i < len(b.commands) && err == nil; i++ {
		b.commands[i].rewrite, err = rewriter.Rewrite(b.commands[i].call)
	}
	if err == nil {
		err = s.checkMulti()
	}
	if err != nil {
		s.endWatch(false)
		return s.answer(resp.EncodeError(err))
	}
	if s.watchedRows.Changed() {
		s.endWatch(false)
		return s.answer(s.pipe.Mode.NullArray())
	}
	o := s.newOp(exec)
	o.Compound, o.Slot, o.Writes = b, slot, writes
	s.joinWatch(o)
	s.pipe.Dispatch(o)
	return func(ops []pipeline.Op, out *resp.Writer) { s.answerTransaction(queued, ops[0].Reply, away, out) }
}

// execAbort makes a command's refusal that of its transaction. It passes nil on.
func execAbort(cause error) error {
	if cause == nil {
		return nil
	}
	return resp.ExecAbort(cause)
}

// checkMulti tries an empty transaction first, since the commands behind a MULTI that is refused would run.
func (s *session) checkMulti() error {
	if s.store.allowsMulti.Load() {
		return nil
	}
	s.pipe.Flush()
	pl := s.store.router.Internal()
	pl.AddInternal(0, topology.HomeSlot, &pipeline.Request{Atomic: []client.Words{}})
	reply := pl.Run()[0].Reply
	if reply.HasPrefix("-NOPERM") || reply.HasPrefix("-ERR unknown command") {
		return execAbort(reply.Err())
	}
	s.store.allowsMulti.Store(!reply.IsError())
	return nil
}

// slotOfTransaction returns the one slot that a transaction and its watch use.
func (s *session) slotOfTransaction(queued []store.Call) (int, error) {
	if !s.pipe.Map.IsCluster() {
		return topology.HomeSlot, nil
	}
	slot := pipeline.NoSlot
	if s.pipe.Watching != nil {
		slot = s.watchedSlot
	}
	var keys []command.Key
	for i := range queued {
		call := &queued[i]
		if s.runsInSidecar(call) {
			continue
		}
		if call.Spec.Tips&(command.AllShards|command.AllNodes) != 0 || call.Spec == command.Scan {
			return 0, resp.Errorf("CROSSSLOT %s covers every shard, which a transaction cannot", call.Spec)
		}
		keys = call.Spec.AppendKeys(keys[:0], call.Args)
		if call.Spec == command.SPublish {
			keys = append(keys, command.Key{Index: 1})
		}
		for _, key := range keys {
			if other := s.pipe.Map.SlotOf(call.Args[key.Index]); slot == pipeline.NoSlot {
				slot = other
			} else if other != slot {
				return 0, errCrossSlot
			}
		}
	}
	return max(slot, topology.HomeSlot), nil
}

// answerTransaction puts the replies that the sidecar gives itself among the upstream's.
func (s *session) answerTransaction(queued []store.Call, outcome client.Reply, away bool, out *resp.Writer) {
	token, size, _ := resp.NextToken(outcome)
	if token.Kind != '*' {
		out.Raw(outcome)
		return
	}
	var fromHome []pipeline.Op
	if away {
		fromHome = s.runAtHome(queued)
	}
	out.Array(len(queued))
	for i := range queued {
		call, start := &queued[i], out.Len()
		var err error
		switch {
		case call.Reply != nil:
			out.Raw(call.Reply)
		case s.runsInSidecar(call):
			err = s.client.Host.Run(call, out)
		case away && isAboutSubscribers(call.Spec):
			out.Raw(fromHome[0].Reply)
			fromHome = fromHome[1:]
		default:
			outcome = outcome[size:]
			size, _ = resp.ReplySize(outcome)
			if call.Spec == command.ConfigGet {
				appendSettings(outcome[:size], out)
			} else {
				out.Raw(outcome[:size])
			}
			if call.Spec == command.Select && !outcome.IsError() {
				s.useDatabase(call.Args[1])
			}
		}
		if err != nil {
			out.Truncate(start)
			out.Error(err)
		}
		s.client.Host.Record(call, out.Buf[start:], false)
	}
}

// runAtHome runs a transaction's commands about subscribers, in order.
func (s *session) runAtHome(queued []store.Call) []pipeline.Op {
	if !slices.ContainsFunc(queued, func(call store.Call) bool { return isAboutSubscribers(call.Spec) }) {
		return nil
	}
	pl := s.store.router.New()
	for i := range queued {
		if call := &queued[i]; call.Reply == nil && isAboutSubscribers(call.Spec) {
			pl.Send(pipeline.Op{Spec: call.Spec, Args: call.Args, Mode: client.Mode{RESP3: s.pipe.Mode.RESP3}, Writes: call.Spec == command.Publish})
		}
	}
	return pl.Run()
}

func (s *session) abort(call *store.Call, _ *resp.Writer) error {
	s.endWatch(false)
	return call.Abort
}
