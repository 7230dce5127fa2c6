package engine

import "github.com/tiercel-cache/tiercel/internal/command"

// A handler runs one command whose arity is right. It either writes one reply to c.out, or returns
// an error, which replaces whatever it wrote. It checks all that can fail before it changes anything.
type handler func(c *session, args [][]byte) error

// A family is the handlers of related commands, declared beside them.
type family map[*command.Spec]handler

// families lists every command that the engine serves.
var families = []family{
	keyCommands, expireCommands, scanCommands, sortCommands, dumpCommands, databaseCommands, introspectionCommands,
	stringCommands, stringSetCommands, stringCompareCommands, lcsCommands, bitmapCommands, bitfieldCommands,
	hashCommands, hashExpireCommands,
	listCommands, listPushPopCommands,
	setCommands, setAlgebraCommands,
	zsetCommands, zsetRangeCommands, zsetPopCommands, zsetAlgebraCommands, geoCommands, geoSearchCommands,
	streamCommands, streamRangeCommands, streamReadCommands, streamGroupCommands, streamPendingCommands, streamClaimCommands, streamInfoCommands,
	hllCommands, bloomCommands,
	clientCommands, transactionCommands, pubsubCommands, trackingCommands, scriptCommands, functionCommands,
}

type handlerTable [command.MaxID]handler

// handlers is filled in init: some handlers refer to it, so an initialiser would be a cycle.
var handlers handlerTable

func init() {
	for _, f := range families {
		for spec, run := range f {
			handlers[spec.ID] = run
		}
	}
}
