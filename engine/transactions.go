package engine

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// The proxy queues a transaction's commands; the engine sees them all at once, with the EXEC.
var transactionCommands = family{
	command.Exec:    (*session).exec,
	command.Discard: (*session).unwatch,
	command.Unwatch: (*session).unwatch,
	command.Watch:   (*session).watchKeys,
}

type watchState struct {
	keys  []watchedKey
	rows  cache.WatchedRows
	dirty bool
}

type watchedKey struct {
	db  *database
	key string
}

func (c *session) exec([][]byte) error {
	call := c.call
	for _, watched := range c.watch.keys {
		watched.db.find(unsafex.Bytes(watched.key)) // one that has expired meanwhile marks the transaction dirty now
	}
	dirty := c.watch.dirty || c.watch.rows.Changed()
	c.unwatchAll()
	if err := cmp.Or(call.Abort, call.Result.Abort); err != nil {
		return err
	}
	if dirty {
		c.out.NullArray()
		return nil
	}
	c.out.Array(len(call.Queued))
	for i := range call.Queued {
		c.runNested(&call.Queued[i], false)
	}
	return nil
}

func (c *session) watchKeys(args [][]byte) error {
	c.addWatches(args[1:])
	c.watch.rows.Add(c.call.Dependencies)
	c.out.OK()
	return nil
}

func (c *session) addWatches(keys [][]byte) {
	for _, key := range keys {
		c.db.find(key) // the removal of one that has already expired is no change
		if _, watching := c.db.watchers[string(key)][c]; !watching {
			name := string(key)
			join(&c.db.watchers, name, c)
			c.watch.keys = append(c.watch.keys, watchedKey{c.db, name})
		}
	}
	c.client.Watched.Store(int32(len(c.watch.keys)))
}

func (c *session) unwatch([][]byte) error {
	c.unwatchAll()
	c.out.OK()
	return nil
}

func (c *session) unwatchAll() {
	for _, watched := range c.watch.keys {
		leave(watched.db.watchers, watched.key, c)
	}
	if len(c.watch.keys) > 0 {
		c.client.Watched.Store(0)
	}
	c.watch = watchState{}
}

func (db *database) touchWatchedKey(key []byte) {
	for watcher := range db.watchers[string(key)] {
		watcher.watch.dirty = true
	}
}

// touchAllWatchedKeys spares keys that are missing both now and in next.
func (db *database) touchAllWatchedKeys(next *database) {
	for name := range db.watchers {
		if key := unsafex.Bytes(name); db.find(key).Exists() || next != nil && next.find(key).Exists() {
			db.touchWatchedKey(key)
		}
	}
}
