package engine

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A durableSession lets nothing out, reply or message, before the log has all that came before it.
// That goes for a read too, or a client could act on a write that a kill would still undo.
type durableSession struct{ *session }

func (e *Engine) openDurable(c *session) store.Conn {
	c.tx.Client.BeforePushes = func() {
		if !c.holdsLock {
			e.lock() // the sender may still be in the middle of its batch
			e.unlock()
			_ = e.disk.commit(false) // messages are not held up by a disk that has failed
		}
	}
	return durableSession{c}
}

func (c durableSession) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	d, start, resumes := c.engine.disk, out.Len(), c.wait != nil
	before, asked := d.logFailure.Load(), d.syncsAsked.Load()
	done, stop = c.session.Do(calls, out)
	for done == 0 && stop == store.Proceed && !resumes && mayWrite(calls) { // it has stalled
		d.awaitStall()
		done, stop = c.session.Do(calls, out)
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

// commit returns once all that has been logged is as safe as the settings ask. It fails only if a
// client's write is not: a restart would bring back no key that has expired.
func (d *disk) commit(sync bool) error {
	promised := d.promised.Load()
	if d.commitThrough(d.log.Appended(), sync) == nil {
		return nil
	}
	err := d.commitThrough(promised, sync)
	d.review()
	return err
}

func (d *disk) commitThrough(position wal.Position, sync bool) error {
	switch {
	case d.syncAlways.Load():
		return d.log.Commit(position)
	case sync:
		return d.log.Sync(position)
	default:
		return d.log.Write(position)
	}
}
