package pipeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A retryReason is why an op has no reply and may have to be sent again.
type retryReason struct {
	kind retryKind
	err  error
}

type retryKind uint8

const (
	noRetry    retryKind = iota
	unshared             // the read that it waited for brought nothing
	held                 // it waits for the privateLane
	crowded              // a read whose reply found no memory on a shared connection, where it could not wait for any
	unsent               // no server saw it
	refused              // a server did not run it, for a reason that passes
	redirected           // a server did not run it, and named another
	lost                 // it was sent, and the connection ended before the reply
)

const (
	maxRedirects = 16
	// maxLosses is how often a read is sent again after its connection has ended, for which it may be the cause.
	maxLosses = 3
	// laneWait is how long an op waits for another sender to give a connection back, if there is no room for a new one.
	laneWait = time.Second
)

const errMoving resp.Error = "TRYAGAIN the command was not run, because its key is moving between the upstream's nodes"

// transientErrors are what a server says in place of running a command. They are spelled out, since
// a script can return an error of its own with the same code after it has written.
var transientErrors = []string{
	"-TRYAGAIN Multiple keys request", "-CLUSTERDOWN ", "-LOADING Redis is loading", "-LOADING Valkey is loading",
	"-MASTERDOWN Link with MASTER", "-READONLY You can't write against a read only replica",
}

// IsTransient reports whether a server ran nothing, for a reason that passes.
func IsTransient(reply client.Reply) bool {
	return slices.ContainsFunc(transientErrors, reply.HasPrefix)
}

func (pl *Pipeline) settleAll(ops []Op) bool {
	settled := true
	for i := range ops {
		settled = pl.settle(&ops[i]) && settled
	}
	return settled
}

func (pl *Pipeline) await(o *Op) {
	for !o.hasArrived() {
		<-pl.signal
	}
}

// settle gives an op that has arrived its reply, or else a retry reason.
func (pl *Pipeline) settle(o *Op) bool {
	batch := o.Batch
	switch {
	case o.Reply != nil || o.retry.kind != noRetry:
	case batch == nil:
		o.Reply = o.Fill.Shared()
		if o.Reply == nil {
			o.retry.kind = unshared
		}
	case int(o.end) > batch.Received() && batch.Written:
		o.retry = retryReason{lost, batch.Err}
	case int(o.end) > batch.Received():
		o.retry = retryReason{unsent, batch.Err}
	case int(o.end) > batch.BeforeFailover && o.ConnKind != Replica:
		// A demoted primary's writes are lost, so only its refusals can be believed.
		if !slices.ContainsFunc(batch.Replies(int(o.first), int(o.end)), func(r client.Reply) bool { return pl.isRetryable(o, r) }) {
			o.retry = retryReason{lost, client.ErrDemoted}
		}
	case batch.Longest > 0 && o.isCrowdedOut():
		o.retry.kind = crowded
	case o.Compound == nil:
		if reply := batch.Reply(int(o.first)); reply[0] == '-' && reply.IsNoRoom() {
			o.Reply = o.decode([]client.Reply{reply})
		} else if reply[0] != '-' || !pl.isRetryable(o, reply) {
			o.Reply = reply
		}
	default:
		replies := batch.Replies(int(o.first), int(o.end))
		if slices.ContainsFunc(replies, func(r client.Reply) bool { return pl.isRetryable(o, r) }) {
			break
		}
		o.Reply = o.decode(replies)
		if r, ok := o.Compound.(Retrier); ok && o.Reply.IsError() && r.WantsRetry() {
			o.Reply, o.retry = nil, retryReason{refused, o.Reply.Err()}
		}
	}
	return o.Reply != nil
}

func (pl *Pipeline) isRetryable(o *Op, reply client.Reply) bool {
	n, m := o.Batch.Conn.Node, pl.Router.Topology
	switch moved := reply.HasPrefix("-MOVED "); {
	case pl.Map.IsCluster() && (moved || reply.HasPrefix("-ASK ")):
		fields := strings.Fields(reply.Text())
		colon := strings.LastIndexByte(fields[len(fields)-1], ':')
		slot, err := strconv.ParseUint(fields[min(1, len(fields)-1)], 10, 14)
		if len(fields) != 3 || colon < 0 || err != nil {
			return false
		}
		n.Counts.Redirects.Add(1)
		o.Node, o.asking = m.NodeAt(n.Resolve(fields[2][:colon], fields[2][colon+1:])), !moved
		o.retry = retryReason{redirected, reply.Err()}
		if o.Node.Demoted.Load() {
			o.Node, o.retry = n, retryReason{refused, errMoving} // until a topology refresh shows which of them is right
			m.Refresh()
		} else if moved {
			m.Moved(int(slot), o.Node)
		}
	case IsTransient(reply):
		if reply.HasPrefix("-READONLY") && o.Batch.Conn.IsOpen() {
			n.Reconnect(nil) // the name may lead to the new primary by now
		}
		o.retry = retryReason{refused, reply.Err()}
		m.Refresh()
	case reply.HasPrefix("-ERR Protocol error") && (o.takesLane() || o.hasBorrowedConn() && !IsForeign(o.Spec)):
		o.Batch.Conn.Retire() // the server is closing it, so it must not go back to the pool
		return false
	default:
		return false
	}
	return true
}

// awaitAndRetry waits for every op. It then resends, in order, those that can safely be repeated, and fails
// the others that have no reply. It reports whether any is in flight again.
func (pl *Pipeline) awaitAndRetry() (again bool) {
	pl.Flush()
	ops := pl.Ops()
	for i := range ops {
		pl.await(&ops[i])
	}
	if pl.settleAll(ops) {
		return false
	}
	if pl.retryingSince.IsZero() {
		pl.retryingSince = time.Now()
	}
	pl.failUnretryable(ops)
	rereadBehindWrites(ops)
	if delay := pl.backoff(ops); delay > 0 {
		syncx.Sleep(pl.Router.Topology.Ctx, delay)
	}
	pl.Reroute()
	pl.isolating = slices.ContainsFunc(ops, func(o Op) bool {
		return o.Reply == nil && (o.retry.kind == held || o.retry.kind == lost || o.retry.kind == crowded)
	})
	for i := range ops {
		if o := &ops[i]; o.Reply == nil {
			pl.releaseOp(o)
			o.prepareRetry()
			pl.Dispatch(o)
			again = true
		}
	}
	pl.isolating = false
	pl.Flush()
	return again
}

// backoff is how long to wait before the ops without a reply are sent again.
func (pl *Pipeline) backoff(ops []Op) (delay time.Duration) {
	for i := range ops {
		switch o := &ops[i]; {
		case o.Reply != nil:
		case o.retry.kind == lost:
			delay = max(delay, time.Millisecond<<(3*o.losses))
		case o.retry.kind == refused || o.retry.kind == unsent || o.redirects > 2:
			delay = max(delay, min(max(time.Since(pl.retryingSince)/2, time.Millisecond), client.RedialAfter))
		}
	}
	return delay
}

func (o *Op) prepareRetry() {
	kind := o.retry.kind
	if kind == lost {
		o.losses++
	}
	if kind == redirected {
		o.redirects++
	} else if kind != held && o.Slot != NoSlot {
		o.Node, o.asking = nil, false
	}
	if o.ConnKind == Replica {
		o.ConnKind = Shared
	}
	o.Batch, o.Body, o.Fill, o.retry = nil, nil, nil, retryReason{}
}

// failUnretryable goes backwards, since an op must not run after a later write to one of its keys has.
func (pl *Pipeline) failUnretryable(ops []Op) {
	var later keySet
	for i := len(ops) - 1; i >= 0; i-- {
		o := &ops[i]
		ran := o.Reply != nil && o.Batch != nil || o.retry.kind == lost
		// No write to its key was sent behind a read that was shared, or an op that was held.
		if o.Reply == nil && o.retry.kind != unshared && o.retry.kind != held && (!pl.mayRetry(o) || later.overlaps(o)) {
			o.Reply = o.failure()
			if o.retry.kind == crowded {
				continue
			} else if o.Batch != nil {
				o.Batch.Conn.Node.Counts.Failures.Add(1)
			}
			pl.Router.Failures.Add(1)
		}
		if ran && o.Writes {
			later.add(o)
		}
	}
}

// rereadBehindWrites discards the replies to reads that should have seen a write that is being retried.
func rereadBehindWrites(ops []Op) {
	var pending keySet
	for i := range ops {
		switch o := &ops[i]; {
		case o.Reply == nil && o.Writes:
			pending.add(o)
		case o.Reply != nil && o.Batch != nil && !o.Writes && o.retry.kind == noRetry && pending.overlaps(o):
			o.Reply = nil
		}
	}
}

func (pl *Pipeline) mayRetry(o *Op) bool {
	kind, m := o.retry.kind, pl.Router.Topology
	switch {
	case o.ConnKind == Watching || m.Ctx.Err() != nil || o.RefusedDatabase() != nil:
		return false
	case kind == redirected:
		return o.redirects < maxRedirects
	case kind == lost && (o.Writes || o.ConnKind == Blocking || o.losses == maxLosses):
		return false
	case time.Since(pl.retryingSince) >= pl.retryTimeout:
		return false
	case errors.Is(o.retry.err, client.ErrNoRoomForConn):
		return o.takesLane() && time.Since(pl.retryingSince) < laneWait
	case o.Batch != nil:
		return o.Batch.Conn.Node.Health.CauseAfter(pl.retryTimeout) == nil
	case len(pl.Map.Shards) == 0:
		return m.Discovery.CauseAfter(pl.retryTimeout) == nil
	}
	return len(m.Map().Shards) > 0 && !pl.IsCurrent()
}

// Lost returns the reply to an op that its sender has repeated on a connection that then failed.
func (o *Op) Lost(cause error) client.Reply {
	o.retry = retryReason{lost, cause}
	return o.failure()
}

// failure is the reply to an op that will not be sent again.
func (o *Op) failure() client.Reply {
	switch s := o.retry; {
	case s.kind == crowded:
		return client.NoRoom
	case s.kind == lost && o.Writes:
		return resp.EncodeError(resp.Errorf("ERR the connection to the upstream was lost, and the command may or may not have run: %v", s.err))
	case o.ConnKind == Watching:
		return o.Mode.NullArray() // what was watched may have changed unseen
	case s.kind == lost && o.losses == maxLosses:
		return resp.EncodeError(resp.Errorf("ERR the connection to the upstream was lost on each of %d tries, "+
			"as it is when a reply passes the upstream's client-output-buffer-limit: %v", 1+maxLosses, s.err))
	case s.kind == refused:
		return resp.EncodeError(s.err)
	case s.kind == redirected:
		return resp.EncodeError(errMoving)
	default:
		return resp.EncodeError(client.Unreachable(s.err))
	}
}

// A keySet holds what some ops touch.
type keySet struct {
	keys map[string]bool
	// slots stands for the keys of those that may touch more than they name.
	slots, anyKey map[int]bool
}

// touched returns nil for an op whose keys are not all known.
func (o *Op) touched() []command.Key {
	if o.Compound != nil || o.Spec.Group == command.GroupScripting {
		return nil
	}
	return o.Spec.AppendKeys(nil, o.Args)
}

func (s *keySet) add(o *Op) {
	if s.keys == nil {
		*s = keySet{map[string]bool{}, map[int]bool{}, map[int]bool{}}
	}
	keys := o.touched()
	for _, key := range keys {
		s.keys[unsafex.String(o.Args[key.Index])] = true // the ops outlast the set
	}
	s.anyKey[o.Slot], s.slots[o.Slot] = true, s.slots[o.Slot] || len(keys) == 0
}

func (s *keySet) overlaps(o *Op) bool {
	if o.Spec == nil || !s.anyKey[o.Slot] {
		return false
	}
	keys := o.touched()
	return s.slots[o.Slot] || len(keys) == 0 || slices.ContainsFunc(keys, func(key command.Key) bool { return s.keys[string(o.Args[key.Index])] })
}
