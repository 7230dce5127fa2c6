package upstream

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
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
	unsent               // no server saw it
	refused              // a server did not run it, for a reason that passes
	redirected           // a server did not run it, and named another
	lost                 // it was sent, and the connection ended before the reply
)

const maxRedirects = 16

const errMoving resp.Error = "TRYAGAIN the command was not run, because its key is moving between the upstream's nodes"

// transientErrors are what a server says in place of running a command. They are spelled out, since
// a script can return an error of its own with the same code after it has written.
var transientErrors = []string{
	"-TRYAGAIN Multiple keys request", "-CLUSTERDOWN ", "-LOADING Redis is loading", "-LOADING Valkey is loading",
	"-MASTERDOWN Link with MASTER", "-READONLY You can't write against a read only replica",
}

// settle gives an op that has arrived its reply, or else a retry reason.
func (pl *pipeline) settle(o *op) bool {
	batch := o.batch
	switch {
	case o.reply != nil || o.retry.kind != noRetry:
	case batch == nil:
		if o.reply = o.fill.shared(); o.reply == nil {
			o.retry.kind = unshared
		}
	case int(o.end) > batch.Received() && batch.Written:
		o.retry = retryReason{lost, batch.Err}
	case int(o.end) > batch.Received():
		o.retry = retryReason{unsent, batch.Err}
	case int(o.end) > batch.BeforeFailover && o.connKind != connReplica:
		// A demoted primary's writes are lost, so only its refusals can be believed.
		if !slices.ContainsFunc(batch.Replies(int(o.first), int(o.end)), func(r Reply) bool { return pl.isRetryable(o, r) }) {
			o.retry = retryReason{lost, client.ErrDemoted}
		}
	case o.compound == nil:
		if reply := batch.Reply(int(o.first)); reply[0] != '-' || !pl.isRetryable(o, reply) {
			o.reply = reply
		}
	default:
		replies := batch.Replies(int(o.first), int(o.end))
		if slices.ContainsFunc(replies, func(r Reply) bool { return pl.isRetryable(o, r) }) {
			break
		}
		if reply := o.compound.decode(batch.Conn, replies); reply.IsError() && o.wantsRetry() {
			o.retry = retryReason{refused, reply.Err()}
		} else {
			o.reply = reply
		}
	}
	return o.reply != nil
}

func (pl *pipeline) isRetryable(o *op, reply Reply) bool {
	n := o.batch.Conn.Node
	switch moved := reply.HasPrefix("-MOVED "); {
	case pl.topology.Slots != nil && (moved || reply.HasPrefix("-ASK ")):
		fields := strings.Fields(reply.Text())
		colon := strings.LastIndexByte(fields[len(fields)-1], ':')
		slot, err := strconv.ParseUint(fields[min(1, len(fields)-1)], 10, 14)
		if len(fields) != 3 || colon < 0 || err != nil {
			return false
		}
		n.Counts.Redirects.Add(1)
		o.node, o.asking = pl.store.nodeAt(n.Resolve(fields[2][:colon], fields[2][colon+1:])), !moved
		if o.retry = (retryReason{redirected, reply.Err()}); o.node.Demoted.Load() {
			o.node, o.retry = n, retryReason{refused, errMoving} // until a topology refresh shows which of them is right
			pl.store.wantRefresh.Wake()
		} else if moved {
			pl.store.applyMoved(int(slot), o.node)
		}
	case slices.ContainsFunc(transientErrors, reply.HasPrefix):
		if reply.HasPrefix("-READONLY") && o.batch.Conn.IsOpen() {
			n.Reconnect(nil) // the name may lead to the new primary by now
		}
		o.retry = retryReason{refused, reply.Err()}
		pl.store.wantRefresh.Wake()
	default:
		return false
	}
	return true
}

// applyMoved updates one slot after a MOVED redirect, and asks for a topology refresh.
func (s *Store) applyMoved(slot int, to *client.Node) {
	s.wantRefresh.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topology.Load()
	if i := slices.IndexFunc(t.Shards, func(sh topology.Shard) bool { return sh.Primary == to }); i >= 0 && t.Slots != nil && int(t.Slots[slot]) != i+1 {
		slots := *t.Slots
		slots[slot] = uint16(i + 1)
		s.topology.Store(&topology.Map{Shards: t.Shards, Slots: &slots})
	}
}

// retry resends, in order, the ops that can safely be repeated, and fails the others that have no reply.
// Every op must have arrived. It reports whether any is in flight again.
func (pl *pipeline) retry() (again bool) {
	ops, unsettled := pl.ops[pl.head:], false
	for i := range ops {
		unsettled = !pl.settle(&ops[i]) || unsettled
	}
	if !unsettled {
		return false
	}
	if pl.retryingSince.IsZero() {
		pl.retryingSince = time.Now()
	}
	pl.failUnretryable(ops)
	rereadBehindWrites(ops)
	if slices.ContainsFunc(ops, func(o op) bool { return o.retry.kind == refused || o.retry.kind == unsent || o.redirects > 2 }) {
		syncx.Sleep(pl.store.ctx, min(max(time.Since(pl.retryingSince)/2, time.Millisecond), client.RedialAfter))
	}
	pl.reroute()
	for i := range ops {
		if o := &ops[i]; o.reply == nil {
			if o.batch != nil {
				pl.releaseOp(o)
			}
			if o.retry.kind == redirected {
				o.redirects++
			} else if o.slot != noSlot {
				o.node, o.asking = nil, false
			}
			if o.connKind == connReplica {
				o.connKind = connShared
			}
			o.batch, o.fill, o.retry, again = nil, nil, retryReason{}, true
			pl.dispatch(o)
		}
	}
	pl.flush()
	return again
}

// failUnretryable goes backwards, since an op must not run after a later write to one of its keys has.
func (pl *pipeline) failUnretryable(ops []op) {
	var later keySet
	for i := len(ops) - 1; i >= 0; i-- {
		o := &ops[i]
		ran := o.reply != nil && o.batch != nil || o.retry.kind == lost
		// No write to its key was sent behind a read that was shared.
		if o.reply == nil && o.retry.kind != unshared && (!pl.mayRetry(o) || later.overlaps(o)) {
			if o.reply = o.failure(); o.batch != nil {
				o.batch.Conn.Node.Counts.Failures.Add(1)
			}
			pl.store.failures.Add(1)
		}
		if ran && o.writes {
			later.add(o)
		}
	}
}

// rereadBehindWrites discards the replies to reads that should have seen a write that is being retried.
func rereadBehindWrites(ops []op) {
	var pending keySet
	for i := range ops {
		switch o := &ops[i]; {
		case o.reply == nil && o.writes:
			pending.add(o)
		case o.reply != nil && o.batch != nil && !o.writes && o.retry.kind == noRetry && pending.overlaps(o):
			o.reply = nil
		}
	}
}

func (pl *pipeline) mayRetry(o *op) bool {
	kind := o.retry.kind
	switch {
	case o.connKind == connWatching || pl.store.ctx.Err() != nil || o.batch != nil && o.batch.OverLimit || o.refusedDatabase() != nil:
		return false
	case kind == redirected:
		return o.redirects < maxRedirects
	case kind == lost && (o.writes || o.connKind == connBlocking):
		return false
	case time.Since(pl.retryingSince) >= pl.retryTimeout():
		return false
	case o.batch != nil:
		return o.batch.Conn.Node.Health.CauseAfter(pl.retryTimeout()) == nil
	case len(pl.topology.Shards) == 0:
		return pl.store.discovery.CauseAfter(pl.retryTimeout()) == nil
	}
	return len(pl.store.topology.Load().Shards) > 0 && pl.store.topology.Load() != pl.topology
}

// failure is the reply to an op that will not be sent again.
func (o *op) failure() Reply {
	switch s := o.retry; {
	case s.kind == lost && o.writes:
		return errorReply(resp.Errorf("ERR the connection to the upstream was lost, and the command may or may not have run: %v", s.err))
	case o.connKind == connWatching:
		return nullArray(o.mode) // what was watched may have changed unseen
	case s.kind == refused:
		return errorReply(s.err)
	case s.kind == redirected:
		return errorReply(errMoving)
	default:
		return errorReply(unreachable(s.err))
	}
}

// A keySet holds what some ops touch.
type keySet struct {
	keys map[string]bool
	// slots stands for the keys of those that may touch more than they name.
	slots, anyKey map[int16]bool
}

// touched returns nil for an op whose keys are not all known.
func (o *op) touched() []command.Key {
	if o.compound != nil || o.spec.Group == command.GroupScripting {
		return nil
	}
	return o.spec.AppendKeys(nil, o.args)
}

func (s *keySet) add(o *op) {
	if s.keys == nil {
		*s = keySet{map[string]bool{}, map[int16]bool{}, map[int16]bool{}}
	}
	keys := o.touched()
	for _, key := range keys {
		s.keys[string(o.args[key.Index])] = true
	}
	s.anyKey[o.slot], s.slots[o.slot] = true, s.slots[o.slot] || len(keys) == 0
}

func (s *keySet) overlaps(o *op) bool {
	if o.spec == nil || !s.anyKey[o.slot] {
		return false
	}
	keys := o.touched()
	return s.slots[o.slot] || len(keys) == 0 || slices.ContainsFunc(keys, func(key command.Key) bool { return s.keys[string(o.args[key.Index])] })
}
