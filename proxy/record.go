package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// batchStats gathers one batch's counts, so that shared counters are touched per batch and not per command.
type batchStats struct {
	bytesIn, bytesOut, l1Hits, l1Misses int
	commands                            [8]commandBatchStats // by ID, modulo their number
}

type commandBatchStats struct {
	id    command.ID
	calls int32
	took  time.Duration
}

func (t *batchStats) of(spec *command.Spec) *commandBatchStats {
	return &t.commands[int(spec.ID)%len(t.commands)]
}

// recordAnswered takes the calls that the store has answered off the queue.
func (c *Conn) recordAnswered(calls []store.Call) {
	for i, w := 0, c.connBuffers; i < len(calls); i, w.head = i+1, w.head+1 {
		call := &calls[i]
		reply := c.out.Buf[call.Result.Start:call.Result.End]
		if call.WantStamp {
			c.fillL1(call, reply)
		}
		c.record(call, reply)
		forgetLoads(call)
		if i+1 < len(calls) && calls[i+1].Spec == call.Spec && call.Spec != nil {
			counted := c.countRepeats(calls[i+1:])
			i, w.head = i+counted, w.head+counted
		}
	}
}

// countRepeats counts calls of the command that was recorded last, for as long as there is
// nothing else to record of them, and returns how many.
func (c *Conn) countRepeats(calls []store.Call) (n int) {
	spec, output, threshold := calls[0].Spec, c.out.Buf, c.server.observer.Threshold()
	var took time.Duration
	for ; n < len(calls); n++ {
		call := &calls[n]
		if call.Spec != spec || call.WantStamp || len(call.Dependencies) > 0 || call.Result.Took >= threshold ||
			call.Result.End == call.Result.Start || c.sampler.IsBulky(call.Result.End-call.Result.Start) || output[call.Result.Start] == '-' {
			break
		}
		took += call.Result.Took
	}
	t := c.batchStats.of(spec)
	t.calls, t.took = t.calls+int32(n), t.took+took
	return n
}

// record accounts for an answered call.
func (c *Conn) record(call *store.Call, reply []byte) {
	if len(reply) > 0 && reply[0] == '-' {
		c.server.stats.CountError(call, reply)
	}
	if call.Spec == nil {
		return
	}
	t := c.batchStats.of(call.Spec)
	if t.id != call.Spec.ID {
		c.publishCommand(t)
		t.id = call.Spec.ID
	}
	t.calls++
	t.took += call.Result.Took
	if c.sampler.IsBulky(len(reply)) {
		c.sampler.Bulky(c.DB(), call.Spec, call.Args, len(reply))
	}
	if len(call.Dependencies) > 0 {
		c.countLoaded(call.Dependencies)
	}
	if call.Result.Took >= c.server.observer.Threshold() {
		c.observeCall(call)
	}
}

// observeCall serves the histograms, the slowlog, LATENCY and MONITOR, which share one branch in record.
func (c *Conn) observeCall(call *store.Call) {
	o := &c.server.observer
	o.RecordLatency(call.Spec, call.Result.Took)
	if o.IsSlow(call, call == c.waiter) {
		o.LogSlow(call, c.remoteAddress(), c.identity.Load().name)
	}
	if o.HasMonitors() && !c.nested && (c.head >= c.submitted || call.Spec == command.Exec) {
		c.unshown, c.scriptShown = nil, false
		c.feedMonitors(call, false)
	}
}

// publish adds batchStats to the shared counters.
func (c *Conn) publish() {
	t, s := &c.batchStats, &c.server.stats
	if t.bytesIn != 0 {
		s.BytesIn.Add(int64(t.bytesIn))
		c.bytesIn.Add(int64(t.bytesIn))
	}
	if t.bytesOut != 0 {
		s.BytesOut.Add(int64(t.bytesOut))
		c.bytesOut.Add(int64(t.bytesOut))
	}
	if t.l1Hits != 0 {
		s.L1Hits.Add(int64(t.l1Hits))
	}
	if t.l1Misses != 0 {
		s.L1Misses.Add(int64(t.l1Misses))
	}
	t.bytesIn, t.bytesOut, t.l1Hits, t.l1Misses = 0, 0, 0, 0
	for i := range t.commands {
		if t.commands[i].calls > 0 {
			c.publishCommand(&t.commands[i])
		}
	}
}

func (c *Conn) publishCommand(t *commandBatchStats) {
	c.server.observer.CountCalls(t.id, int64(t.calls), t.took)
	c.commands.Add(int64(t.calls))
	t.calls, t.took = 0, 0
}
