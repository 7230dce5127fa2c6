package proxy

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Keys tells which keys are hot and which are big.
func (s *Server) Keys() *keystats.Tracker { return s.keys }

// sample passes on a request as it is parsed, when its database is certain. A command that was
// queued for EXEC has no Spec by now.
func (c *Conn) sample(call *store.Call, asked *command.Spec, size int) {
	c.sampler.Request(c.DB(), cmp.Or(call.Spec, asked), call.Args, size)
}

// countLoaded counts the keys that a call found only because it waited for read-through. A remote
// store gives a Load to a dependency that it resolves itself, which has no Client.
func (c *Conn) countLoaded(deps []cache.KeyDependency) {
	for i := range deps {
		if load := deps[i].Load; deps[i].Client != 0 && load != nil && load.Done() && load.Err == nil && load.Value.Type != cache.Nil {
			c.server.stats.Loaded.Add(1)
		}
	}
}
