package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

const (
	errExecAlone resp.Error = "ERR EXEC without MULTI"
	errDirtyExec resp.Error = "EXECABORT Transaction discarded because of previous errors."
)

var errExecFull = resp.ExecAbort(memory.ErrFull)

var replyOK, replyQueued = []byte("+OK\r\n"), []byte("+QUEUED\r\n")

// A transaction is queued here and reaches the store whole, with its EXEC, so that its keys can be
// loaded first. Its calls keep pointing into the input, which stays pinned while it is open.
type transaction struct {
	open    bool
	refusal error // of its EXEC, since a command was refused
	// calls[start:] are this transaction's; earlier ones belong to an EXEC that is still in the queue.
	calls []store.Call
	start int
	// The size of its commands, and the number of their arguments.
	bytes, arguments int
	// committed is the size of the earlier ones.
	committed int
}

func (t *transaction) end() {
	t.open, t.refusal, t.start, t.bytes, t.arguments = false, nil, len(t.calls), 0, 0
}

// fail has the EXEC of an open transaction refused.
func (t *transaction) fail(refusal error) {
	if t.open && t.refusal == nil {
		t.refusal = refusal
	}
}

// abort also frees its commands.
func (t *transaction) abort(refusal error) {
	t.fail(refusal)
	t.calls, t.start, t.bytes, t.arguments = nil, 0, 0, 0
}

func (t *transaction) queued() []store.Call { return t.calls[t.start:] }

// state is the value of Conn.queuedInTx.
func (t *transaction) state() int32 {
	if !t.open {
		return 0
	}
	return int32(1 + len(t.queued()))
}

// routeTransaction takes MULTI and its kin, and every command between MULTI and EXEC.
func (c *Conn) routeTransaction(call *store.Call, size int) error {
	switch spec := call.Spec; {
	case spec == command.Multi && c.tx.open:
		call.Reply = resp.EncodeError(resp.Error("ERR MULTI calls can not be nested"))
	case spec == command.Multi:
		c.tx.open, call.Reply = true, replyOK
	case spec == command.Exec && !c.tx.open:
		call.Reply = resp.EncodeError(errExecAlone)
	case spec == command.Discard && !c.tx.open:
		call.Reply = resp.EncodeError(resp.Error("ERR DISCARD without MULTI"))
	case !c.tx.open || spec == command.Quit:
	case spec == command.Exec:
		return c.commit(call)
	case spec == command.Discard || spec == command.Reset:
		c.tx.end()
	case spec == command.Watch:
		call.Reply = resp.EncodeError(resp.Error("ERR WATCH inside MULTI is not allowed"))
	case spec.Is(command.NoMulti):
		return resp.Error("ERR Command not allowed inside a transaction")
	case spec.Is(command.DenyOOM) && c.server.wire.Memory.Full.Load():
		c.tx.abort(errDirtyExec)
		return memory.ErrFull
	case c.tx.refusal != nil:
		call.Spec, call.Reply = nil, replyQueued
	default:
		const callOverhead = 256
		c.tx.calls = append(c.tx.calls, store.Call{Request: store.Request{Spec: spec, Args: call.Args}})
		c.tx.bytes += size + callOverhead + listedArgument*len(call.Args)
		c.tx.arguments += len(call.Args)
		call.Spec, call.Reply = nil, replyQueued
	}
	return nil
}

// commit makes the EXEC carry the queued commands and their key dependencies.
func (c *Conn) commit(exec *store.Call) error {
	if c.tx.refusal != nil {
		exec.Abort = c.tx.refusal
		c.tx.end()
		return nil
	}
	queued, db := c.tx.queued(), c.DB()
	restricted := c.Login.IsRestricted()
	for i := range queued {
		call := &queued[i]
		if restricted && !c.reauthorizeQueued(call) {
			continue
		}
		c.noteSubscriptions(call, false)
		if c.server.readThrough != nil {
			if err := c.applyPolicies(db, call, c.batch.parsedAt); err != nil {
				return err
			}
			exec.Dependencies = append(exec.Dependencies, call.Dependencies...)
			if !c.arguments.reserveKeys(len(call.Dependencies), c.server.backend.Remote != nil) {
				return memory.ErrFull
			}
		}
		exec.Barrier = exec.Barrier || call.Barrier || call.Spec.Is(command.Barrier)
		if call.Spec == command.Select {
			if n, ok := store.ParseDatabase(call.Args[1]); ok {
				db = n
			}
		}
	}
	reloadDeleted(exec.Dependencies)
	exec.Queued, c.tx.committed = queued, c.tx.committed+c.tx.bytes
	c.tx.end()
	return nil
}

// reauthorizeQueued answers a command whose right was lost before the EXEC.
func (c *Conn) reauthorizeQueued(call *store.Call) (allowed bool) {
	err := c.Login.Authorize(call.Spec, call.Args)
	if err != nil {
		c.lastCommand.Store(command.Exec)
		c.Login.LogRefusal(err, acl.InTransaction)
		call.Reply = resp.EncodeError(acl.LostInTransaction(err))
	}
	return err == nil
}
