package engine

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// loggedHandlers stands in for the handlers while there is a log, so that without one they pay nothing.
func (d *disk) loggedHandlers() *cmd.Table {
	table := *d.engine.served
	for _, spec := range command.All() {
		served := &d.engine.served[spec.ID]
		switch run := served.Run; {
		case run == nil:
		case isLogged(spec):
			deletes := deletions[spec]
			table[spec.ID].Run = func(tx *keyspace.Tx, args [][]byte) error {
				if !tx.Nested {
					d.checkWrite(sizeOf(args), deletes)
				}
				if d.refusal != nil && spec != command.PFCount {
					return d.refusal
				}
				return d.effects.run(tx, served, args)
			}
		case spec == command.Exec:
			table[spec.ID].Run = func(tx *keyspace.Tx, args [][]byte) error {
				d.checkTransaction(tx.Call)
				return run(tx, args)
			}
		case isWritingScript(spec):
			table[spec.ID].Run = func(tx *keyspace.Tx, args [][]byte) error {
				if !tx.Nested {
					d.checkWrite(sizeOf(args), false) // it must not be refused halfway
				}
				return run(tx, args)
			}
		}
	}
	return &table
}

func isWritingScript(spec *command.Spec) bool {
	return spec.Is(command.MayReplicate) && spec.Group == command.GroupScripting
}

// deletions can only make the data smaller, so a full disk takes them.
var deletions = map[*command.Spec]bool{
	command.Del: true, command.Unlink: true, command.GetDel: true, command.DelEx: true,
	command.FlushDB: true, command.FlushAll: true, command.FunctionDelete: true, command.FunctionFlush: true,
	command.HDel: true, command.HGetDel: true, command.SRem: true, command.SPop: true,
	command.LPop: true, command.RPop: true, command.LMPop: true, command.LRem: true, command.LTrim: true,
	command.BLPop: true, command.BRPop: true, command.BLMPop: true,
	command.ZRem: true, command.ZRemRangeByRank: true, command.ZRemRangeByScore: true, command.ZRemRangeByLex: true,
	command.ZPopMin: true, command.ZPopMax: true, command.ZMPop: true,
	command.BZPopMin: true, command.BZPopMax: true, command.BZMPop: true,
	command.XDel: true, command.XTrim: true, command.XAck: true, command.XGroupDestroy: true, command.XGroupDelConsumer: true,
}

func sizeOf(args [][]byte) (bytes int) {
	const mostForLength = 5
	for _, arg := range args {
		bytes += len(arg) + mostForLength
	}
	return bytes
}

// checkWrite decides whether an outermost command, and all that it runs, may write.
func (d *disk) checkWrite(bytes int, onlyDeletes bool) {
	bytes += len(d.effects.out.batch)
	if t := d.logFailure.Load(); t != nil {
		d.refusal = t.refusal
		return
	}
	if d.refusal, d.deferring = nil, false; d.log.IsReserved(bytes) {
		return
	}
	err := d.reserve(bytes)
	if err != nil && onlyDeletes {
		err = d.log.Borrow(bytes, 0)
	}
	if err != nil {
		d.refusal = refusalFor(err)
	}
}

func (d *disk) checkTransaction(exec *store.Call) {
	bytes, writes, onlyDeletes := 0, false, true
	for i := range exec.Queued {
		if call := &exec.Queued[i]; call.Reply == nil && call.Spec.Is(command.Write|command.MayReplicate) {
			bytes, writes = bytes+sizeOf(call.Args), writes || call.Spec.Is(command.Write)
			onlyDeletes = onlyDeletes && (deletions[call.Spec] || !call.Spec.Is(command.Write) && !isWritingScript(call.Spec))
		}
	}
	if bytes > 0 {
		d.checkWrite(bytes, onlyDeletes)
	}
	if writes && d.refusal != nil && exec.Result.Abort == nil {
		exec.Result.Abort = resp.Errorf("EXECABORT Transaction discarded because of: %v", d.refusal)
	}
}
