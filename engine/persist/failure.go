package persist

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A logFailure is a failed write or sync of the log, which leaves some changes in memory and not on disk.
// Until they get there, writes are refused, and so are reads that could show them. A full disk is not
// one: that is noticed ahead of time, and only refuses writes.
type logFailure struct {
	refusal error
	written uint64 // the log's position when it was checked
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

// checkLog starts or ends the refusals, as the state of the log has it. It takes the lock.
func (d *Disk) checkLog() {
	if d.log.Failure() == nil && d.logFailure.Load() == nil {
		return
	}
	d.ks.Lock()
	defer d.ks.Unlock()
	switch err, old := d.log.Failure(), d.logFailure.Load(); {
	case err == nil && old != nil:
		d.logger.Info("the log can be written again")
		d.logFailure.Store(nil)
		d.stream.CheckReads(nil)
	case err != nil && (old == nil || old.written != d.log.Written()):
		if old == nil {
			d.logger.Error("refusing writes, since the log cannot be written", "dir", d.dir.Path(""), "error", err)
		}
		f := cmp.Or(old, new(logFailure)) // the same one, by which a batch knows that it never lifted
		*f = logFailure{refusal: refusalFor(err), written: d.log.Written(), unwritten: map[string]bool{}}
		if f.written < d.records.promised.Load() { // else only expiry, eviction and the like are lost
			f.allUnwritten = d.log.HasLooseParts()
			d.log.Unwritten(f.noteUnwritten)
		}
		d.stream.CheckReads(f.checkRead)
		d.logFailure.Store(f)
	}
}

func (f *logFailure) noteUnwritten(records []byte) {
	for r := (recordReader{rest: records}); len(r.rest) > 0 && r.next() == nil; {
		f.allUnwritten = f.allUnwritten || len(r.call.Spec.Keys) == 0
		for _, key := range r.call.Spec.AppendKeys(nil, r.call.Args) {
			f.unwritten[string(r.call.Args[key.Index])] = true
		}
	}
}

// checkRead refuses a command that could read a key whose last change is not in the log.
func (f *logFailure) checkRead(spec *command.Spec, args [][]byte) error {
	readsAny := len(spec.Keys) == 0 || spec == command.SortRO
	readsUnwritten := f.allUnwritten || readsAny && len(f.unwritten) > 0
	for _, key := range spec.AppendKeys(nil, args) {
		readsUnwritten = readsUnwritten || f.unwritten[string(args[key.Index])]
	}
	if readsUnwritten {
		return resp.Error("MISCONF the answer depends on a write that is not in the log yet, because writing to it has failed")
	}
	return nil
}
