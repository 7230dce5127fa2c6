package engine

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/cmd/bitmap"
	"github.com/tiercel-cache/tiercel/engine/cmd/bloom"
	"github.com/tiercel-cache/tiercel/engine/cmd/generic"
	"github.com/tiercel-cache/tiercel/engine/cmd/geo"
	"github.com/tiercel-cache/tiercel/engine/cmd/hash"
	"github.com/tiercel-cache/tiercel/engine/cmd/hll"
	"github.com/tiercel-cache/tiercel/engine/cmd/list"
	"github.com/tiercel-cache/tiercel/engine/cmd/set"
	"github.com/tiercel-cache/tiercel/engine/cmd/stream"
	stringcmd "github.com/tiercel-cache/tiercel/engine/cmd/string"
	"github.com/tiercel-cache/tiercel/engine/cmd/zset"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// families lists every command that the engine serves.
func (e *Engine) families() []cmd.Family {
	return []cmd.Family{
		generic.Commands, stringcmd.Commands, hash.Commands, list.Commands, set.Commands, zset.Commands,
		stream.Commands, geo.Commands, bitmap.Commands, hll.Commands, bloom.Commands,
		clientCommands, transactionCommands,
		e.broker.Commands(), e.tracker.Commands(), e.scripts.Commands(),
	}
}

// onSession makes the handler of a command that is about the client more than about the data.
func onSession(run func(c *session, args [][]byte) error) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		c, _ := tx.Session.(*session)
		return run(c, args)
	}
}
