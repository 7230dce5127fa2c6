package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// mayRepeat reports whether a call has passed check on its name and count of arguments alone.
func (c *Conn) mayRepeat(call *l2.Call) bool {
	spec := call.Spec
	return call.Reply == nil && !call.Barrier && spec.Group != command.GroupTransactions &&
		spec.Parent == nil && spec.ID != command.ForeignID && c.user.Load().Rules().Unrestricted()
}

// admitRepeats queues up to so many requests that open as the last call's did, which is in[:first].
// They need neither looking up nor checking. It returns where they end.
func (c *Conn) admitRepeats(in []byte, first, most int, now time.Time) (end int) {
	w := c.workspace
	spec, count := w.queue[len(w.queue)-1].Spec, len(w.queue[len(w.queue)-1].Args)
	args, ends := w.args[len(w.args):cap(w.args)], w.ends[:min(most, len(w.ends))]
	ends = ends[:resp.ParseRepeats(args, ends, in, first, count)]
	if end = first; c.server.origin != nil || spec.Is(command.Cacheable) {
		for i := 0; i < len(ends) && !w.held; i++ {
			call := w.enqueue(args[i*count:][:count:count])
			call.Spec, w.args = spec, w.args[:len(w.args)+count]
			c.direct(call, in[end:ends[i]], now)
			w.held, end = call.Barrier, ends[i]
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
