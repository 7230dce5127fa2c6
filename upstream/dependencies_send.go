package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// sendWithDependencies gives one op to a call whose dependencies are resolved.
func (s *session) sendWithDependencies(call *store.Call) {
	nc, spec := &s.store.near, call.Spec
	var keep *fill
	if nc.cache != nil && isCacheable(call) {
		if s.misses++; s.mayUseL1(call) {
			if k := nc.keyOf(call, s.mode, &s.scratch); nc.admits(s.policyOf(call.Args[1]), &k) {
				k.Request = slices.Clone(k.Request)
				keep = &fill{near: nc, Lookup: k, sent: s.now}
			}
		}
	}
	if s.canRunLocally(call) {
		reply := s.store.copies.evaluate(call, s.mode.RESP3)
		if stamp := call.Dependencies[0].Load.Version; keep != nil && !reply.IsError() && nc.versions.Current(stamp, s.now) {
			nc.cache.Fill(&keep.Lookup, reply, stamp)
		}
		s.add().reply = reply
		return
	}
	checks := s.checksFor(spec, call.Dependencies)
	if keep != nil && len(checks) == 1 && isCacheAside(&call.Dependencies[0]) {
		if keep.stamp = nc.versions.Of(nc.hash(call.Args[1])).And(checks[0].group.mark); s.topology == s.store.topology.Load() {
			checks[0].l1Fill, keep.fields = keep, fieldLifeArguments(call)
		}
	}
	o := s.newOp(call)
	if o.slot = s.slotOfKey(call.Dependencies[0].Key); o.connKind == connBlocking && !slices.ContainsFunc(call.Dependencies, hasLoadedRow) {
		o.compound = &checkedWait{multiCommand{args: call.Args, checks: checks}}
	} else {
		o.compound = &multiBlock{commands: []multiCommand{{args: call.Args, checks: checks, rewrite: s.rewriteOf(call, int(s.mode.DB))}}, single: true}
	}
	if s.topology.Slots != nil && slices.ContainsFunc(checks, func(check policyCheck) bool { return check.slot != int(slotOf(call)) }) {
		o.reply = errorReply(errCrossSlot)
		return
	}
	s.dispatch(o)
}

// canRunLocally reports whether a call only reads rows that are already loaded.
func (s *session) canRunLocally(call *store.Call) bool {
	spec := call.Spec
	if !spec.Is(command.ReadOnly) || slices.ContainsFunc(call.Dependencies, func(dep cache.KeyDependency) bool {
		return isCacheAside(&dep) || s.tracking != nil && dep.Load.InKey // the upstream must see the read to track it
	}) {
		return false
	}
	var buffer [4]command.Key
	return spec == command.Get || spec.ID != command.ForeignID && spec.Group != command.GroupScripting && spec != command.SortRO &&
		!spec.Is(command.Blocking) && s.store.opts.Copies.Scratch.Serves(spec) && len(spec.AppendKeys(buffer[:0], call.Args)) == len(call.Dependencies)
}

// A checkedWait is a blocking command behind its policy checks. It is no multiBlock, as it would not block inside MULTI.
// Its loaded keys have no rows, or it would fail at once, so it waits on stand-ins that nothing fills.
type checkedWait struct{ multiCommand }

func isLoaded(dep cache.KeyDependency) bool { return !isCacheAside(&dep) }

func hasLoadedRow(dep cache.KeyDependency) bool {
	return isLoaded(dep) && dep.Load.Value.Type != cache.Nil
}

func (g *checkedWait) encode(cn *client.Conn, w *resp.Writer) (n int) {
	for i := range g.checks {
		if !isLoaded(g.checks[i].dep) {
			n += g.checks[i].appendBefore(cn, w)
		}
	}
	w.Command(substituteKeys(g.args, g.checks, isLoaded)...)
	return n + 1
}

func (g *checkedWait) decode(_ *client.Conn, replies []Reply) Reply { return replies[len(replies)-1] }
