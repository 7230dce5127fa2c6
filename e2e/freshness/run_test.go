package freshness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	patience = time.Minute
	// A calm spell is measured in reads, and so is the pace of its writes. The
	// hit ratio then does not depend on the machine's speed.
	calmReads         = 20_000
	calmReadsPerWrite = 500
	faultyWritePause  = 10 * time.Millisecond
	faultyReadPause   = 5 * time.Millisecond
)

// setup says what a run checks.
type setup struct {
	flavor        testenv.Flavor
	databaseFlags []string
	sidecars      int
	// sidecarFlags go to every Tiercel: "--upstream", url.
	sidecarFlags []string
	faults       []fault
	without      string // a safeguard
	// fleet gives the sidecars one mysql.url, which is what makes them one.
	fleet bool
}

// run is a database, its sidecars, and the clients that work and judge.
type run struct {
	setup    setup
	t        *testing.T
	db       *database
	standby  *testenv.Database // nil before the first failover
	sidecars []*sidecar
	keys     []key
	random   *rand.Rand // the schedule's

	ctx     context.Context
	stop    func()
	workers []*worker

	calmSince     atomic.Int64 // 0 during a fault and the recovery from it
	nextCalmWrite atomic.Int64 // the count of reads at which it is due
	asideSerial   atomic.Int64
	asideWrites   sync.Map // serial to when its SET returned

	reads, failedReads                 atomic.Int64
	calmHits, calmMisses, calmFailures int64
	inflicted                          int
	unlogged                           bool // the last fault changed a table without logging it

	mu         sync.Mutex
	recent     []string // the last faults
	violations []string
	calmErrors map[int64]error // the last of each calm spell
}

// worker is a client's goroutine.
type worker struct {
	lastError atomic.Pointer[error] // of its latest step
}

func start(t *testing.T, with setup) *run {
	r := &run{setup: with, t: t, random: rand.New(rand.NewPCG(*seed, 0)), calmErrors: map[int64]error{}}
	r.db = newDatabase(t, testenv.StartDatabase(t, with.flavor, append([]string{binlogFilter}, with.databaseFlags...)...))
	// Three sidecars with the race detector are too much for CI's two cores, so a fleet has it only in a long run.
	command := program(t, with.without, raceDetector && (!with.fleet || *everyFault))
	for id := range items {
		r.keys = append(r.keys, keysOf(id)...)
	}
	steps := []step{r.writer(), r.writer()}
	var relay *testenv.Relay
	for i := range with.sidecars {
		if relay == nil || !with.fleet {
			relay = testenv.StartRelay(t, r.db.Addr)
		}
		s := startSidecar(t, command, r.settings(relay, firstVariant), with.sidecarFlags...)
		s.relay, r.sidecars = relay, append(r.sidecars, s)
		connect := func() *client { return r.connect(s) }
		steps = append(steps, r.reader(connect(), 4), r.reader(connect(), 64), r.reader(connect(), 256), r.transactor(connect()),
			r.syncer(connect()), r.deleter(connect()), r.aside(connect()), r.echoer(connect(), connect(), fmt.Sprint("own:", i)))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.ctx, r.stop = ctx, func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	for i, step := range steps {
		w := &worker{}
		r.workers = append(r.workers, w)
		running.Go(func() { r.work(w, step, rand.New(rand.NewPCG(*seed, uint64(i+1)))) })
	}
	r.recover()
	return r
}

func (r *run) settings(via *testenv.Relay, variant int) string {
	return fmt.Sprintf(settings, r.db.URLVia(via.Addr), maxLag, fillWindow, variant) + `  - {key: "own:*"}` + "\n" // for L1 before an upstream
}

func (r *run) connect(s *sidecar) *client {
	c := &client{sidecar: s}
	r.t.Cleanup(c.close)
	return c
}

func (r *run) work(w *worker, step step, random *rand.Rand) {
	for r.ctx.Err() == nil {
		calm := r.calmSince.Load()
		err := step(random)
		if w.lastError.Store(&err); err == nil {
			continue
		}
		if calm != 0 && r.calmSince.Load() == calm {
			r.mu.Lock()
			r.calmErrors[calm] = fmt.Errorf("%w, after %q", err, r.recent)
			r.mu.Unlock()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *run) count(answered, failed int) {
	r.reads.Add(int64(answered))
	r.failedReads.Add(int64(failed))
}

// violate records a verdict, unless it is nil.
func (r *run) violate(promise, key string, verdict error) {
	if verdict != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.violations = append(r.violations, fmt.Sprintf("%s: at %v, %s: %v; the last faults were %q", promise, now(), key, verdict, r.recent))
	}
}

func (r *run) awaitTurnToWrite() {
	for r.ctx.Err() == nil {
		if r.calmSince.Load() == 0 {
			time.Sleep(faultyWritePause)
			return
		}
		if due, reads := r.nextCalmWrite.Load(), r.reads.Load(); reads >= due && r.nextCalmWrite.CompareAndSwap(due, reads+calmReadsPerWrite) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// await fails the test unless the problem goes away unaided.
func (r *run) await(problem func() error) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	for err := problem(); err != nil; err = problem() {
		if time.Now().After(deadline) {
			r.t.Fatalf("no recovery from %q: %v\n%s", r.recent, err, r.sidecars[0].Log())
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// recover waits until every sidecar has caught up, can load every kind of key,
// and has no client left that is failing.
func (r *run) recover() {
	r.t.Helper()
	for _, s := range r.sidecars {
		c := &client{sidecar: s}
		r.await(c.sync)
		r.await(func() error {
			keys := keysOf(int(r.db.commits.Load()) % items)
			for _, k := range keys {
				c.queue("DEL", k.name)
			}
			if _, err := c.flush(); err != nil {
				return err
			}
			return r.read(c, keys...)
		})
		c.close()
	}
	for _, w := range r.workers {
		r.await(func() error {
			if err := w.lastError.Load(); err != nil {
				return *err
			}
			return errors.New("a client has not finished its first step")
		})
	}
}

// calm lets the clients work undisturbed, and counts their hits. That includes
// the misses that refill the cache after the fault before.
func (r *run) calm() {
	tally := func(sign int64) {
		r.calmFailures += sign * r.failedReads.Load()
		for _, s := range r.sidecars {
			hits, misses, err := s.counts()
			must(r.t, err)
			r.calmHits, r.calmMisses = r.calmHits+sign*hits, r.calmMisses+sign*misses
		}
	}
	r.calmSince.Store(int64(now()))
	tally(-1)
	until := r.reads.Load() + calmReads*int64(len(r.sidecars))
	r.await(func() error {
		if r.reads.Load() < until {
			return errors.New("reads have stopped")
		}
		return nil
	})
	tally(+1)
	r.calmSince.Store(0)
}

// inflict runs a fault, with another in the middle of it if inner is not nil.
func (r *run) inflict(f fault, s *sidecar, inner func()) {
	r.mu.Lock()
	r.inflicted, r.recent = r.inflicted+1, append(r.recent[max(0, len(r.recent)-2):], f.name)
	r.mu.Unlock()
	undo := f.inflict(r, s)
	if undo == nil {
		return
	}
	// Some end before max_lag has passed, and some after.
	lasts := time.After(time.Duration(r.random.Int64N(int64(2 * maxLag))))
	if inner != nil {
		inner()
	}
	<-lasts
	undo()
}

// round inflicts every kind of fault once, in random order, unless there have
// been enough. A fault that blinds a sidecar may hide another.
func (r *run) round() {
	kinds := slices.Clone(r.setup.faults)
	r.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	for _, f := range kinds {
		if *faultCount > 0 && r.inflicted >= *faultCount {
			return
		}
		began, hits, misses := time.Now(), r.calmHits, r.calmMisses
		s := r.sidecars[r.random.IntN(len(r.sidecars))]
		var inner func()
		if hidden := kinds[r.random.IntN(len(kinds))]; f.role == blinds && hidden.role == hides {
			inner = func() { r.inflict(hidden, s, nil) }
		}
		r.inflict(f, s, inner)
		r.recover()
		if r.unlogged {
			r.unlogged = false
			time.Sleep(unloggedQuiet)
		}
		r.calm()
		r.t.Logf("%s: %v, then %d hits and %d misses", f.name, time.Since(began).Round(time.Millisecond), r.calmHits-hits, r.calmMisses-misses)
	}
}

// finish stops the clients, and reads every key once more after all is quiet.
func (r *run) finish() {
	r.stop()
	for _, s := range r.sidecars {
		c := r.connect(s)
		r.await(c.sync)
		must(r.t, r.read(c, r.keys...))
	}
}
