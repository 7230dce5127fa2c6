package proxy

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
)

// Stats counts what a server has done.
type Stats struct {
	Connected, Blocked atomic.Int64 // now

	Accepted          atomic.Int64
	BytesIn, BytesOut atomic.Int64
	L1Hits, L1Misses  atomic.Int64 // of the commands that L1 may answer
	ErrorReplies      atomic.Int64
	Commands          [command.MaxID]CommandStats

	mu     sync.Mutex
	errors map[string]int64
}

// CommandStats counts the uses of one command.
type CommandStats struct {
	Calls, Nanoseconds atomic.Int64
	// Rejected calls never ran; Failed ones ran and answered with an error.
	Rejected, Failed atomic.Int64
}

// Errors returns the number of error replies by their code.
func (s *Stats) Errors() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.errors)
}

func (s *Stats) reset() {
	zero(&s.Accepted, &s.BytesIn, &s.BytesOut, &s.L1Hits, &s.L1Misses, &s.ErrorReplies)
	for i := range s.Commands {
		counts := &s.Commands[i]
		zero(&counts.Calls, &counts.Nanoseconds, &counts.Rejected, &counts.Failed)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errors = nil
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

func (s *Stats) countError(spec *command.Spec, reply []byte) {
	// Scripts can make codes up, so their number and length are bounded.
	const maxCodes, maxCodeLength = 128, 32
	if s.ErrorReplies.Add(1); spec != nil {
		s.Commands[spec.ID].Failed.Add(1)
	}
	code := "ERR"
	if end := bytes.IndexByte(clip(reply[1:], maxCodeLength), ' '); end > 0 {
		code = string(reply[1 : 1+end])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.errors == nil {
		s.errors = map[string]int64{}
	}
	if len(s.errors) < maxCodes || s.errors[code] > 0 {
		s.errors[code]++
	}
}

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
		c.server.stats.countError(call.Spec, reply)
	}
	if call.Spec == nil {
		return
	}
	t := &c.tally.commands[int(call.Spec.ID)%len(c.tally.commands)]
	if t.id != call.Spec.ID {
		t.publish(&c.server.stats)
		t.id = call.Spec.ID
	}
	t.calls++
	t.took += call.Took
}

func (t *tally) publish(s *Stats) {
	move(&t.bytesIn, &s.BytesIn)
	move(&t.bytesOut, &s.BytesOut)
	move(&t.l1Hits, &s.L1Hits)
	move(&t.l1Misses, &s.L1Misses)
	for i := range t.commands {
		if t.commands[i].calls > 0 {
			t.commands[i].publish(s)
		}
	}
}

func (t *commandTally) publish(s *Stats) {
	s.Commands[t.id].Calls.Add(int64(t.calls))
	s.Commands[t.id].Nanoseconds.Add(int64(t.took))
	t.calls, t.took = 0, 0
}

func move(from *int, to *atomic.Int64) {
	if *from != 0 {
		to.Add(int64(*from))
		*from = 0
	}
}
