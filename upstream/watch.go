package upstream

import (
	"bytes"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// watch borrows a connection until the transaction ends. The client's other commands stay on the shared ones.
func (s *session) watch(call *store.Call, out *resp.Writer) error {
	slot := s.slotOfKey(call.Args[1])
	if s.watching != nil && slot != s.watchedSlot {
		return errCrossSlot
	}
	if err := s.dropStaleWatched(call); err != nil {
		return err
	}
	o := s.newOp(call)
	defer s.retire(1)
	o.args = s.watchArguments(call)
	if o.slot, o.writes = slot, false; s.watching != nil {
		_ = s.watching.SetMode(s.mode) // a failure ends the connection, and EXEC will say so
		o.connKind, o.node = connWatching, s.watching.Node
	} else if o.connKind == connShared || s.tracking != nil && s.store.opts.Copies != nil {
		// On the client's own connection, the transaction that checks a policy's key would end the watch.
		o.connKind, o.caching = connDedicated, ""
	}
	switch reply := s.runAlone(o); {
	case reply.IsError():
		return reply.Err()
	case reply.IsNull():
		s.watching.Close() // the key has moved, so EXEC must fail
	default:
		s.watching, s.watchedSlot = o.batch.Conn, slot
		s.watchedRows.Add(call.Dependencies)
		s.client.Watched.Add(int32(len(call.Args) - 1))
	}
	out.OK()
	return nil
}

// dropStaleWatched removes the cache-aside values that no longer count. If a later read did, that would look like a change.
func (s *session) dropStaleWatched(call *store.Call) error {
	if !slices.ContainsFunc(call.Dependencies, func(dep cache.KeyDependency) bool { return isCacheAside(&dep) }) {
		return nil
	}
	pl := s.store.internalPipeline()
	pl.failFast = false
	for _, check := range s.checksFor(call.Spec, call.Dependencies) {
		if isCacheAside(&check.dep) {
			pl.addInternal(check.db, check.slot, &internalRequest{compose: func(cn *client.Conn) []words { return []words{check.dropIfStaleRequest(cn)} }})
		}
	}
	pl.run()
	return pl.firstFailure()
}

// watchArguments names a loaded key's record in its place. That changes with the copy or the negative entry,
// whereas the key also changes whenever a value is overlaid there for one transaction.
func (s *session) watchArguments(call *store.Call) [][]byte {
	args, deps := slices.Clone(call.Args), call.Dependencies
	for i := 1; len(deps) > 0 && i < len(args); i++ {
		if dep := &deps[0]; bytes.Equal(dep.Key, args[i]) {
			if deps = deps[1:]; !isCacheAside(dep) {
				args[i] = []byte(s.store.copies.locateDependency(dep).record)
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

// endWatch lets go of the watching connection. Unless an EXEC has run there, it still watches.
func (s *session) endWatch(executed bool) {
	cn := s.watching
	if cn == nil {
		return
	}
	s.client.Watched.Store(0)
	s.watchedRows = nil
	if s.watching = nil; !executed {
		cn.SendNoReply(words{"UNWATCH"})
	}
	s.releaseConn(cn, s.isPinned())
}
