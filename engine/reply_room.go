package engine

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// smallReply is the size up to which a reply is never refused. It covers a number, a status and the OOM errors.
const smallReply = 96

// Grant implements resp.Guard.
func (c *session) Grant(least, size int) (capacity int) {
	tx, budget := &c.tx, c.engine.ks.Memory.Budget
	if !tx.Nested && c.shortage.reply > least {
		size = c.shortage.reply // as an earlier attempt has counted it
	}
	switch bytes := int64(size); {
	case !c.mayRefuse(least):
	case tx.InScript && c.engine.runner.LackedRoom(least-tx.Out.Len()) > 0:
		return 0
	case !tx.InScript && c.engine.runner.ReplyRoom(least) > 0: // found before the script's commands ran
		size = c.engine.runner.ReplyRoom(least) + tx.Out.Headroom + smallReply
		budget.Admit(int64(size))
	case !tx.InScript && bytes > budget.ClientRoom():
		return 0
	case c.mustCollectInPlace():
		if !budget.Admit(bytes) {
			return 0
		}
	case !budget.Fits(bytes):
		return 0
	}
	if !tx.InScript && c.wait == nil { // the others are not the connection's buffer
		c.chargeOutput(int64(size))
	}
	return size
}

// AdmitScriptReply implements keyspace.Session.
func (c *session) AdmitScriptReply(more int) bool {
	c.scriptLacks = c.engine.runner.LackedRoom(more)
	return c.scriptLacks == 0 && c.engine.runner.ReserveOutput(more)
}

// repeatForScript runs a script's command again, if it was refused for a reply that room can be made for.
func (c *session) repeatForScript(call *store.Call) {
	for attempts := 1; c.scriptLacks > 0 && attempts < mostAttempts && c.engine.runner.MakeRoom(c.scriptLacks); attempts++ {
		c.scriptLacks = 0
		c.tx.Out.Truncate(call.Result.Start)
		if c.checkOOM(call) {
			c.run(call, nil)
		}
	}
	c.scriptLacks = 0
}

// mayRefuse reports whether the running command can still be refused, once the output has come to a length.
func (c *session) mayRefuse(length int) bool {
	call := c.tx.Call
	if call == nil || call.IsAnswered() || c.tx.ReplyReserved || length-call.Result.Start <= smallReply {
		return false
	}
	subscribes := call.Spec.Is(command.PubSub) && call.Spec.Is(command.WhileSubscribed)
	return !call.Spec.Is(command.Write) && !subscribes || c.previewOf(call) != nil
}

// isRepeatable reports whether a call whose reply is refused can run again after a collection. A script cannot.
func isRepeatable(call *store.Call) bool {
	return call.Spec.Group != command.GroupScripting || !call.Spec.Is(command.MayReplicate) && !call.Spec.Is(command.ReadOnly)
}

// chargeOutput accounts for the output's growth during Do, which the connection has yet to see.
func (c *session) chargeOutput(bytes int64) {
	if bytes != c.charged {
		c.engine.ks.Memory.Budget.Charge(bytes - c.charged)
		c.charged = bytes
	}
}

// dropReply takes back a reply that has overflowed, and postpones its call if another attempt may succeed.
func (c *session) dropReply(call *store.Call) {
	out, budget := c.tx.Out, c.engine.ks.Memory.Budget
	wanted := out.Wanted()
	if c.tx.InScript {
		c.scriptLacks = max(int64(wanted), c.engine.runner.LackedRoom(wanted-out.Len()))
	}
	out.Truncate(call.Result.Start)
	if c.tx.Nested {
		return
	}
	out.Buf = slices.Clone(out.Buf) // or keys would be evicted for the buffer
	if c.wait == nil {
		c.chargeOutput(0)
	}
	wanted += wanted/64 + smallReply // it may differ by chance
	switch bytes := int64(wanted); {
	case !c.mayPostpone() || !isRepeatable(call):
	case bytes <= budget.ClientRoom() && (bytes <= budget.Spare() || budget.WouldCollectFor(bytes)):
		c.shortage, c.postponed = shortage{reply: wanted, heap: bytes}, true
	case bytes <= memory.ClientShare(budget.Limit()) && budget.IsRoomUnverified(): // a script's garbage lowers the clients' room too
		c.shortage, c.postponed = shortage{reply: wanted, verify: true}, true
	}
}

// previewOf returns nil for a call whose reply holds no stored data.
func (c *session) previewOf(call *store.Call) cmd.Handler {
	if call.Reply != nil || call.Spec == command.Set && !slices.ContainsFunc(call.Args[3:], func(word []byte) bool { return resp.Is(word, "get") }) {
		return nil
	}
	return c.engine.served[call.Spec.ID].Preview
}

// reserveReplies makes room for a transaction's replies before any of it runs, and reports whether they fit.
// It goes by the data as it is. A reply that the transaction's own writes make larger is refused by itself.
// It also returns about how much more the commands may allocate for their replies.
func (c *session) reserveReplies(exec *store.Call) (more int64, fits bool) {
	budget := c.engine.ks.Memory.Budget
	out, headroom, room := c.tx.Out, smallReply*len(exec.Queued), budget.ClientRoom
	stored := c.weighKeys(exec.Queued)
	if bound := replyPerStoredByte*stored + int64(headroom); stored == 0 || bound <= keyspace.BatchOutput || bound <= room() && budget.Fits(bound) {
		return stored, true
	}
	bytes := c.measureReplies(exec.Queued, room())
	c.tx.Call, c.tx.ReplyReserved, exec.Result.Start = exec, false, out.Len()
	if !out.Reserve(int(bytes) + headroom) {
		c.dropReply(exec)
		return 0, false
	}
	return 0, true
}

// replyPerStoredByte allows for a packed number that grows as it is spelled, and a growing buffer that is held twice.
const replyPerStoredByte = 8

// weighKeys bounds the values that the replies come from. That spares most transactions the exact measure.
func (c *session) weighKeys(queued []store.Call) (bytes int64) {
	var scratch [8]command.Key
	ks, db, keys := c.engine.ks, c.tx.DB, scratch[:0]
	// While even the longest value would do for each, a GET needs no lookup.
	short := keyspace.BatchOutput/len(queued) - smallReply
	next := db.Keys.NextPrefetch()
	for i := range queued {
		call := &queued[i]
		if call.Spec == command.Get && call.Reply == nil {
			if longest := db.Keys.Longest(); longest <= short {
				bytes += int64(longest/replyPerStoredByte + 1) // a string is sent as it is
			} else if e := db.Keys.Find(call.Args[1]); e.Exists() {
				bytes += int64(len(e.Value()))
			}
			continue
		}
		if c.previewOf(call) == nil {
			db = c.selectedAfter(call, db)
			continue
		}
		if call.Spec == command.Keys || call.Spec == command.Scan {
			bytes += int64(db.Keys.Bytes())
		}
		keys = call.Spec.AppendKeys(keys[:0], call.Args)
		for _, key := range keys {
			if e := db.Keys.Find(call.Args[key.Index]); e.Exists() {
				bytes += int64(ks.BytesOf(e))
			}
		}
	}
	c.tx.DB.Keys.RewindPrefetch(next)
	return bytes
}

// measureReplies counts the replies without building them, until they are past a limit.
func (c *session) measureReplies(queued []store.Call, limit int64) (bytes int64) {
	tx, taken := &c.engine.previewer, map[arena.Ref]int64{}
	tx.DB, tx.Session = c.tx.DB, c
	for i := 0; i < len(queued) && bytes <= limit; i++ {
		call := &queued[i]
		preview := c.previewOf(call)
		if preview == nil {
			tx.DB = c.selectedAfter(call, tx.DB)
			continue
		}
		tx.Call, *tx.Out = call, resp.Counter(c.tx.Out.RESP3)
		if estimate := c.engine.served[call.Spec.ID].Estimate; estimate != nil && !c.affords(estimate(tx, call.Args)) {
			continue
		}
		_ = preview(tx, call.Args) // an error is a small reply
		reply := int64(tx.Out.Wanted())
		if call.Spec.Is(command.Write) {
			reply = capTaken(tx, taken, reply)
		}
		bytes += reply
	}
	tx.Call, tx.Session = nil, nil
	return bytes
}

// affords reports whether a command's working memory is there with nothing done first.
func (c *session) affords(wants cmd.Estimate) bool {
	m := &c.engine.ks.Memory
	return (wants.Data < keyspace.BulkyBytes || m.HasRoom(wants.Data)) && (wants.Scratch < keyspace.BulkyBytes || m.Budget.Fits(wants.Scratch))
}

// capTaken limits what pops of one key count for to about its size, since each preview sees the same elements.
func capTaken(tx *keyspace.Tx, taken map[arena.Ref]int64, reply int64) int64 {
	var scratch [8]command.Key
	for _, key := range tx.Call.Spec.AppendKeys(scratch[:0], tx.Call.Args) {
		name := tx.Call.Args[key.Index]
		if e := tx.DB.Keys.Find(name); e.Exists() {
			if size, before := cmd.Measure(tx, name), taken[e.Ref()]; before > 0 {
				reply = min(reply, max(0, size.Bytes+size.Elements*cmd.BytesPerText-before))
			}
			taken[e.Ref()] += reply
			break
		}
	}
	return reply
}

func (c *session) selectedAfter(call *store.Call, db *keyspace.DB) *keyspace.DB {
	if call.Reply == nil && call.Spec == command.Select {
		if n, ok := store.ParseDatabase(call.Args[1]); ok {
			return c.engine.ks.DBs[n]
		}
	}
	return db
}

// newPreviewer returns a Tx in which lookups count as neither hits nor uses, and nothing blocks.
func newPreviewer(ks *keyspace.Keyspace) keyspace.Tx {
	client := &store.Client{Observer: true}
	client.NoTouch.Store(true)
	return keyspace.Tx{Keyspace: ks, Client: client, Out: new(resp.Writer), Nested: true}
}
