package persist

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/propagate"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Do has a session run calls, and returns once the log has all that came before their replies. That goes
// for a read too, or a client could act on a write that a kill would still undo. resumes says that the
// first call has been blocked. The session must run nothing while Stalls holds.
func (d *Disk) Do(session store.Conn, calls []store.Call, out *resp.Writer, resumes bool) (done int, stop store.Stop) {
	start := out.Len()
	before, asked := d.logFailure.Load(), d.syncsAsked.Load()
	done, stop = session.Do(calls, out)
	for done == 0 && stop == store.Proceed && !resumes && propagate.MayWrite(calls) { // it has stalled
		d.compactor.awaitStall()
		done, stop = session.Do(calls, out)
	}
	sync := d.syncsAsked.Load() != asked
	if before != nil && before == d.logFailure.Load() && !resumes && !sync {
		return done, stop // nothing was written, and nothing unwritten was read
	}
	if d.syncAlways.Load() {
		d.log.PrepareCommit()
	}
	if out.Len() <= keyspace.BulkyBytes { // more must not wait uncounted
		d.log.AwaitGroupCommit()
	}
	if err := d.commit(sync); err != nil && (sync || out.Len() > start) {
		out.Truncate(start)
		out.Error(resp.Errorf("MISCONF the log cannot be written (%v), so the unanswered commands of this connection may or may not last", causeOf(err)))
		return 0, store.Broken
	}
	return done, stop
}

// Stalls reports whether a batch must wait for a snapshot, since the disk is nearly full.
func (d *Disk) Stalls(calls []store.Call) bool {
	return d.compactor.stall.Load() != nil && propagate.MayWrite(calls)
}

// AskSync has the batches under way synced before they are answered, as WAITAOF wants.
func (d *Disk) AskSync() { d.syncsAsked.Add(1) }

// CommitPushes returns once the log has all that came before the messages that wait for a client. It takes the lock.
func (d *Disk) CommitPushes() {
	d.ks.Lock()
	d.ks.Unlock()       //nolint:staticcheck // it waits for the sender, who may still be in the middle of its batch
	_ = d.commit(false) // messages are not held up by a disk that has failed
}

// commit returns once all that has been logged is as safe as the settings ask. It fails only if a
// client's write is not: a restart would bring back no key that has expired.
func (d *Disk) commit(sync bool) error {
	promised := d.records.promised.Load()
	if d.commitThrough(d.log.Appended(), sync) == nil {
		return nil
	}
	err := d.commitThrough(promised, sync)
	d.checkLog()
	return err
}

func (d *Disk) commitThrough(position wal.Position, sync bool) error {
	switch {
	case d.syncAlways.Load():
		return d.log.Commit(position)
	case sync:
		return d.log.Sync(position)
	default:
		return d.log.Write(position)
	}
}
