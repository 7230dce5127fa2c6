package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// sendWithNeeds gives one op to a call whose needs are met.
func (s *session) sendWithNeeds(call *store.Call) {
	nc, spec := &s.store.near, call.Spec
	var keep *fill
	if nc.cache != nil && isCacheable(call) {
		if s.misses++; s.mayUseL1(call) {
			if q := nc.ask(call, s.dialect, &s.scratch); nc.admits(s.policyOf(call.Args[1]), &q) {
				q.request = slices.Clone(q.request)
				keep = &fill{near: nc, question: q, sent: s.now}
			}
		}
	}
	if s.isInHand(call) {
		reply := s.store.copies.evaluate(call, s.dialect.resp3)
		if stamp := call.Dependencies[0].Load.Stamp; keep != nil && !reply.isError() && nc.ledger.Current(stamp, s.now) {
			nc.cache.Keep(keep.hash, keep.scope, keep.request, reply, stamp)
		}
		s.add().reply = reply
		return
	}
	guards := s.guardsFor(spec, call.Dependencies)
	if keep != nil && len(guards) == 1 && isAside(&call.Dependencies[0]) {
		if keep.stamp = nc.ledger.Stamp(nc.hash(call.Args[1])).And(guards[0].group.mark); s.table == s.store.table.Load() {
			guards[0].keep, keep.fields = keep, fieldLifeArguments(call)
		}
	}
	o := s.newOp(call)
	if o.slot = s.slotOfKey(call.Dependencies[0].Key); o.way == patientWay && !slices.ContainsFunc(call.Dependencies, hasLoadedRow) {
		o.compound = &guardedWait{bundled{args: call.Args, guards: guards}}
	} else {
		o.compound = &bundle{commands: []bundled{{args: call.Args, guards: guards, rewrite: s.rewriteOf(call, int(s.dialect.db))}}, lone: true}
	}
	if s.table.slots != nil && slices.ContainsFunc(guards, func(g guard) bool { return g.slot != int(slotOf(call)) }) {
		o.reply = errorReply(errCrossSlot)
		return
	}
	s.dispatch(o)
}

// isInHand reports whether a call only reads keys that are loaded, and so needs no more of the upstream.
func (s *session) isInHand(call *store.Call) bool {
	spec := call.Spec
	if !spec.Is(command.ReadOnly) || slices.ContainsFunc(call.Dependencies, func(need cache.KeyDependency) bool {
		return isAside(&need) || s.tracking != nil && need.Load.InKey // the upstream must see the read to track it
	}) {
		return false
	}
	var buffer [4]command.Key
	return spec == command.Get || spec.ID != command.ForeignID && spec.Group != command.GroupScripting && spec != command.SortRO &&
		!spec.Is(command.Blocking) && s.store.opts.Copies.Scratch.Serves(spec) && len(spec.AppendKeys(buffer[:0], call.Args)) == len(call.Dependencies)
}

// A guardedWait is a blocking command, which would not wait inside MULTI, behind the guards that come before it.
// Its loaded keys have no rows, or it would fail at once, so it waits on stand-ins that nothing fills.
type guardedWait struct{ bundled }

func isLoaded(need cache.KeyDependency) bool { return !isAside(&need) }

func hasLoadedRow(need cache.KeyDependency) bool {
	return isLoaded(need) && need.Load.Value.Type != cache.Nil
}

func (g *guardedWait) encode(l *link, w *resp.Writer) (n int) {
	for i := range g.guards {
		if !isLoaded(g.guards[i].need) {
			n += g.guards[i].before(l, w)
		}
	}
	w.Command(divert(g.args, g.guards, isLoaded)...)
	return n + 1
}

func (g *guardedWait) decode(_ *link, replies []Reply) Reply { return replies[len(replies)-1] }
