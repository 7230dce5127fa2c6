package engine

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A logFailure is a failed write or sync of the log, which leaves some changes in memory and not on disk.
// Until they get there, writes are refused, and so are reads that could show them. A full disk is not
// one: that is noticed ahead of time, and only refuses writes.
type logFailure struct {
	refusal error
	written uint64 // the log's position when it was reviewed
	// unwritten are the keys, of any database, whose last change a kill would lose.
	unwritten    map[string]bool
	allUnwritten bool
}

// causeOf leaves the file's path out, which is no client's business.
func causeOf(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func refusalFor(err error) error {
	return resp.Errorf("MISCONF Errors writing to the log: %v. Writes are refused until that clears", causeOf(err))
}

// review brings the engine in line with the state of the log. It takes the lock.
func (d *disk) review() {
	if d.log.Failure() == nil && d.logFailure.Load() == nil {
		return
	}
	e := d.engine
	e.lock()
	defer e.unlock()
	switch err, old := d.log.Failure(), d.logFailure.Load(); {
	case err == nil && old != nil:
		d.logger.Info("the log can be written again")
		d.logFailure.Store(nil)
		e.commands = d.loggedHandlers()
	case err != nil && (old == nil || old.written != d.log.Written()):
		if old == nil {
			d.logger.Error("refusing writes, since the log cannot be written", "dir", d.dir.Path(""), "error", err)
		}
		t := cmp.Or(old, new(logFailure)) // the same one, by which a batch knows that it never lifted
		*t = logFailure{refusal: refusalFor(err), written: d.log.Written(), unwritten: map[string]bool{}}
		if t.written < d.promised.Load() { // else only expiry, eviction and the like are lost
			t.allUnwritten = d.log.HasLooseParts()
			d.log.Unwritten(t.noteUnwritten)
		}
		e.commands = t.refuseUnwrittenReads(d.loggedHandlers())
		d.logFailure.Store(t)
	}
}

func (t *logFailure) noteUnwritten(records []byte) {
	for r := (recordReader{rest: records}); len(r.rest) > 0 && r.next() == nil; {
		t.allUnwritten = t.allUnwritten || len(r.call.Spec.Keys) == 0
		for _, key := range r.call.Spec.AppendKeys(nil, r.call.Args) {
			t.unwritten[string(r.call.Args[key.Index])] = true
		}
	}
}

// refuseUnwrittenReads makes the commands that read keys refuse those whose last change is not in the log.
func (t *logFailure) refuseUnwrittenReads(table *cmd.Table) *cmd.Table {
	for _, spec := range command.All() {
		run := table[spec.ID].Run
		if run == nil || !spec.Is(command.ReadOnly) || spec.Group == command.GroupScripting {
			continue
		}
		table[spec.ID].Run = func(tx *keyspace.Tx, args [][]byte) error {
			readsAny := len(spec.Keys) == 0 || spec == command.SortRO
			readsUnwritten := t.allUnwritten || readsAny && len(t.unwritten) > 0
			for _, key := range spec.AppendKeys(nil, args) {
				readsUnwritten = readsUnwritten || t.unwritten[string(args[key.Index])]
			}
			if readsUnwritten {
				return resp.Error("MISCONF the answer depends on a write that is not in the log yet, because writing to it has failed")
			}
			return run(tx, args)
		}
	}
	return table
}
