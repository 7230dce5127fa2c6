package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A replicationWait is WAIT for a client whose writes went over other connections. WAIT covers only its
// own connection's writes, so a marker key is written first, which follows them in the replication stream.
type replicationWait struct {
	key  string
	args [][]byte
}

func (r *replicationWait) Encode(_ *client.Conn, w *resp.Writer) int {
	client.Append(w, client.Words{"SET", r.key, "", "PX", "1"})
	w.Command(r.args...)
	return 2
}

func (r *replicationWait) Decode(_ *client.Conn, replies []client.Reply) client.Reply {
	if replies[0].IsError() {
		return resp.EncodeError(resp.Errorf("ERR cannot wait, since the upstream refused a write to %s: %s", r.key, resp.WithoutPlainCode(replies[0].Err())))
	}
	return replies[1]
}

const errWrittenElsewhere resp.Error = "ERR the upstream has failed over or restarted since this connection wrote, so those writes may be lost"

// planWait waits on every shard that the client has written to, and gives the least count.
func (s *session) planWait(call *store.Call) merger {
	written := s.pipe.Written
	if len(written) == 0 {
		s.send(call)
		s.pipe.Written = nil
		return nil
	}
	if slices.ContainsFunc(written, func(w pipeline.WrittenServer) bool {
		return s.pipe.Map.ShardOf(w.Node) == nil || w.RunID != "" && w.RunID != w.Node.Identity.Load().RunID
	}) {
		s.pipe.Written = nil
		return s.answer(resp.EncodeError(errWrittenElsewhere))
	}
	for _, w := range written {
		o, slot := s.newOp(call), s.pipe.Map.ShardOf(w.Node).Slot
		o.Slot, o.Compound = slot, &replicationWait{string(topology.AppendSlotTag([]byte("tiercel:wait:"), slot)), call.Args}
		s.pipe.Dispatch(o)
	}
	wanted, _ := resp.ParseInt(call.Args[1])
	spec := call.Spec
	return func(ops []pipeline.Op, out *resp.Writer) {
		start := out.Len()
		least(ops, out)
		if spec == command.Wait && client.Reply(out.Buf[start:]).Int() >= max(wanted, 1) {
			s.pipe.Written = nil
		}
	}
}

// unblock ends another client's wait, on the connection that it has borrowed for it.
func (s *session) unblock(call *store.Call, out *resp.Writer) error {
	id, _, err := store.ParseUnblock(call.Args)
	if err != nil {
		return err
	}
	if target := s.store.session(id); target != nil {
		out.Raw(target.pipe.Unblock(resp.Strings(call.Args)))
	} else {
		out.Int(0)
	}
	return nil
}
