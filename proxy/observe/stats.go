package observe

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Stats counts what a server has done.
type Stats struct {
	Connected, Blocked atomic.Int64 // now
	Buffered           atomic.Int64 // the bytes in clients' buffers now

	Accepted, Rejected, FailedHandshakes atomic.Int64
	// Connections closed at a limit: their own on input or output, or that of all together.
	InputOverruns, OutputOverruns, Evicted atomic.Int64

	BytesIn, BytesOut atomic.Int64
	L1Hits, L1Misses  atomic.Int64 // of the commands that L1 may answer
	Loaded            atomic.Int64 // the store's hits that had to wait for read-through
	ErrorReplies      atomic.Int64
	Commands          [command.MaxID]CommandStats

	mu       sync.Mutex
	errors   map[string]int64
	readings []reading
}

// CommandStats counts the uses of one command.
type CommandStats struct {
	Calls, Nanoseconds atomic.Int64
	// Rejected calls never ran; Failed ones ran and answered with an error.
	Rejected, Failed atomic.Int64

	histogram  atomic.Pointer[histogram]
	unmeasured atomic.Int64
}

// Errors returns the number of error replies by their code.
func (s *Stats) Errors() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.errors)
}

func (s *Stats) Reset() {
	zero(&s.Accepted, &s.Rejected, &s.FailedHandshakes, &s.InputOverruns, &s.OutputOverruns, &s.Evicted)
	zero(&s.BytesIn, &s.BytesOut, &s.L1Hits, &s.L1Misses, &s.Loaded, &s.ErrorReplies)
	for i := range s.Commands {
		counts := &s.Commands[i]
		zero(&counts.Calls, &counts.Nanoseconds, &counts.Rejected, &counts.Failed, &counts.unmeasured)
		counts.histogram.Store(nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errors, s.readings = nil, nil
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

// CountError counts an error reply, by its command and by its code.
func (s *Stats) CountError(call *store.Call, reply []byte) {
	// Scripts can make codes up, so their number and length are bounded.
	const maxCodes, maxCodeLength = 128, 32
	if call.Spec != nil && call.Result.Refused {
		s.Commands[call.Spec.ID].Rejected.Add(1)
	} else if call.Spec != nil {
		s.Commands[call.Spec.ID].Failed.Add(1)
	}
	if call.Result.PassedOn {
		return
	}
	s.ErrorReplies.Add(1)
	code := "ERR"
	if end := bytes.IndexByte(resp.BeforeNUL(reply[1:min(len(reply), 1+maxCodeLength)]), ' '); end > 0 {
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

// Rates are per second, over the last two seconds.
type Rates struct{ Commands, BytesIn, BytesOut float64 }

type reading struct {
	at                          time.Time
	commands, bytesIn, bytesOut int64
}

// TotalCommands counts the calls of all commands.
func (s *Stats) TotalCommands() (total int64) {
	for i := range s.Commands {
		total += s.Commands[i].Calls.Load()
	}
	return total
}

// Sample takes a reading for Rates.
func (s *Stats) Sample(now time.Time) {
	const keptReadings = 5
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readings = lastOf(append(s.readings, reading{now, s.TotalCommands(), s.BytesIn.Load(), s.BytesOut.Load()}), keptReadings)
}

// Rates returns the recent throughput.
func (s *Stats) Rates() Rates {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.readings) < 2 {
		return Rates{}
	}
	first, last := s.readings[0], s.readings[len(s.readings)-1]
	rate := func(from, to int64) float64 { return float64(to-from) / last.at.Sub(first.at).Seconds() }
	return Rates{rate(first.commands, last.commands), rate(first.bytesIn, last.bytesIn), rate(first.bytesOut, last.bytesOut)}
}
