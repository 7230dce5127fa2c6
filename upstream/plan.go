package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/commandinfo"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/script"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// plan gives a call one op or more, and says how to make one reply of theirs.
func (s *session) plan(call *store.Call) merger {
	spec, cluster := call.Spec, s.pipe.Map.IsCluster()
	if spec.Is(command.Admin) {
		if err := commandinfo.CheckRestrictions(call); err != nil {
			return s.answer(resp.EncodeError(err))
		}
	}
	if spec == command.Migrate {
		if err := s.checkMigrate(call); err != nil {
			return s.answer(resp.EncodeError(err))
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
		return func(ops []pipeline.Op, out *resp.Writer) { appendSettings(ops[0].Reply, out) }
	case spec == command.Exec:
		return s.planTransaction(call)
	case spec == command.Wait || spec == command.WaitAOF:
		return s.planWait(call)
	case spec == command.MGet && (cluster || s.namesPolicyKey(call.Args[1:])):
		return s.planMGet(call)
	case !cluster:
	case spec.Tips&command.MultiShard != 0 && spec != command.MSetNX || spec == command.PubSubShardNumSub:
		return s.planBySlot(call)
	case pipeline.IsForeign(spec) && spansSlots(call): // which not every server checks
		return s.answer(resp.EncodeError(errCrossSlot))
	case spec == command.Scan:
		return s.planScan(call)
	case spec.Tips&(command.AllShards|command.AllNodes) != 0 || spec == command.PubSubShardChannels || spec == command.Role:
		r := s.rewriteOf(call)
		for _, sh := range s.pipe.Map.Shards {
			o := s.newOp(call)
			o.Node, o.Slot = sh.Primary, pipeline.NoSlot
			if r != nil {
				o.Compound = script.Alone{Rewrite: r}
			}
			s.pipe.Dispatch(o)
		}
		return mergerOf(spec)
	}
	s.send(call)
	return nil
}

// answer plans a call that the sidecar answers itself.
func (s *session) answer(reply client.Reply) merger {
	s.pipe.Add().Reply = reply
	return nil
}

func (s *session) newOp(call *store.Call) *pipeline.Op {
	o, spec := s.pipe.Add(), call.Spec
	o.Spec, o.Args, o.Mode, o.Writes = spec, call.Args, s.pipe.Mode, !spec.Is(command.ReadOnly)
	o.Stateful = s.pipe.Own.Pinned && runsAny(call, leavesState)
	switch {
	case spec.Is(command.Blocking) && mayWait(call):
		o.ConnKind = pipeline.Blocking
	case interrupts(spec):
		o.ConnKind, o.Mode.DB = pipeline.Dedicated, 0 // a busy server refuses SELECT
	case s.wouldEndWatch(call):
		o.ConnKind = pipeline.Dedicated
	case s.tracking.IsOn():
		o.ConnKind, o.Caching = pipeline.Own, s.tracking.Caching()
	case s.pipe.Own.Pinned:
		o.ConnKind = pipeline.Own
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
	if s.pipe.Map.IsCluster() {
		o.Slot = topology.CommandSlot(call.Spec, call.Args)
	}
	if r := s.rewriteOf(call); r != nil {
		o.Compound = script.Alone{Rewrite: r}
	} else if !o.Writes && call.Spec.FirstKey == 1 && (o.ConnKind == pipeline.Shared || o.ConnKind == pipeline.Own && !s.tracking.IsOn()) {
		switch p := s.l1.PolicyOf(call.Args[1]); {
		case p != nil && !p.Follows() && !s.l1.ShareOrFill(call, o):
			return
		case p == nil && s.store.Topology.ReadFromReplicas && o.ConnKind == pipeline.Shared && s.mayReadReplica(call):
			o.ConnKind = pipeline.Replica
		}
	}
	s.pipe.Dispatch(o)
}

// sendWithDependencies is send for a call whose dependencies are resolved.
func (s *session) sendWithDependencies(call *store.Call) {
	fill, first := s.l1.StartFill(call), &call.Dependencies[0]
	if reply := s.rows.Evaluate(call); reply != nil {
		if fill != nil {
			fill.Keep(reply, first.Load.Version)
		}
		s.answer(reply)
		return
	}
	o, checks := s.newOp(call), s.rows.ChecksFor(call.Spec, call.Dependencies, fill)
	o.Slot = s.pipe.Map.SlotOf(first.Key)
	if o.ConnKind == pipeline.Blocking {
		o.Compound = checks.Wait(call.Args)
	}
	if o.Compound == nil {
		o.Compound = &multiBlock{commands: []multiCommand{{call: call, checks: checks, rewrite: s.rewriteOf(call)}}, single: true}
	}
	if s.pipe.Map.IsCluster() && !checks.AllIn(topology.CommandSlot(call.Spec, call.Args)) {
		o.Reply = resp.EncodeError(errCrossSlot)
		return
	}
	s.pipe.Dispatch(o)
}

// rewriteOf returns nil for a call that is passed on as it is.
func (s *session) rewriteOf(call *store.Call) script.Rewrite {
	r := s.scripts.Rewrite(call, s.pipe.Mode.DB, s.onlyCall)
	s.barrier = s.barrier || script.MayRepeat(r)
	return r
}

// mayReadReplica keeps on the primary what must see the client's latest writes or an unbroken cursor.
func (s *session) mayReadReplica(call *store.Call) bool {
	spec := call.Spec
	return s.pipe.Watching == nil && spec != command.HScan && spec != command.SScan && spec != command.ZScan &&
		(spec != command.MGet || !s.namesPolicyKey(call.Args[2:])) &&
		!s.pipe.HasWritten()
}

func spansSlots(call *store.Call) bool {
	var buffer [4]command.Key
	slot := topology.CommandSlot(call.Spec, call.Args)
	return slices.ContainsFunc(call.Spec.AppendKeys(buffer[:0], call.Args), func(key command.Key) bool { return topology.Slot(call.Args[key.Index]) != slot })
}

func (s *session) namesPolicyKey(keys [][]byte) bool {
	return (s.store.L1.IsOn() || s.store.Rows.IsOn()) && slices.ContainsFunc(keys, func(key []byte) bool { return s.l1.PolicyOf(key) != nil })
}

// A splitter splits a multi-key call, with its dependencies, into one call of the same command for each slot.
type splitter struct {
	whole  *store.Call
	deps   []cache.KeyDependency // of the keys not yet dealt
	parts  []store.Call
	bySlot map[int]int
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
func (sp *splitter) addKey(slot int, head, args [][]byte) int {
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
		return s.answer(resp.EncodeError(resp.WrongArity(call.Spec.Name)))
	} else if rest == 0 || rest == step && first == 1 {
		s.send(call)
		return nil
	}
	if call.Spec == command.PubSubShardNumSub {
		for _, channel := range call.Args[first:] {
			o := s.newOp(&store.Call{Request: store.Request{Spec: call.Spec, Args: append(slices.Clip(call.Args[:first]), channel)}})
			o.Slot = s.pipe.Map.SlotOf(channel)
			s.pipe.Dispatch(o)
		}
		return concatenate
	}
	sp := &splitter{whole: call, deps: call.Dependencies, bySlot: map[int]int{}}
	for args := range slices.Chunk(call.Args[1:], step) {
		sp.addKey(s.pipe.Map.SlotOf(args[0]), call.Args[:1], args)
	}
	for i := range sp.parts {
		s.send(&sp.parts[i])
	}
	return mergerOf(call.Spec)
}

// checkMigrate keeps the sidecars' own keys in place. Read-through does so for those of policies.
func (s *session) checkMigrate(call *store.Call) error {
	for _, key := range call.Spec.AppendKeys(nil, call.Args) {
		if s.store.isOwnKey(call.Args[key.Index]) {
			return store.ErrUnmovable
		}
	}
	return nil
}
