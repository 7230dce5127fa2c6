package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A gauge gives one figure for each server of a stage.
type gauge struct {
	unit      string
	lowerWins bool
	target    float64 // for the ratio
	limit     float64 // if set, it takes the peers' place in the ratio
	measure   func(*stage, wideCase) []float64
}

const cpuUnit = "operations a CPU second"

var (
	perCPUSecond = &gauge{unit: cpuUnit, target: 0.9, measure: func(s *stage, c wideCase) []float64 {
		return s.enter(c).race().perCPUSecond()
	}}
	perSecond = &gauge{unit: "operations a second", target: 0.9, measure: func(s *stage, c wideCase) []float64 {
		return s.enter(c).race().perSecond()
	}}
	bytesPerKey    = &gauge{unit: "bytes a key", lowerWins: true, target: 1, measure: (*stage).bytesPerKey}
	idleMemory     = &gauge{unit: "resident kB", lowerWins: true, target: 1, limit: 30_000, measure: (*stage).idleMemory}
	redisBenchmark = &gauge{unit: cpuUnit, target: 0.9, measure: (*stage).redisBenchmark}
)

// A field is one load, and connections to each server to run it on.
type field struct {
	*stage
	load      *load
	clients   [][]*client
	audiences []*audience // nil without subscribers
}

// enter makes a case ready to run.
func (s *stage) enter(c wideCase) *field {
	s.fill(c.data)
	t := parseTemplate(c.commands)
	// One round trip on each of thousands of connections takes most of a turn.
	l := &load{workload: c.data.operations(t), depth: c.depth, span: s.turn * time.Duration(1+c.conns/2000)}
	l.prepareSome(c.conns, c.zipf, min(max(c.data.keys/2, 40_000), preparedOps, largeBytes/c.data.size), s.seed, t.needed)
	f := &field{stage: s, load: l}
	for i := range s.processes {
		if f.clients = append(f.clients, s.connect(i, c)); c.subscribers > 0 {
			f.audiences = append(f.audiences, s.subscribe(i, c))
		}
	}
	runtime.GC() // now, and not during a timed span
	return f
}

// largeBytes is enough requests with large values to pass through the processor's caches.
const largeBytes = 64 << 20

// A tally is what each server did in all its turns.
type tally struct{ ops, cpu, wall []float64 }

func (t tally) perCPUSecond() []float64 { return divide(t.ops, t.cpu) }
func (t tally) perSecond() []float64    { return divide(t.ops, t.wall) }

func divide(a, b []float64) []float64 {
	quotients := slices.Clone(a)
	for i := range quotients {
		quotients[i] /= b[i]
	}
	return quotients
}

// takeTurns counts a server's CPU time during the others' turns too, so that work put off is not free.
func (s *stage) takeTurns(turn func(server int) (ops int)) tally {
	n := len(s.processes)
	t := tally{make([]float64, n), make([]float64, n), make([]float64, n)}
	for i, p := range s.processes {
		t.cpu[i] = -cpuSeconds(p.PID())
	}
	for i := range turns(n, s.rounds) {
		began := time.Now()
		t.ops[i] += float64(turn(i))
		t.wall[i] += time.Since(began).Seconds()
	}
	for i, p := range s.processes {
		t.cpu[i] += cpuSeconds(p.PID())
	}
	return t
}

func (f *field) race() tally {
	for i := range f.clients {
		f.run(i, f.load.span/2)
	}
	return f.takeTurns(func(i int) int { return f.run(i, f.load.span) })
}

func (f *field) run(server int, span time.Duration) (ops int) {
	trips, err := f.load.drive(f.clients[server], span)
	f.check(server, err)
	if ops = len(trips) * f.load.depth; f.audiences != nil {
		f.check(server, f.audiences[server].await(ops))
	}
	return ops
}

// An audience is subscribers that each get every message.
type audience struct {
	size, published int
	heard           atomic.Int64
}

func (s *stage) subscribe(server int, c wideCase) *audience {
	a := &audience{size: c.subscribers}
	if strings.Contains(c.subscription, "$n") { // each has a channel of its own, on which nothing is published
		a.size = 0
	}
	for n, subscriber := range s.connect(server, wideCase{conns: c.subscribers}) {
		s.check(server, subscriber.do(c.data.request(parseTemplate(c.subscription), 0, n)))
		go func() {
			for buffer := make([]byte, 64<<10); ; {
				n, err := subscriber.Read(buffer)
				if a.heard.Add(int64(bytes.Count(buffer[:n], []byte("*")))); err != nil { // only a message's header has a star
					return
				}
			}
		}()
	}
	return a
}

// await returns once so many more messages have reached everyone.
func (a *audience) await(messages int) error {
	a.published += messages
	want := int64(a.published * a.size)
	for deadline := time.Now().Add(10 * time.Second); a.heard.Load() < want && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if heard := a.heard.Load(); heard != want {
		return fmt.Errorf("%d messages were delivered, want %d", heard, want)
	}
	return nil
}

// settledBytes is the resident memory of each server, once its tables have finished growing.
func (s *stage) settledBytes() (resident []float64) {
	time.Sleep(600 * time.Millisecond)
	for _, p := range s.processes {
		resident = append(resident, residentBytes(p.PID()))
	}
	return resident
}

// bytesPerKey is what the process grows by, averaged over three key counts as in measureMemory.
func (s *stage) bytesPerKey(c wideCase) []float64 {
	idle, perKey, tenths := s.settledBytes(), make([]float64, len(s.processes)), []int{6, 8, 10}
	for _, share := range tenths {
		part := c.data
		part.keys = c.data.keys * share / 10
		s.fill(part)
		for i, resident := range s.settledBytes() {
			perKey[i] += (resident - idle[i]) / float64(part.keys*len(tenths))
		}
	}
	c.conns = 1
	for i, f := 0, s.enter(c); i < len(s.processes); i++ { // the keys must be there
		f.run(i, s.turn/10)
	}
	return perKey
}

func (s *stage) idleMemory(wideCase) []float64 {
	resident := s.settledBytes()
	for i := range resident {
		resident[i] /= 1000
	}
	return resident
}

// redisBenchmark lets Redis's own tool make the load. It fails on an error reply.
func (s *stage) redisBenchmark(c wideCase) []float64 {
	program, ops := testenv.Redis.Program(s.t, "redis-benchmark"), 8000*c.depth
	s.fill(c.data)
	return s.takeTurns(func(i int) int {
		flags := fmt.Sprintf("-h 127.0.0.1 -p %d -q -c %d -P %d -n %d -r %d -d %d -t %s",
			s.processes[i].Port, c.conns, c.depth, ops, c.data.keys, c.data.size, c.commands)
		if output, err := exec.Command(program, strings.Fields(flags)...).CombinedOutput(); err != nil {
			s.check(i, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output)))
		}
		return ops
	}).perCPUSecond()
}
