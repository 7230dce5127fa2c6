package proxy

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// doPaced is the store's Do. A publisher or writer that might fill the memory with messages waits here for the earlier
// ones to leave, since it cannot under the engine's lock. An upstream's messages are paced as they come back.
func (c *Conn) doPaced(calls []store.Call) (done int, stop store.Stop) {
	messages, clients := c.Client.Messages, int(c.server.stats.Connected.Load())
	if c.server.Remote != nil || !messages.MayPace(c.parsedBytes*clients) || c.Wire.Blocked.Load() {
		return c.store.Do(calls, &c.Wire.Out)
	}
	end, size := 0, 0
	for ; end < len(calls) && size*clients <= messages.Burst(); end++ {
		size += publishedBytes(&calls[end])
	}
	if size == 0 && messages.Lags() && (c.server.observer.HasMonitors() || slices.ContainsFunc(calls, mayNotify)) {
		end, size = len(calls), 1 // nothing says how much, but the engine stops once they lag again
	}
	if size == 0 {
		return c.store.Do(calls, &c.Wire.Out)
	}
	messages.Pace(size, clients, c.sendPushes, func() { done, stop = c.store.Do(calls[:end], &c.Wire.Out) })
	return done, stop
}

// mayNotify reports whether a call can cause keyspace notifications or invalidations.
func mayNotify(call store.Call) bool { return call.Reply == nil && !call.Spec.Is(command.ReadOnly) }

// publishedBytes is about what a call sends to one subscriber.
func publishedBytes(call *store.Call) (size int) {
	const frame = 64
	if (call.Spec == command.Publish || call.Spec == command.SPublish) && call.Reply == nil {
		return frame + len(call.Args[1]) + len(call.Args[2])
	}
	for i := range call.Queued {
		size += publishedBytes(&call.Queued[i])
	}
	return size
}

func (c *Conn) sendPushes() {
	c.Client.DrainPushes(&c.Wire.Out)
	if c.Wire.Out.Len() > 0 {
		c.Wire.Flush(wire.Now)
	}
}
