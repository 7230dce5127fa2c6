package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

var wordGet = []byte("GET")

// An mgetKey is one key of an MGET.
type mgetKey struct {
	get     store.Call
	slot    int
	covered bool // by a policy
	loaded  bool
	cached  client.Reply
}

// A slotRead is the keys of an MGET that are in one slot and that clients write. They must be one snapshot.
type slotRead struct {
	keys int
	// uncovered says that L1 can never answer them all, and unsettled that it cannot now.
	uncovered, unsettled bool
}

// planMGet reads each loaded key as GET would. The others are read together for each slot, unless L1 has them all.
func (s *session) planMGet(call *store.Call) merger {
	keys, reads := s.lookUpMGet(call)
	sp, sources := &splitter{whole: call, bySlot: map[int]int{}}, make([]int, len(keys)) // each key's part
	var apart []client.Reply                                                             // what L1 has for the keys that are read alone
	var fills []*mgetKey
	for i := range keys {
		key := &keys[i]
		if read := reads[key.slot]; key.loaded || key.covered && (read.keys == 1 || !read.unsettled) {
			sources[i], sp.parts, apart = len(sp.parts), append(sp.parts, key.get), append(apart, key.cached)
		} else {
			sp.deps = key.get.Dependencies
			sources[i] = sp.addKey(key.slot, call.Args[:1], key.get.Args[1:])
			if !read.uncovered && key.cached == nil && s.l1.MayUse(&key.get) {
				fills = append(fills, key)
			}
		}
	}
	for i := range sp.parts {
		var cached client.Reply
		if sp.parts[i].Spec == command.Get {
			cached, apart = s.l1.Use(apart[0]), apart[1:]
		}
		if cached != nil {
			s.answer(cached)
		} else {
			s.send(&sp.parts[i])
		}
	}
	for _, key := range fills {
		s.send(&key.get) // only so that L1 has it the next time
		ops := s.pipe.Ops()
		ops[len(ops)-1].OnlyFills = true
	}
	return func(ops []pipeline.Op, out *resp.Writer) {
		for i, key := range fills {
			if deps := key.get.Dependencies; len(deps) > 0 && ops[len(sp.parts)+i].Reply.IsNull() {
				deps[0].Hooks.Misses.Add(-1) // both reads have counted it
			}
		}
		mergeMGet(ops[:len(sp.parts)], sp.parts, sources, out)
	}
}

// lookUpMGet looks up MGET's keys in L1.
func (s *session) lookUpMGet(call *store.Call) ([]mgetKey, map[int]slotRead) {
	sp, reads := splitter{deps: call.Dependencies}, map[int]slotRead{}
	keys, gets := make([]mgetKey, len(call.Args)-1), make([][]byte, 0, 2*len(call.Args))
	for i, name := range call.Args[1:] {
		key, deps := &keys[i], sp.takeDependency(name)
		gets = append(gets, wordGet, name)
		key.get, key.slot = store.Call{Request: store.Request{Spec: command.Get, Args: gets[len(gets)-2:]}, Dependencies: deps}, s.pipe.Map.SlotOf(name)
		key.covered, key.loaded = deps != nil || s.namesPolicyKey(call.Args[1+i:][:1]), deps != nil && !deps[0].IsCacheAside()
		if key.covered {
			key.cached = s.l1.Peek(&key.get)
		}
		if key.loaded {
			continue
		}
		read, settled := reads[key.slot], key.cached != nil && s.l1.IsSettled(&key.get)
		reads[key.slot] = slotRead{read.keys + 1, read.uncovered || !key.covered, read.unsettled || !settled}
	}
	return keys, reads
}
