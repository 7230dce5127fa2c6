package engine

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var errExecFull, errExecTooMuch = resp.ExecAbort(memory.ErrFull), resp.ExecAbort(cmd.ErrTooMuch)

// transactionNeeds is what the queued commands take, going by the data as it is before they run.
type transactionNeeds struct {
	// arguments is what the deny-oom commands store of theirs, and estimated the most that commands store beyond that.
	arguments, estimated int64
	// scratch is a sum, since one command's working memory is not collected before the next.
	scratch int64
	// hasScript says that there may be any amount more.
	hasScript bool
}

// takeScratch returns how much of a command's working memory has yet to be admitted: all of it, or none.
func (n *transactionNeeds) takeScratch(bytes int64) int64 {
	if bytes <= keyspace.BulkyBytes || bytes > n.scratch {
		return bytes
	}
	n.scratch -= bytes
	return 0
}

func (c *session) needsOf(queued []store.Call) (needs transactionNeeds) {
	selected := c.tx.DB
	for i := range queued {
		call := &queued[i]
		if call.Reply != nil {
			continue
		}
		c.tx.DB = c.selectedAfter(call, c.tx.DB)
		needs.hasScript = needs.hasScript || call.Spec.Group == command.GroupScripting
		entry := &c.engine.commands[call.Spec.ID]
		if entry.OOM != cmd.NoOOMCheck && call.Spec.Is(command.DenyOOM) {
			needs.arguments += keyspace.BytesFor(call.Args)
		}
		if entry.OOM == cmd.Estimated {
			wants := entry.Estimate(&c.tx, call.Args)
			needs.estimated += wants.Data
			if wants.Scratch > keyspace.BulkyBytes {
				needs.scratch += wants.Scratch
			}
		}
	}
	c.tx.DB = selected
	return needs
}

// prepareTransaction makes room before an EXEC or a script. A transaction without scripts never waits for a
// collection once it has begun, so it is postponed for one now, or discarded if it cannot fit.
func (c *session) prepareTransaction(call *store.Call) {
	if c.tx.Nested {
		return
	}
	needs := c.needsOf(call.Queued)
	c.admitted = needs
	switch {
	case c.postponeFor(cmd.Estimate{Data: needs.arguments + needs.estimated, Scratch: needs.scratch}):
	case needs.scratch > 0 && !c.AdmitHeap(needs.scratch): // first, so that nothing is evicted in vain
		c.discard(call, errExecTooMuch)
	case !c.makeRoom(needs.arguments, true) && needs.arguments > 0:
		c.discard(call, errExecFull)
	case len(call.Queued) > 0 && !c.reserveHeap(call, needs):
		c.discard(call, errExecTooMuch)
	}
	c.engine.ks.Eviction.TookCopy = false
}

// reserveHeap makes room for the replies, and beside them for the working memory.
func (c *session) reserveHeap(exec *store.Call, needs transactionNeeds) (fits bool) {
	unreserved, fits := c.reserveReplies(exec)
	// What the transaction writes it may also read, or decode, which no measure shows beforehand.
	const copies = 2
	if !fits || c.PostponeForGarbage(needs.scratch+unreserved+copies*(needs.arguments+needs.estimated)) {
		return false
	}
	return needs.scratch == 0 || c.AdmitHeap(needs.scratch)
}

func (c *session) discard(exec *store.Call, why error) {
	if !c.postponed {
		exec.Result.Abort = why
	}
}
