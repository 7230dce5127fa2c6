package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/build"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

var (
	seed     = flag.Uint64("seed", 1, "seeds every choice; 0 takes one at random")
	duration = flag.Duration("for", 0, "run so long, and also check the bystander's longest wait")
	shared   = flag.Bool("shared", false, "other work runs on the machine, so judge a wait by the server's CPU time")
	binary   = flag.String("binary", "", "the program to test, in place of a new build")
	only     = flag.String("scenarios", "", "play only these, separated by commas")
)

const (
	longestWait     = 100 * time.Millisecond
	workersPerRound = 4
	roundsPerStart  = 12
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *seed == 0 {
		*seed = rand.Uint64N(1e9)
	}
	if *binary == "" {
		dir, err := os.MkdirTemp("", "tiercel-soak")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		if *binary, err = build.Tiercel(filepath.Join(dir, "tiercel"), false); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the peak of resident memory is read from /proc")
	}
	end := time.Now().Add(*duration)
	var turn sync.Mutex
	var runs sync.WaitGroup
	for _, mode := range []string{"embedded", "upstream"} {
		for megabytes, shortRounds := range map[int]int{64: 13, 512: 2} {
			runs.Go(func() { // t.Parallel would run only as many as there are processors
				t.Run(fmt.Sprint(mode, "-", megabytes), func(t *testing.T) {
					r := newRun(t, start(t, megabytes*megabyte, mode == "upstream"))
					defer r.report()
					for r.round < shortRounds && *duration == 0 || time.Now().Before(end) {
						r.takeTurn(&turn)
					}
					r.checkPeak(r.stop(false), "the last stop")
				})
			})
		}
	}
	runs.Wait()
}

// A run is the rounds of one configuration. In each round, several workers play a scenario each.
type run struct {
	*process
	t       *testing.T
	tally   *tally
	scripts scripts
	// The second bystander needs the store, so it waits for others' commands as it would on Redis.
	ping, get bystander

	round, restarts, peak int
}

func newRun(t *testing.T, p *process) *run {
	return &run{t: t, process: p, tally: newTally(), ping: bystander{request: request{"PING"}}, get: bystander{request: request{"GET", "nothing"}}}
}

func (r *run) newWorker(number int) *worker {
	random := rand.New(rand.NewPCG(*seed, uint64(r.limit+r.round*workersPerRound+number)))
	w := &worker{generator: &generator{Rand: random, maxBytes: r.largestRequest()}, process: r.process, tally: r.tally, scripts: &r.scripts}
	w.client = w.connect()
	return w
}

// takeTurn plays a round while the other configurations rest. A long run then pauses, to use no more than one core.
func (r *run) takeTurn(turn *sync.Mutex) {
	turn.Lock()
	defer turn.Unlock()
	began, cpu := time.Now(), r.cpuTime()
	isSound := r.playRound()
	if *duration > 0 {
		time.Sleep(r.cpuTime() - cpu - time.Since(began))
	}
	if r.round++; !isSound || r.round%roundsPerStart == 0 || *duration == 0 && r.round == 1 {
		r.restart(isSound)
	}
}

// scenarioOf takes the scenarios in turn in a short run, so that it has them all.
func (r *run) scenarioOf(w *worker, number int) scenario {
	s := scenarios[(int(*seed%1000)+r.round*workersPerRound+number)%len(scenarios)]
	for again := *duration > 0; again || !strings.Contains(*only, s.name) && *only != ""; again = false {
		s = pick(w.generator, scenarios...)
	}
	return s
}

// playRound reports whether the process is still alive and within its limit.
func (r *run) playRound() (isSound bool) {
	stopPing, stopGet := r.ping.watch(r.process, &r.scripts), r.get.watch(r.process, &r.scripts)
	var workers [workersPerRound]*worker
	var names [workersPerRound]string
	var took [workersPerRound]time.Duration
	var playing sync.WaitGroup
	for i := range workers {
		workers[i] = r.newWorker(i) // before any scenario can use up the connections
	}
	for i, w := range workers {
		s := r.scenarioOf(w, i)
		names[i] = s.name
		playing.Go(func() {
			began := time.Now()
			s.play(w)
			took[i] = time.Since(began).Round(time.Millisecond)
		})
	}
	playing.Wait()
	round := fmt.Sprintf("round %d of seed %d, under %s", r.round, *seed, r.eviction)
	for i, w := range workers {
		w.finish()
		round += fmt.Sprintf("\n  %s, for %v: %s", names[i], took[i], strings.Join(w.history[max(0, len(w.history)-4):], "\n      "))
	}
	if slices.Max(took[:]) > 10*time.Second {
		r.t.Log("a slow", round)
	}
	for i, err := range []error{stopPing(), stopGet()} {
		if err != nil {
			r.t.Errorf("bystander %d failed: %v\nin %s", i, err, round)
		}
	}
	for _, w := range workers {
		if w.failure != nil {
			r.t.Errorf("%v\nin %s", w.failure, round)
		}
	}
	if w := r.ping.roundLongest; *duration > 0 && !*shared && w.took >= longestWait {
		r.t.Errorf("a PING waited %v, in which the server had %v of CPU time, in %s", w.took, w.cpu, round)
	} else if w := r.ping.roundBusiest; *duration > 0 && w.busy() >= longestWait {
		r.t.Errorf("a PING waited %v, in which the server had %v of CPU time, in %s", w.took, w.cpu, round)
	}
	return r.checkPeak(peakOf(r.PID()), round)
}

func (r *run) checkPeak(peak int, during string) (isSound bool) {
	r.peak = max(r.peak, peak)
	switch bugs := r.logOf("panic"); {
	case peak == 0:
		r.t.Errorf("the process died in %s\n%s", during, r.Log())
	case bugs != "":
		r.t.Errorf("%s\nin %s", bugs, during)
	case peak > r.limit:
		r.t.Errorf("the process had %.1f MB resident in %s", float64(peak)/megabyte, during)
	default:
		return true
	}
	return false
}

// restart goes through a kill and a stop, with and without eviction.
func (r *run) restart(wasSound bool) {
	if peak := r.stop(r.restarts%2 == 0); wasSound {
		r.checkPeak(peak, fmt.Sprint("the stop after round ", r.round-1))
	}
	r.restarts++
	r.eviction = []string{"allkeys-lru", "noeviction", "noeviction", "allkeys-lfu", "volatile-ttl"}[r.restarts%5]
	r.Restart()
	r.awaitReady(r.t)
	r.checkPeak(peakOf(r.PID()), fmt.Sprint("the start before round ", r.round))
	if r.restarts%3 == 2 { // or without eviction it would stay full
		c := resptest.Dial(r.t, r.Addr)
		defer c.Close()
		c.Play("FLUSHALL => OK")
	}
}

func (r *run) report() {
	all, large := r.tally.all, r.tally.large
	r.t.Logf("seed %d: %d rounds, %d restarts, peak %.1f of %d MB\nrequests: %v\nof 64 KB or more: %v\n%d MB sent, %d MB read, %d commands answered\n%v\n%v\ncommon errors:%s",
		*seed, r.round, r.restarts, float64(r.peak)/megabyte, r.limit/megabyte, all, large,
		r.tally.requestSize/megabyte, r.tally.replySize/megabyte, len(r.tally.answered), &r.ping, &r.get, r.tally.commonErrors(10))
	if all.answered <= all.sent/4 || large.answered <= large.sent/10 {
		r.t.Errorf("too few requests were answered for the run to prove anything")
	}
}
