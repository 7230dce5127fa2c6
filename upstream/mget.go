package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var wordGet = []byte("GET")

// An mgetKey is one key of an MGET.
type mgetKey struct {
	get     store.Call
	slot    int16
	covered bool // by a policy
	loaded  bool
	cached  Reply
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
	sp, sources := &splitter{whole: call, bySlot: map[int16]int{}}, make([]int, len(keys)) // each key's part
	var apart, fills []*mgetKey
	for i := range keys {
		key := &keys[i]
		if read := reads[key.slot]; key.loaded || key.covered && (read.keys == 1 || !read.unsettled) {
			sources[i], sp.parts, apart = len(sp.parts), append(sp.parts, key.get), append(apart, key)
		} else {
			sp.deps = key.get.Dependencies
			sources[i] = sp.addKey(key.slot, call.Args[:1], key.get.Args[1:])
			if !read.uncovered && key.cached == nil && s.mayUseL1(&key.get) {
				fills = append(fills, key)
			}
		}
	}
	for i := range sp.parts {
		if part := &sp.parts[i]; part.Spec != command.Get {
			s.send(part)
		} else {
			s.sendKey(apart[0])
			apart = apart[1:]
		}
	}
	for _, key := range fills {
		s.send(&key.get) // only so that L1 has it the next time
	}
	return func(ops []op, out *resp.Writer) {
		for i, key := range fills {
			if deps := key.get.Dependencies; len(deps) > 0 && ops[len(sp.parts)+i].reply.IsNull() {
				deps[0].Hooks.Misses.Add(-1) // both reads have counted it
			}
		}
		mergeMGet(ops[:len(sp.parts)], sp.parts, sources, out)
	}
}

// lookUpMGet looks up MGET's keys in L1. A multi-key write is announced after a read may have seen it, so L1 can hold
// some keys from before it and some from after. Entries older than the last heartbeat cannot be torn like that.
func (s *session) lookUpMGet(call *store.Call) ([]mgetKey, map[int16]slotRead) {
	nc, sp, reads := &s.store.near, splitter{deps: call.Dependencies}, map[int16]slotRead{}
	keys, gets := make([]mgetKey, len(call.Args)-1), make([][]byte, 0, 2*len(call.Args))
	lastBeat := nc.validUntil.Load() - s.store.opts.MaxLag.Milliseconds()
	for i, name := range call.Args[1:] {
		key, deps := &keys[i], sp.takeDependency(name)
		gets = append(gets, wordGet, name)
		key.get, key.slot = store.Call{Request: store.Request{Spec: command.Get, Args: gets[len(gets)-2:]}, Dependencies: deps}, s.slotOfKey(name)
		key.covered, key.loaded = deps != nil || s.namesPolicyKey(call.Args[1+i:][:1]), deps != nil && !isCacheAside(&deps[0])
		if key.covered {
			key.cached = s.peekL1(&key.get)
		}
		if key.loaded {
			continue
		}
		read, settled := reads[key.slot], false
		if key.cached != nil {
			k := nc.keyOf(&key.get, s.mode, &s.scratch)
			settled = nc.keptAtOf(&k).Load() < lastBeat
		}
		reads[key.slot] = slotRead{read.keys + 1, read.uncovered || !key.covered, read.unsettled || !settled}
	}
	return keys, reads
}

func (s *session) sendKey(key *mgetKey) {
	if s.lastWasHit = key.cached != nil; s.lastWasHit {
		s.add().reply = key.cached
		s.hits++
	} else {
		s.send(&key.get)
	}
}
