package engine

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// The proxy queues a transaction's commands; the engine sees them all at once, with the EXEC.
var transactionCommands = cmd.Family{
	command.Exec:    {Run: onSession((*session).exec), OOM: cmd.RunsOthers},
	command.Discard: {Run: onSession((*session).unwatch)},
	command.Unwatch: {Run: onSession((*session).unwatch)},
	command.Watch:   {Run: onSession((*session).watchKeys), OOM: cmd.AllowOOM},
}

func (c *session) exec([][]byte) error {
	call := c.tx.Call
	dirty := c.watchedKeys.Changed() || c.watchedRows.Changed()
	c.unwatchAll()
	if err := cmp.Or(call.Abort, call.Result.Abort); err != nil {
		return err
	}
	if dirty {
		c.tx.Out.NullArray()
		return nil
	}
	c.tx.Out.Array(len(call.Queued))
	for i := range call.Queued {
		c.tx.Out.Headroom = smallReply * (len(call.Queued) - 1 - i)
		c.RunNested(&call.Queued[i], false)
	}
	return nil
}

func (c *session) watchKeys(args [][]byte) error {
	c.addWatches(args[1:])
	c.watchedRows.Add(c.tx.Call.Dependencies)
	c.tx.Out.OK()
	return nil
}

func (c *session) addWatches(keys [][]byte) {
	for _, key := range keys {
		c.watchedKeys.Add(c.tx.DB, key)
	}
	c.tx.Client.Watched.Store(int32(c.watchedKeys.Len()))
}

func (c *session) unwatch([][]byte) error {
	c.unwatchAll()
	c.tx.Out.OK()
	return nil
}

func (c *session) unwatchAll() {
	if c.watchedKeys.Len() > 0 {
		c.watchedKeys.Clear()
		c.tx.Client.Watched.Store(0)
	}
	c.watchedRows = cache.WatchedRows{}
}
