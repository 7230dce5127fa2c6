package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	preparedOps   = 600_000 // distinct operations across all connections
	preparedBytes = 256 << 20
	maxDepth      = 1024 // the client reads nothing until it has written a pipeline
	patience      = 2 * time.Minute
)

// measurer returns a function that runs the case once on a server.
func (c benchCase) measurer(o options) func(server) (result, error) {
	if c.name == memoryCase {
		return measureMemory
	}
	if diskCases[c.name] != nil {
		return c.measureDisk
	}
	l := load{workload: workloads[c.workload], verify: storesStrings[c.workload], depth: c.depth, span: o.span}
	l.prepare(o.conns, c.zipf)
	if c.logged {
		return func(s server) (result, error) { return l.measure(s.logged()) }
	}
	return l.measure
}

// measureMemory averages over three key counts, since a table that has just
// doubled flatters or wrongs its server.
func measureMemory(s server) (r result, err error) {
	counts := []int{700_000, 1_000_000, 1_400_000}
	for _, keys := range counts {
		err = s.with(func(process *testenv.Server) error {
			c, err := dial(process.Addr, patience)
			if err != nil {
				return err
			}
			defer c.Close()
			if err := c.fill(workload{keys: keys, fill: set}); err != nil {
				return err
			}
			time.Sleep(time.Second) // lets a table finish growing
			if err := c.verifyStrings(keys); err != nil {
				return err
			}
			r.figure += residentBytes(process.PID()) / float64(keys*len(counts))
			return nil
		})
		if err != nil {
			break
		}
	}
	return r, err
}

// A load is a workload with its requests encoded, the same for every server.
type load struct {
	workload
	verify bool
	depth  int
	span   time.Duration
	plans  [][]batch // one for each connection
}

func (l *load) prepare(conns int, zipf bool) {
	var needed []bool
	if l.verify {
		needed = []bool{true}
	}
	l.prepareSome(conns, zipf, preparedOps, seed, needed)
}

// prepareSome encodes about so many operations, or fewer if they are large.
func (l *load) prepareSome(conns int, zipf bool, ops int, seed uint64, needed []bool) {
	for stream := range conns {
		random := rand.New(rand.NewPCG(seed, uint64(stream)))
		skew := rand.NewZipf(random, 1.1, 1, uint64(l.keys-1))
		var plan []batch
		for size := 0; len(plan) < max(1, ops/conns/l.depth) && size < preparedBytes/conns; {
			b := batch{needed: needed}
			for range l.depth {
				id := random.IntN(l.keys)
				if zipf {
					id = int(skew.Uint64() * 2_654_435_761 % uint64(l.keys)) // scatters the hot keys
				}
				b.add(l.next(id, random.IntN(100), value(id)))
			}
			plan, size = append(plan, b), size+len(b.wire)
		}
		l.plans = append(l.plans, plan)
	}
}

// measure runs the load once, on a server that is started for it.
func (l *load) measure(s server) (r result, err error) {
	err = s.with(func(process *testenv.Server) (err error) {
		r, err = l.run(process)
		return err
	})
	return r, err
}

func (l *load) run(process *testenv.Server) (result, error) {
	clients := make([]*client, len(l.plans))
	for i := range clients {
		var err error
		if clients[i], err = dial(process.Addr, patience+2*l.span); err != nil {
			return result{}, err
		}
		defer clients[i].Close()
	}
	if err := clients[0].fill(l.workload); err != nil {
		return result{}, err
	}
	runtime.GC() // now, and not during the timed span
	if _, err := l.drive(clients, l.span/2); err != nil {
		return result{}, err
	}
	cpu, start := cpuSeconds(process.PID()), time.Now()
	trips, err := l.drive(clients, l.span)
	wall := time.Since(start).Seconds()
	cpu = cpuSeconds(process.PID()) - cpu
	if err == nil && cpu <= 0 {
		err = errors.New("/proc/PID/task/*/schedstat shows no CPU time")
	}
	if err == nil && l.verify {
		err = clients[0].verifyStrings(l.keys)
	}
	if err != nil {
		return result{}, err
	}
	ops := float64(len(trips) * l.depth)
	return result{
		figure:     ops / cpu,
		throughput: ops / wall,
		p99:        p99(trips).Seconds(),
		busy:       cpu / wall,
		resident:   residentBytes(process.PID()),
	}, nil
}

func p99(trips []time.Duration) time.Duration {
	slices.Sort(trips)
	return trips[len(trips)*99/100]
}

// drive runs every connection for span, and returns each pipeline's round trip.
func (l *load) drive(clients []*client, span time.Duration) ([]time.Duration, error) {
	trips, errs := make([][]time.Duration, len(clients)), make([]error, len(clients))
	end := time.Now().Add(span)
	var connections sync.WaitGroup
	for i, c := range clients {
		connections.Go(func() {
			plan := l.plans[i]
			for n, start := rand.IntN(len(plan)), time.Now(); errs[i] == nil && start.Before(end); n++ {
				errs[i] = c.exchange(plan[n%len(plan)])
				now := time.Now()
				trips[i], start = append(trips[i], now.Sub(start)), now
			}
		})
	}
	connections.Wait()
	return slices.Concat(trips...), cmp.Or(errs...)
}

func cpuSeconds(pid int) float64    { return sumProc(pid, "task/*/schedstat", "") / 1e9 }
func residentBytes(pid int) float64 { return sumProc(pid, "status", "VmRSS:") * 1024 }

// sumProc adds up the number after label in each file that matches /proc/PID/pattern.
func sumProc(pid int, pattern, label string) (total float64) {
	files, _ := filepath.Glob(filepath.Join("/proc", strconv.Itoa(pid), pattern))
	for _, file := range files {
		text, _ := os.ReadFile(file) // a thread may have just ended
		if _, rest, ok := strings.Cut(string(text), label); ok && rest != "" {
			n, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			total += n
		}
	}
	return total
}
