package upstream

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot"

// runsInSidecar reports whether the sidecar answers a command of a transaction itself.
func (s *session) runsInSidecar(call *store.Call) bool {
	return call.Reply != nil || !s.store.Serves(call.Spec) || call.Spec.Group == command.GroupCluster
}

func (s *session) planTransaction(exec *store.Call) merger {
	b, queued, deps := &multiBlock{mode: s.mode}, exec.Queued, exec.Dependencies
	slot, err := s.slotOfTransaction(queued)
	writes, away := false, s.topology.Serving(int(slot)) != s.topology.Serving(homeSlot)
	for i := range queued {
		call := &queued[i]
		own := deps[:len(call.Dependencies)]
		deps = deps[len(own):]
		switch spec := call.Spec; {
		case s.runsInSidecar(call) || away && isAboutSubscribers(spec):
			continue
		case spec == command.Select:
			b.selects, err = true, cmp.Or(err, execAbort(s.checkQueuedSelect(call)))
		case spec.Is(command.Admin):
			err = cmp.Or(err, execAbort(checkRestrictions(call)))
		case traits[spec.ID].solo != nil && spec != command.Unwatch:
			err = execAbort(resp.Errorf("ERR %s cannot be relayed inside a transaction", spec))
		}
		writes = writes || !call.Spec.Is(command.ReadOnly)
		b.commands = append(b.commands, multiCommand{args: call.Args, checks: s.checksFor(call.Spec, own)})
	}
	if err == nil {
		err = s.rewriteQueued(queued, b.commands, away)
	}
	if err == nil {
		err = s.checkMulti()
	}
	if err != nil {
		s.endWatch(false)
		return s.answer(errorReply(err))
	}
	if s.watchedRows.Changed() {
		s.endWatch(false)
		return s.answer(nullArray(s.mode))
	}
	o := s.newOp(exec)
	if o.compound, o.slot, o.writes = b, slot, writes; s.watching != nil {
		_ = s.watching.SetMode(s.mode) // a failure ends the connection, and with it the transaction
		o.connKind, o.node = connWatching, s.watching.Node
	}
	s.dispatch(o)
	return func(ops []op, out *resp.Writer) { s.answerTransaction(queued, ops[0].reply, away, out) }
}

// execAbort makes a command's refusal that of its transaction. It passes nil on.
func execAbort(cause error) error {
	if cause == nil {
		return nil
	}
	return resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(cause))
}

// checkMulti tries an empty transaction first, since the commands behind a MULTI that is refused would run.
func (s *session) checkMulti() error {
	if s.store.allowsMulti.Load() {
		return nil
	}
	s.flush()
	pl := s.store.internalPipeline()
	pl.addInternal(0, homeSlot, &internalRequest{atomic: true})
	pl.run()
	reply := pl.ops[0].reply
	if reply.HasPrefix("-NOPERM") || reply.HasPrefix("-ERR unknown command") {
		return execAbort(reply.Err())
	}
	s.store.allowsMulti.Store(!reply.IsError())
	return nil
}

// slotOfTransaction returns the one slot that a transaction and its watch use.
func (s *session) slotOfTransaction(queued []store.Call) (int16, error) {
	if s.topology.Slots == nil {
		return homeSlot, nil
	}
	slot := int16(noSlot)
	if s.watching != nil {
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
			if other := s.slotOfKey(call.Args[key.Index]); slot == noSlot {
				slot = other
			} else if other != slot {
				return 0, errCrossSlot
			}
		}
	}
	return max(slot, homeSlot), nil
}

// answerTransaction puts the replies that the sidecar gives itself among the upstream's.
func (s *session) answerTransaction(queued []store.Call, outcome Reply, away bool, out *resp.Writer) {
	token, size, _ := resp.NextToken(outcome)
	if token.Kind != '*' {
		out.Raw(outcome)
		return
	}
	var fromHome []Reply
	if away && runsAny(&store.Call{Request: store.Request{Queued: queued}}, isAboutSubscribers) {
		fromHome = s.runAtHome(queued)
	}
	out.Array(len(queued))
	for i := range queued {
		call, start := &queued[i], out.Len()
		var err error
		switch {
		case call.Reply != nil:
			out.Raw(call.Reply)
		case call.Spec.Group == command.GroupCluster:
			err = errNoCluster
		case s.runsInSidecar(call):
			err = s.client.Host.Run(call, out)
		case away && isAboutSubscribers(call.Spec):
			out.Raw(fromHome[0])
			fromHome = fromHome[1:]
		default:
			outcome = outcome[size:]
			size, _ = resp.ReplySize(outcome)
			if call.Spec == command.ConfigGet {
				appendSettings(outcome[:size], out)
			} else if out.Raw(outcome[:size]); call.Spec == command.Select && !outcome.IsError() {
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

func (s *session) abort(call *store.Call, _ *resp.Writer) error {
	s.endWatch(false)
	return call.Abort
}
