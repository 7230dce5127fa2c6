package engine

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// loggedHandlers stands in for the handlers while there is a log, so that without one they pay nothing.
func (d *disk) loggedHandlers() *handlerTable {
	table := handlers
	for _, spec := range command.All() {
		switch run := handlers[spec.ID]; {
		case run == nil:
		case isLogged(spec):
			table[spec.ID] = func(c *session, args [][]byte) error {
				if !c.nested {
					d.admit(sizeOf(args))
				}
				if d.refusal != nil && spec != command.PFCount {
					return d.refusal
				}
				return d.effects.run(c, run, args)
			}
		case spec == command.Exec:
			table[spec.ID] = func(c *session, args [][]byte) error {
				d.admitTransaction(c.call)
				return run(c, args)
			}
		case spec.Is(command.MayReplicate) && spec.Group == command.GroupScripting:
			table[spec.ID] = func(c *session, args [][]byte) error {
				if !c.nested {
					d.admit(sizeOf(args))
				}
				return run(c, args)
			}
		}
	}
	return &table
}

func sizeOf(args [][]byte) (bytes int) {
	const mostForLength = 5
	for _, arg := range args {
		bytes += len(arg) + mostForLength
	}
	return bytes
}

// admit decides whether an outermost command, and all that it runs, may write.
func (d *disk) admit(bytes int) {
	if t := d.trouble.Load(); t != nil {
		d.refusal = t.refusal
	} else if err := d.log.Reserve(len(d.effects.out.batch) + bytes); err != nil || d.refusal != nil {
		d.noteSpace(err)
	}
}

func (d *disk) admitTransaction(exec *l2.Call) {
	bytes, writes := 0, false
	for i := range exec.Queued {
		if call := &exec.Queued[i]; call.Reply == nil && call.Spec.Is(command.Write|command.MayReplicate) {
			bytes, writes = bytes+sizeOf(call.Args), writes || call.Spec.Is(command.Write)
		}
	}
	if bytes > 0 {
		d.admit(bytes)
	}
	if writes && d.refusal != nil && exec.Abort == nil {
		exec.Abort = resp.Errorf("EXECABORT Transaction discarded because of: %v", d.refusal)
	}
}

// noteSpace takes the outcome of reserving space for a write.
func (d *disk) noteSpace(err error) {
	if d.refusal = nil; err != nil {
		d.refusal = refusalFor(err)
	}
	if was := d.full.Swap(err != nil); err != nil && !was {
		d.logger.Error("refusing writes, since the log has no room", "dir", d.dir.Path(""), "error", err)
	} else if err == nil && was {
		d.logger.Info("the log has room again")
	}
}

// retrySpace notices that a full disk has cleared, though nobody writes. It takes the lock.
func (d *disk) retrySpace() {
	if d.full.Load() {
		d.engine.lock()
		defer d.engine.unlock()
		d.admit(0)
	}
}
