package upstream

import (
	"bytes"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// watch borrows a link until the transaction ends. The client's other commands stay on the shared ones.
func (s *session) watch(call *store.Call, out *resp.Writer) error {
	slot := s.slotOfKey(call.Args[1])
	if s.watching != nil && slot != s.watchedSlot {
		return errCrossSlot
	}
	if err := s.vetWatched(call); err != nil {
		return err
	}
	o := s.newOp(call)
	defer s.retire(1)
	o.args = s.watchArguments(call)
	if o.slot, o.writes = slot, false; s.watching != nil {
		_ = s.watching.speak(s.dialect) // a failure ends the link, and EXEC will say so
		o.way, o.node = watchingWay, s.watching.node
	} else if o.way == sharedWay || s.tracking != nil && s.store.opts.Copies != nil {
		// On the client's own link, the transaction that guards a policy's key would end the watch.
		o.way, o.caching = borrowedWay, ""
	}
	switch reply := s.runAlone(o); {
	case reply.isError():
		return reply.Err()
	case reply.IsNull():
		s.watching.close() // the key has moved, so EXEC must fail
	default:
		s.watching, s.watchedSlot = o.parcel.link, slot
		s.watchedRows.Add(call.Dependencies)
		s.client.Watched.Add(int32(len(call.Args) - 1))
	}
	out.OK()
	return nil
}

// vetWatched removes the cache-aside values that no longer count. If a later read did, that would look like a change.
func (s *session) vetWatched(call *store.Call) error {
	if !slices.ContainsFunc(call.Dependencies, func(need cache.KeyDependency) bool { return isAside(&need) }) {
		return nil
	}
	c := s.store.errands()
	c.brief = false
	for _, g := range s.guardsFor(call.Spec, call.Dependencies) {
		if isAside(&g.need) {
			c.addErrand(g.db, g.slot, &errand{compose: func(l *link) []words { return []words{g.vetting(l)} }})
		}
	}
	c.run()
	return c.firstFailure()
}

// watchArguments names a loaded key's record in its place. That changes with the copy or the null marker,
// whereas the key also changes whenever a value is laid there for one transaction.
func (s *session) watchArguments(call *store.Call) [][]byte {
	args, needs := slices.Clone(call.Args), call.Dependencies
	for i := 1; len(needs) > 0 && i < len(args); i++ {
		if need := &needs[0]; bytes.Equal(need.Key, args[i]) {
			if needs = needs[1:]; !isAside(need) {
				args[i] = []byte(s.store.copies.placeOfNeed(need).record)
			}
		}
	}
	return args
}

func (s *session) unwatch(_ *store.Call, out *resp.Writer) error {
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
	s.watchedRows = nil
	if s.watching = nil; !executed {
		l.post(words{"UNWATCH"})
	}
	s.giveBack(l, s.isPinned())
}
