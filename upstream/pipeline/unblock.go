package pipeline

import (
	"context"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// cancelTimeout bounds the wait for a server that does not obey CLIENT UNBLOCK. It leaves a stopping
// process the time to send the reply.
const cancelTimeout = 3 * time.Second

// NoteBlocked reports whether the first op waits for another client, and if so lets Unblock find it.
func (pl *Pipeline) NoteBlocked() bool {
	o := &pl.ops[pl.head]
	if o.ConnKind != Blocking || o.Batch == nil {
		return false
	}
	pl.blockedOn.Store(o.Batch.Conn)
	return true
}

// Unblock relays another client's CLIENT UNBLOCK of this one, and returns the reply. Any goroutine may call it.
func (pl *Pipeline) Unblock(request client.Words) client.Reply {
	ctx, cancel := context.WithTimeout(pl.Router.Topology.Ctx, pl.retryTimeout)
	defer cancel()
	return pl.unblock(ctx, request, nil, func() bool { return pl.blockedOn.Load() == nil })
}

// Interrupt ends the first call's wait with an error, unless the server has answered it, and reports whether it did.
func (pl *Pipeline) Interrupt(reason error) (ended bool) {
	for i := range pl.firstCall() {
		if o := &pl.ops[pl.head+i]; o.ConnKind == Blocking && !o.hasArrived() {
			pl.cancelWait(o)
			if o.Batch.Err != nil || pl.settle(o) && o.Reply.HasPrefix("-UNBLOCKED") {
				o.Reply, ended = resp.EncodeError(reason), true
			}
		}
	}
	return ended
}

// cancelWait returns once a blocking op has arrived. The server is asked to end the wait, since closing
// the connection would lose a value that it has just popped.
func (pl *Pipeline) cancelWait(o *Op) {
	ctx, cancel := context.WithTimeout(pl.Router.Topology.Ctx, cancelTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, o.Batch.Conn.Close)()
	pl.blockedOn.Store(o.Batch.Conn)
	pl.unblock(ctx, client.Words{"CLIENT", "UNBLOCK", "", "ERROR"}, pl.signal, o.hasArrived)
	pl.await(o)
}

// unblock repeats CLIENT UNBLOCK with backoff until it has an effect or fails, or the wait has ended:
// the blocking command may still be on its way to the server, which then finds nothing to end.
func (pl *Pipeline) unblock(ctx context.Context, request client.Words, wake syncx.Signal, ended func() bool) client.Reply {
	for began := time.Now(); !ended() && ctx.Err() == nil; wake.Wait(ctx, max(time.Since(began)/4, time.Millisecond)) {
		if reply := pl.askToUnblock(request); reply != nil && !reply.HasPrefix(":0") {
			return reply
		}
	}
	return client.Reply(":0\r\n")
}

// askToUnblock returns the server's reply, or nil if there is nothing to ask.
func (pl *Pipeline) askToUnblock(request client.Words) client.Reply {
	cn := pl.blockedOn.Load()
	if cn == nil {
		return nil
	}
	// Either the second check sees that the wait has ended, or Node.Release sees the count: no later borrower is unblocked.
	cn.Unblocking.Add(1)
	defer cn.Unblocking.Add(-1)
	if pl.blockedOn.Load() != cn || !cn.IsEstablished() {
		return nil
	}
	request[2] = strconv.FormatInt(cn.Peer.ClientID, 10)
	return cn.Node.SharedConn(client.SharedKey{}).Relay(request)
}
