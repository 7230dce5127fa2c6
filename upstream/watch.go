package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// watch borrows a connection until the transaction ends. The client's other commands stay on the shared ones.
func (s *session) watch(call *store.Call, out *resp.Writer) error {
	slot := s.pipe.Map.SlotOf(call.Args[1])
	if s.pipe.Watching != nil && slot != s.watchedSlot {
		return errCrossSlot
	}
	args, err := s.rows.PrepareWatch(call)
	if err != nil {
		return err
	}
	o := s.newOp(call)
	defer s.pipe.Retire(1)
	o.Args, o.Slot, o.Writes = args, slot, false
	if !s.joinWatch(o) && (o.ConnKind == pipeline.Shared || s.tracking.IsOn() && s.store.Rows.IsOn()) {
		// On the client's own connection, the transaction that checks a policy's key would end the watch.
		o.ConnKind, o.Caching = pipeline.Dedicated, ""
	}
	s.pipe.Dispatch(o)
	switch reply := s.pipe.Run()[0].Reply; {
	case reply.IsError():
		return reply.Err()
	case reply.IsNull():
		s.pipe.Watching.Close() // the key has moved, so EXEC must fail
	default:
		s.pipe.Watching, s.watchedSlot = o.Batch.Conn, slot
		s.watchedRows.Add(call.Dependencies)
		s.client.Watched.Add(int32(len(call.Args) - 1))
	}
	out.OK()
	return nil
}

// joinWatch sends an op over the watching connection, and reports whether there is one.
func (s *session) joinWatch(o *pipeline.Op) bool {
	cn := s.pipe.Watching
	if cn != nil {
		_ = cn.SetMode(s.pipe.Mode) // a failure ends the connection, and EXEC will say so
		o.ConnKind, o.Node = pipeline.Watching, cn.Node
	}
	return cn != nil
}

// wouldEndWatch reports whether a call must keep off the client's own connection, where the transaction
// that checks its keys would end a watch.
func (s *session) wouldEndWatch(call *store.Call) bool {
	return s.pipe.Own.Has(s.pipe.Watching) && len(call.Dependencies) > 0 && call.Spec.Group != command.GroupTransactions
}

func (s *session) unwatch(_ *store.Call, out *resp.Writer) error {
	s.endWatch(false)
	out.OK()
	return nil
}

// endWatch lets go of the watching connection. Unless an EXEC has run there, it still watches.
func (s *session) endWatch(executed bool) {
	cn := s.pipe.Watching
	if cn == nil {
		return
	}
	s.client.Watched.Store(0)
	s.watchedRows = nil
	s.pipe.Watching = nil
	if !executed {
		cn.SendNoReply(client.Words{"UNWATCH"})
	}
	s.pipe.ReleaseConn(cn, s.pipe.Own.Pinned)
}
