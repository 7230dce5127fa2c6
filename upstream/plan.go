package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// plan gives a call one op or more, and says how to make one reply of theirs.
func (s *session) plan(call *store.Call) merger {
	spec, cluster := call.Spec, s.topology.Slots != nil
	if spec.Is(command.Admin) {
		if err := checkRestrictions(call); err != nil {
			return s.answer(errorReply(err))
		}
	}
	if spec == command.ConfigResetStat {
		s.configure(call)
	}
	switch {
	case (spec == command.ConfigGet || spec == command.ConfigSet) && isOwnSetting(call):
		return s.answer(s.configure(call))
	case spec == command.ConfigGet:
		s.send(call)
		return func(ops []op, out *resp.Writer) { appendSettings(ops[0].reply, out) }
	case spec == command.Exec:
		return s.planTransaction(call)
	case spec == command.Wait || spec == command.WaitAOF:
		return s.planWait(call)
	case spec == command.MGet && (cluster || s.namesPolicyKey(call.Args[1:])):
		return s.planMGet(call)
	case !cluster:
	case spec.Tips&command.MultiShard != 0 && spec != command.MSetNX || spec == command.PubSubShardNumSub:
		return s.planBySlot(call)
	case isForeignCommand(spec) && spansSlots(call): // which not every server checks
		return s.answer(errorReply(errCrossSlot))
	case spec == command.Scan:
		return s.planScan(call)
	case spec.Tips&(command.AllShards|command.AllNodes) != 0 || spec == command.PubSubShardChannels || spec == command.Role:
		r := s.rewriteOf(call, int(s.mode.DB))
		for _, sh := range s.topology.Shards {
			o := s.newOp(call)
			if o.node, o.slot = sh.Primary, noSlot; r != nil {
				o.compound = rewritten{r}
			}
			s.dispatch(o)
		}
		return mergerOf(spec)
	}
	s.send(call)
	return nil
}

// answer plans a call that the sidecar answers itself.
func (s *session) answer(reply Reply) merger {
	s.add().reply = reply
	return nil
}

func (s *session) newOp(call *store.Call) *op {
	o, spec := s.add(), call.Spec
	o.spec, o.args, o.mode, o.writes = spec, call.Args, s.mode, !spec.Is(command.ReadOnly)
	o.stateful = s.isPinned() && runsAny(call, leavesState)
	switch {
	case spec.Is(command.Blocking) && mayWait(call):
		o.connKind = connBlocking
	case interrupts(spec):
		o.connKind, o.mode.DB = connDedicated, 0 // a busy server refuses SELECT
	case s.wouldEndWatch(call):
		o.connKind = connDedicated
	case s.tracking != nil:
		o.connKind, o.caching = connOwn, s.tracking.request(s)
	case s.isPinned():
		o.connKind = connOwn
	}
	return o
}

// send gives a call, or a part of one, a single op.
func (s *session) send(call *store.Call) {
	if len(call.Dependencies) > 0 {
		s.sendWithDependencies(call)
		return
	}
	o := s.newOp(call)
	if s.topology.Slots != nil {
		o.slot = slotOf(call)
	}
	if r := s.rewriteOf(call, int(s.mode.DB)); r != nil {
		o.compound = rewritten{r}
	} else if !o.writes && call.Spec.FirstKey == 1 && (o.connKind == connShared || o.connKind == connOwn && s.tracking == nil) {
		if p := s.policyOf(call.Args[1]); p != nil {
			if !s.readForL1(call, o, p) {
				return
			}
		} else if s.store.opts.ReadFromReplicas && o.connKind == connShared && s.mayReadReplica(call) {
			o.connKind = connReplica
		}
	}
	s.dispatch(o)
}

// mayReadReplica keeps on the primary what must see the client's latest writes or an unbroken cursor.
func (s *session) mayReadReplica(call *store.Call) bool {
	spec := call.Spec
	return s.watching == nil && spec != command.HScan && spec != command.SScan && spec != command.ZScan &&
		(spec != command.MGet || !s.namesPolicyKey(call.Args[2:])) &&
		!slices.ContainsFunc(s.routes, func(r route) bool { return r.wrote })
}

// slotOf returns the slot of a call's first key. If the others are elsewhere, the upstream says CROSSSLOT.
func slotOf(call *store.Call) int16 {
	spec := call.Spec
	if spec.FirstKey > 0 && !spec.Is(command.MovableKeys) {
		return int16(topology.Slot(call.Args[spec.FirstKey]))
	}
	var buffer [4]command.Key
	if keys := spec.AppendKeys(buffer[:0], call.Args); len(keys) > 0 {
		return int16(topology.Slot(call.Args[keys[0].Index]))
	} else if spec == command.SPublish {
		return int16(topology.Slot(call.Args[1]))
	}
	return homeSlot
}

func spansSlots(call *store.Call) bool {
	var buffer [4]command.Key
	slot := int(slotOf(call))
	return slices.ContainsFunc(call.Spec.AppendKeys(buffer[:0], call.Args), func(key command.Key) bool { return topology.Slot(call.Args[key.Index]) != slot })
}

func (s *session) slotOfKey(key []byte) int16 {
	if s.topology.Slots == nil {
		return homeSlot
	}
	return int16(topology.Slot(key))
}

func (s *session) namesPolicyKey(keys [][]byte) bool {
	if s.store.near.cache == nil && s.store.opts.Copies == nil {
		return false
	}
	return slices.ContainsFunc(keys, func(key []byte) bool { return s.policyOf(key) != nil })
}

// A splitter splits a multi-key call, with its dependencies, into one call of the same command for each slot.
type splitter struct {
	whole  *store.Call
	deps   []cache.KeyDependency // of the keys not yet dealt
	parts  []store.Call
	bySlot map[int16]int
}

func (sp *splitter) takeDependency(key []byte) []cache.KeyDependency {
	if len(sp.deps) == 0 || string(sp.deps[0].Key) != string(key) {
		return nil
	}
	dep := sp.deps[:1:1]
	sp.deps = sp.deps[1:]
	return dep
}

// addKey adds a key and what follows it to its slot's part, and returns that part's number.
func (sp *splitter) addKey(slot int16, head, args [][]byte) int {
	n, known := sp.bySlot[slot]
	if !known {
		n, sp.bySlot[slot] = len(sp.parts), len(sp.parts)
		sp.parts = append(sp.parts, store.Call{Request: store.Request{Spec: sp.whole.Spec, Args: slices.Clip(head)}})
	}
	part := &sp.parts[n]
	part.Args, part.Dependencies = append(part.Args, args...), append(part.Dependencies, sp.takeDependency(args[0])...)
	return n
}

// planBySlot splits DEL, MSET and their like.
func (s *session) planBySlot(call *store.Call) merger {
	first, step := 1, 1
	switch call.Spec {
	case command.MSet:
		step = 2
	case command.PubSubShardNumSub:
		first = 2
	}
	if rest := len(call.Args) - first; rest%step != 0 {
		return s.answer(errorReply(resp.WrongArity(call.Spec.Name)))
	} else if rest == 0 || rest == step && first == 1 {
		s.send(call)
		return nil
	}
	if call.Spec == command.PubSubShardNumSub {
		for _, channel := range call.Args[first:] {
			o := s.newOp(&store.Call{Request: store.Request{Spec: call.Spec, Args: append(slices.Clip(call.Args[:first]), channel)}})
			o.slot = s.slotOfKey(channel)
			s.dispatch(o)
		}
		return concatenate
	}
	sp := &splitter{whole: call, deps: call.Dependencies, bySlot: map[int16]int{}}
	for args := range slices.Chunk(call.Args[1:], step) {
		sp.addKey(s.slotOfKey(args[0]), call.Args[:1], args)
	}
	for i := range sp.parts {
		s.send(&sp.parts[i])
	}
	return mergerOf(call.Spec)
}
