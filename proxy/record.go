package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
)

// A tally gathers one batch's counts, so that shared counters are touched per batch and not per command.
type tally struct {
	bytesIn, bytesOut, l1Hits, l1Misses int
	commands                            [8]commandTally // by ID, modulo their number
}

type commandTally struct {
	id    command.ID
	calls int32
	took  time.Duration
}

// record accounts for an answered call.
func (c *Conn) record(call *l2.Call, reply []byte) {
	if len(reply) > 0 && reply[0] == '-' {
		c.server.stats.countError(call, reply)
	}
	if call.Spec == nil {
		return
	}
	t := &c.tally.commands[int(call.Spec.ID)%len(c.tally.commands)]
	if t.id != call.Spec.ID {
		c.publishCommand(t)
		t.id = call.Spec.ID
	}
	t.calls++
	t.took += call.Took
	if c.sampler.IsBulky(len(reply)) {
		c.sampler.Bulky(c.DB(), call.Spec, call.Args, len(reply))
	}
	if len(call.Needs) > 0 {
		c.countLoaded(call.Needs)
	}
	if int64(call.Took) >= c.server.noticeFrom.Load() {
		c.notice(call)
	}
}

// updateNotice must follow any change in what notice would act on.
func (s *Server) updateNotice() {
	s.monitors.mu.Lock()
	defer s.monitors.mu.Unlock()
	from := min(s.slowlog.threshold(), s.spikes.threshold())
	if s.measuring.Load() {
		from = min(from, brief)
	}
	if s.monitors.active.Load() {
		from = 0
	}
	s.noticeFrom.Store(int64(from))
}

// notice serves the histograms, the slowlog, LATENCY and MONITOR, which share one branch in record.
func (c *Conn) notice(call *l2.Call) {
	s := c.server
	if call.Took >= brief && s.measuring.Load() {
		s.stats.Commands[call.Spec.ID].measure(call.Took)
	}
	if call.Took >= s.slowlog.threshold() && (!call.Spec.Is(command.SkipSlowlog) || call == c.waiter) {
		s.slowlog.add(c, call)
	}
	if call.Took >= s.spikes.threshold() {
		s.spikes.add(call.Spec, call.Took)
	}
	if s.monitors.active.Load() && !c.nested && (c.head >= c.handed || call.Spec == command.Exec) {
		c.unshown, c.scriptShown = nil, false
		c.show(call, false)
	}
}

// publish adds the tally to the shared counters.
func (c *Conn) publish() {
	t, s := &c.tally, &c.server.stats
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

func (c *Conn) publishCommand(t *commandTally) {
	counts, calls := &c.server.stats.Commands[t.id], int64(t.calls)
	counts.Calls.Add(calls)
	counts.Nanoseconds.Add(int64(t.took))
	if c.commands.Add(calls); !c.server.measuring.Load() {
		counts.unmeasured.Add(calls)
	}
	t.calls, t.took = 0, 0
}
