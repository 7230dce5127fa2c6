package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// mayRepeat reports whether a call, which asked for spec, has passed check on its name and count of arguments alone.
func (c *Conn) mayRepeat(call *store.Call, spec *command.Spec) bool {
	return spec != nil && call.Reply == nil && !call.Barrier && spec.Group != command.GroupTransactions &&
		spec.Parent == nil && spec.ID != command.ForeignID && c.user.Load().Rules().Unrestricted()
}

// parseRepeats queues up to so many requests that open as in[:first], a request for spec, does. They need
// neither looking up nor checking. It returns where they end. It must take nothing from the queued call,
// which a policy may have turned into another command.
func (c *Conn) parseRepeats(spec *command.Spec, in []byte, first, most int, now time.Time) (end int) {
	w := c.connBuffers
	args, ends := w.args[len(w.args):cap(w.args)], w.ends[:min(most, len(w.ends))]
	taken, count := resp.ParseRepeats(args, ends, in, first)
	ends = ends[:taken]
	if end = first; c.server.readThrough != nil || spec.Is(command.Cacheable) {
		for i := 0; i < len(ends) && !w.atBarrier; i++ {
			call := w.enqueue(args[i*count:][:count:count])
			call.Spec, w.args = spec, w.args[:len(w.args)+count]
			c.dispatch(call, in[end:ends[i]], now)
			w.atBarrier, end = call.Barrier, ends[i]
		}
		return end
	}
	w.args = w.args[:len(w.args)+count*len(ends)]
	for i, next := range ends {
		call := w.enqueue(args[i*count : (i+1)*count : (i+1)*count])
		if call.Spec = spec; c.sampler.Due(next - end) {
			c.sample(call, spec, next-end)
		}
		end = next
	}
	return end
}
