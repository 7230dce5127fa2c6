package engine

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A durableSession lets nothing out, reply or message, before the log has all that came before it.
// That goes for a read too, or a client could act on a write that a kill would still undo.
type durableSession struct{ *session }

func (e *Engine) openDurable(c *session) l2.Conn {
	c.client.BeforeMail = func() {
		if !c.holdsLock {
			e.lock() // the sender may still be in the middle of its batch
			e.unlock()
			_ = e.disk.commit(false) // messages are not held up by a disk that has failed
		}
	}
	return durableSession{c}
}

func (c durableSession) Do(calls []l2.Call, out *resp.Writer) (done int, stop l2.Stop) {
	d, start, resumes := c.engine.disk, out.Len(), c.wait != nil
	before, asked := d.trouble.Load(), d.syncsAsked.Load()
	done, stop = c.session.Do(calls, out)
	sync := d.syncsAsked.Load() != asked
	if before != nil && before == d.trouble.Load() && !resumes && !sync {
		return done, stop // nothing was written, and nothing unwritten was read
	}
	if out.Len() <= bulkyBytes { // more must not wait uncounted
		d.log.AwaitCompany()
	}
	if err := d.commit(sync); err != nil && (sync || out.Len() > start) {
		out.Truncate(start)
		out.Error(resp.Errorf("MISCONF the log cannot be written (%v), so the unanswered commands of this connection may or may not last", causeOf(err)))
		return 0, l2.Broken
	}
	return done, stop
}

// commit returns once all that has been logged is as safe as the settings ask.
func (d *disk) commit(sync bool) (err error) {
	switch through := d.log.Appended(); {
	case d.syncAlways.Load():
		err = d.log.Commit(through)
	case sync:
		err = d.log.Sync(through)
	default:
		err = d.log.Write(through)
	}
	if err != nil {
		d.review()
	}
	return err
}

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
