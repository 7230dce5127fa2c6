package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot"

// A bundle is a MULTI block, written in one piece so that it can share a link. Around each of the
// client's commands it has the guards for that command's keys.
type bundle struct {
	commands []bundled
	dialect  dialect
	// selects says that the block changes the database, which must be undone for the link's other users.
	// That is its last command, so the block runs only if that can.
	selects bool
	// lone unwraps the reply, for one command that is in a block only for its guards.
	lone bool
}

type bundled struct {
	args   [][]byte
	guards []guard
	at     int // its place in EXEC's reply
}

func (b *bundle) encode(l *link, w *resp.Writer) int {
	words{"MULTI"}.appendTo(w)
	n := 0
	for i := range b.commands {
		c := &b.commands[i]
		for g := range c.guards {
			c.guards[g].at = n
			n += c.guards[g].before(l, w)
		}
		c.at = n
		w.Command(c.args...)
		n++
		for g := range c.guards {
			n += c.guards[g].after(l, w)
		}
	}
	if b.selects {
		b.dialect.selection().appendTo(w)
		n++
	}
	words{"EXEC"}.appendTo(w)
	return n + 2
}

func (b *bundle) decode(l *link, replies []Reply) Reply {
	if err := replies[0].Err(); err != nil {
		if b.selects {
			l.close() // nothing says which database it is in
		}
		return errorReply(resp.Errorf("ERR the upstream refused MULTI, so the commands may have run one by one: %s", withoutPlainCode(err)))
	}
	outcome := replies[len(replies)-1]
	if refusal := firstError(replies[:len(replies)-1]); refusal != nil {
		// A direct client would have seen the cause when the command was queued.
		if b.lone {
			return refusal
		}
		return errorReply(resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(refusal.Err())))
	}
	if outcome.isError() || outcome.IsNull() || !slices.ContainsFunc(b.commands, func(c bundled) bool { return len(c.guards) > 0 }) {
		return outcome
	}
	var w resp.Writer
	if !b.lone {
		w.Array(len(b.commands))
	}
	results := outcome.Items()
	for _, c := range b.commands {
		reply := results[c.at]
		for g := range c.guards {
			reply = c.guards[g].review(l, results, reply)
		}
		w.Raw(reply)
	}
	return w.Buf
}

// staysHere reports whether the sidecar answers a command of a transaction itself.
func (s *session) staysHere(call *l2.Call) bool {
	return call.Reply != nil || !s.store.Serves(call.Spec) || call.Spec.Group == command.GroupCluster
}

func (s *session) planTransaction(exec *l2.Call) merger {
	b, queued, needs := &bundle{dialect: s.dialect}, exec.Queued, exec.Needs
	slot, err := s.slotOfTransaction(queued)
	writes := false
	for i := range queued {
		call := &queued[i]
		own := needs[:len(call.Needs)]
		needs = needs[len(own):]
		switch spec := call.Spec; {
		case s.staysHere(call):
			continue
		case spec == command.Select:
			b.selects = true
		case treatments[spec.ID].solo != nil && spec != command.Unwatch:
			err = resp.Errorf("EXECABORT Transaction discarded because of: %s cannot be relayed inside a transaction", spec)
		}
		writes = writes || !call.Spec.Is(command.ReadOnly)
		b.commands = append(b.commands, bundled{args: call.Args, guards: s.guardsFor(call.Spec, own)})
	}
	if err == nil {
		err = s.checkMulti()
	}
	if err != nil {
		s.endWatch(false)
		s.add().reply = errorReply(err)
		return nil
	}
	o := s.newOp(exec)
	if o.compound, o.slot, o.writes = b, slot, writes; s.watching != nil {
		_ = s.watching.speak(s.dialect) // a failure ends the link, and with it the transaction
		o.way, o.node = watchingWay, s.watching.node
	}
	s.dispatch(o)
	return func(ops []op, out *resp.Writer) { s.answerTransaction(queued, ops[0].reply, out) }
}

// checkMulti tries an empty transaction first, since the commands behind a MULTI that is refused would run.
func (s *session) checkMulti() error {
	if s.store.allowsMulti.Load() {
		return nil
	}
	s.flush()
	c := s.store.errands()
	c.addErrand(0, homeSlot, &errand{atomic: true})
	c.run()
	reply := c.ops[0].reply
	if reply.begins("-NOPERM") || reply.begins("-ERR unknown command") {
		return resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(reply.Err()))
	}
	s.store.allowsMulti.Store(!reply.isError())
	return nil
}

// slotOfTransaction returns the one slot that a transaction and its watch use.
func (s *session) slotOfTransaction(queued []l2.Call) (int16, error) {
	if s.table.slots == nil {
		return homeSlot, nil
	}
	slot := int16(noSlot)
	if s.watching != nil {
		slot = s.watchedSlot
	}
	var keys []command.Key
	for i := range queued {
		call := &queued[i]
		if s.staysHere(call) {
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
func (s *session) answerTransaction(queued []l2.Call, outcome Reply, out *resp.Writer) {
	token, size, _ := resp.NextToken(outcome)
	if token.Kind != '*' {
		out.Raw(outcome)
		return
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
		case s.staysHere(call):
			err = s.client.Host.Run(call, out)
		default:
			outcome = outcome[size:]
			size, _ = resp.ReplySize(outcome)
			if call.Spec == command.ConfigGet {
				appendSettings(outcome[:size], out)
			} else if out.Raw(outcome[:size]); call.Spec == command.Select && !outcome.isError() {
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

func (s *session) abort(call *l2.Call, _ *resp.Writer) error {
	s.endWatch(false)
	return call.Abort
}

// runAlone sends an op and waits for its reply. The caller retires it.
func (s *session) runAlone(o *op) Reply {
	s.dispatch(o)
	s.run()
	return o.reply
}

// watch borrows a link until the transaction ends. The client's other commands stay on the shared ones.
func (s *session) watch(call *l2.Call, out *resp.Writer) error {
	slot := s.slotOfKey(call.Args[1])
	if s.watching != nil && slot != s.watchedSlot {
		return errCrossSlot
	}
	o := s.newOp(call)
	defer s.retire(1)
	if o.slot, o.writes = slot, false; s.watching != nil {
		_ = s.watching.speak(s.dialect) // a failure ends the link, and EXEC will say so
		o.way, o.node = watchingWay, s.watching.node
	} else if o.way == sharedWay {
		o.way = borrowedWay
	}
	switch reply := s.runAlone(o); {
	case reply.isError():
		return reply.Err()
	case reply.IsNull():
		s.watching.close() // the key has moved, so EXEC must fail
	default:
		s.watching, s.watchedSlot = o.parcel.link, slot
		s.client.Watched.Add(int32(len(call.Args) - 1))
	}
	out.OK()
	return nil
}

func (s *session) unwatch(_ *l2.Call, out *resp.Writer) error {
	s.endWatch(false)
	out.OK()
	return nil
}

// endWatch lets go of the watching link. Unless an EXEC has run there, it still watches.
func (s *session) endWatch(executed bool) {
	l := s.watching
	if l == nil {
		return
	}
	s.client.Watched.Store(0)
	if s.watching = nil; !executed {
		l.post(words{"UNWATCH"})
	}
	if s.own[l.node] != l {
		l.node.giveBack(l)
	}
}

// selectDB lets the upstream judge the number. Later commands take the links that are in that database.
func (s *session) selectDB(call *l2.Call, out *resp.Writer) error {
	o := s.add()
	defer s.retire(1)
	db, valid := resp.ParseInt(call.Args[1])
	_, known := s.store.databases.Load(db)
	if o.compound = (&errand{requests: []words{wordsOf(call.Args)}}); valid && known {
		o.dialect = dialect{int32(db), s.dialect.resp3}
	} else {
		o.way = borrowedWay // the upstream's user may be allowed into a database and not back
	}
	if reply := s.runAlone(o); reply.isError() {
		return reply.Err()
	}
	if o.way == borrowedWay {
		o.parcel.link.retire()
		s.store.databases.Store(db, true)
	}
	s.useDatabase(call.Args[1])
	out.OK()
	return nil
}

func (s *session) useDatabase(number []byte) {
	db, _ := resp.ParseInt(number)
	s.dialect.db = int32(db)
	s.client.DB.Store(int32(db))
}
