package engine

import (
	"context"

	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Persist loads a data directory into a new engine, and logs every change there until the Disk is closed.
// After an error the directory is as it was, and the engine is good only to be closed.
func (e *Engine) Persist(ctx context.Context, options persist.Options) (err error) {
	e.disk, err = persist.Open(ctx, options, e.ks, e.stream, e.snapshots)
	return err
}

// Disk is nil unless Persist has succeeded.
func (e *Engine) Disk() *persist.Disk { return e.disk }

// Snapshots writes the keyspace as an RDB file, with or without a disk.
func (e *Engine) Snapshots() *snapshot.Source { return e.snapshots }

// A durableSession lets nothing out, reply or message, before the log has all that came before it.
type durableSession struct{ *session }

func (e *Engine) openDurable(c *session) store.Conn {
	c.tx.Client.BeforePushes = func() {
		if !c.holdsLock {
			e.disk.CommitPushes()
		}
	}
	return durableSession{c}
}

func (c durableSession) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	defer c.chargeOutput(0)
	return c.engine.disk.Do(c.session, calls, out, c.wait != nil)
}
