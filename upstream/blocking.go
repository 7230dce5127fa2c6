package upstream

import (
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A replicationWait is WAIT for a client whose writes went over other connections. WAIT covers only its
// own connection's writes, so a marker key is written first, which follows them in the replication stream.
type replicationWait struct {
	key  string
	args [][]byte
}

func (r *replicationWait) encode(_ *client.Conn, w *resp.Writer) int {
	words{"SET", r.key, "", "PX", "1"}.AppendTo(w)
	w.Command(r.args...)
	return 2
}

func (r *replicationWait) decode(_ *client.Conn, replies []Reply) Reply {
	if replies[0].IsError() {
		return errorReply(resp.Errorf("ERR cannot wait, since the upstream refused a write to %s: %s", r.key, withoutPlainCode(replies[0].Err())))
	}
	return replies[1]
}

const errWrittenElsewhere resp.Error = "ERR the upstream has failed over or restarted since this connection wrote, so those writes may be lost"

// planWait waits on every shard that the client has written to, and gives the least count.
func (s *session) planWait(call *store.Call) merger {
	written := s.written
	if len(written) == 0 {
		s.send(call)
		s.written = nil
		return nil
	}
	if slices.ContainsFunc(written, func(w writtenServer) bool {
		return s.topology.ShardOf(w.node) == nil || w.process != "" && w.process != w.node.Identity.Load().RunID
	}) {
		s.add().reply, s.written = errorReply(errWrittenElsewhere), nil
		return nil
	}
	for _, w := range written {
		o, slot := s.newOp(call), s.topology.ShardOf(w.node).Slot
		o.slot, o.compound = int16(slot), &replicationWait{string(topology.AppendSlotTag([]byte("tiercel:wait:"), slot)), call.Args}
		s.dispatch(o)
	}
	wanted, _ := resp.ParseInt(call.Args[1])
	spec := call.Spec
	return func(ops []op, out *resp.Writer) {
		start := out.Len()
		if least(ops, out); spec == command.Wait && Reply(out.Buf[start:]).Int() >= max(wanted, 1) {
			s.written = nil
		}
	}
}

// unblock ends another client's wait, on the connection that it has borrowed for it.
func (s *session) unblock(call *store.Call, out *resp.Writer) error {
	id, _, err := store.ParseUnblock(call.Args)
	if err != nil {
		return err
	}
	target := s.store.session(id)
	// The wait may still be on its way to the server, which then finds nothing to end.
	for began := time.Now(); target != nil && target.blockedOn.Load() != nil; {
		if reply := target.askToUnblock(wordsOf(call.Args)); reply != nil && !reply.HasPrefix(":0") {
			out.Raw(reply)
			return nil
		}
		if waited := time.Since(began); waited > s.retryTimeout() || !syncx.Sleep(s.store.ctx, max(waited/4, time.Millisecond)) {
			break
		}
	}
	out.Int(0)
	return nil
}

// askToUnblock returns the server's reply, or nil if there is nothing to ask. Any goroutine may call it.
func (s *session) askToUnblock(request words) Reply {
	cn := s.blockedOn.Load()
	if cn == nil {
		return nil
	}
	// Either the second check sees that the wait has ended, or Node.Release sees the count: no later borrower is unblocked.
	cn.Unblocking.Add(1)
	defer cn.Unblocking.Add(-1)
	if s.blockedOn.Load() != cn || !cn.IsEstablished() {
		return nil
	}
	request[2] = strconv.FormatInt(cn.Peer.ClientID, 10)
	replies, err := cn.Node.SharedConn(client.SharedKey{}).Do(request)
	if err != nil {
		return errorReply(unreachable(err))
	}
	return replies[0]
}

// interrupt ends the first call's wait with an error, unless the server has answered it.
func (s *session) interrupt(reason error) {
	for i := range int(s.ops[s.head].parts) {
		o := &s.ops[s.head+i]
		if o.connKind != connBlocking || o.hasArrived() {
			continue
		}
		s.cancelWait(o)
		if o.batch.Err != nil || s.settle(o) && o.reply.HasPrefix("-UNBLOCKED") {
			o.reply = errorReply(reason)
		}
	}
}

// cancelTimeout bounds the wait for a server that does not obey CLIENT UNBLOCK. It leaves a stopping
// process the time to send the reply.
const cancelTimeout = 3 * time.Second

// cancelWait returns once a blocking op has arrived. The server is asked to end the wait, since closing
// the connection would lose a value that it has just popped.
func (s *session) cancelWait(o *op) {
	cn, allowed := o.batch.Conn, true
	s.blockedOn.Store(cn)
	// The command may still be on its way to the server, which then finds nothing to end.
	for began := time.Now(); !o.hasArrived() && time.Since(began) < cancelTimeout; {
		if allowed {
			reply := s.askToUnblock(words{"CLIENT", "UNBLOCK", "", "ERROR"})
			allowed = reply == nil || !reply.IsError()
		}
		if !s.signal.Wait(s.store.ctx, max(time.Since(began)/4, time.Millisecond)) {
			break
		}
	}
	if !o.hasArrived() {
		cn.Close()
	}
	for !o.hasArrived() {
		<-s.signal
	}
}
