package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// upstreamPrefix starts the cases that put Tiercel before a Valkey, which shares the load's core.
const upstreamPrefix = "upstream"

// An upstreamCase prints its figures, and returns whether they meet its target.
type upstreamCase struct {
	name string
	run  func(*upstreamRig) (met bool, err error)
}

var upstreamCases = []upstreamCase{
	{"relay/16", func(r *upstreamRig) (bool, error) { return r.relay(16, 2) }},
	{"relay/1", func(r *upstreamRig) (bool, error) { return r.relay(1, 1) }},
	{"l1/16", (*upstreamRig).hits},
	{"offload", (*upstreamRig).offload},
	{"latency", (*upstreamRig).latency},
}

// hotKeys fit L1 with room to spare.
const hotKeys = 10_000

const nearPolicy = "policies: [{key: 'shop1:*'}]\n"

type upstreamRig struct {
	rig
	name string // of the case
}

// runUpstream takes "upstream" for all the cases, "upstream/NAME" for one, and "upstream/trace=FILE".
func runUpstream(o options, names []string) error {
	var cases []upstreamCase
	for _, name := range names {
		name = strings.TrimPrefix(strings.TrimPrefix(name, upstreamPrefix), "/")
		i := slices.IndexFunc(upstreamCases, func(c upstreamCase) bool { return c.name == name })
		switch file, isTrace := strings.CutPrefix(name, "trace="); {
		case name == "":
			cases = append(cases, upstreamCases...)
		case isTrace:
			cases = append(cases, upstreamCase{"trace", func(r *upstreamRig) (bool, error) { return true, r.trace(file) }})
		case i < 0:
			return fmt.Errorf("case %q: want upstream, or upstream/ and relay/16, relay/1, l1/16, offload, latency or trace=FILE", name)
		default:
			cases = append(cases, upstreamCases[i])
		}
	}
	var missed []string
	for _, c := range cases {
		var met bool
		var err error
		startErr := withRig(o, func(r rig) { met, err = c.run(&upstreamRig{r, upstreamPrefix + "/" + c.name}) })
		if err = errors.Join(startErr, err); err != nil {
			fmt.Printf("%s/%s failed: %v\n", upstreamPrefix, c.name, err)
		}
		if !met {
			missed = append(missed, c.name)
		}
	}
	if len(missed) > 0 {
		return errors.New("missed: " + strings.Join(missed, ", "))
	}
	return nil
}

func (r *upstreamRig) report(format string, args ...any) {
	fmt.Printf("%-18s %s\n", r.name, fmt.Sprintf(format, args...))
}

// compare runs a load on Tiercel and on a peer, and holds their operations per CPU second to a ratio.
func (r *upstreamRig) compare(l *load, ours, peer server, target float64) (bool, error) {
	l.prepare(r.conns, false)
	results, err := medians([]server{ours, peer}, r.rounds, l.measure)
	if err != nil {
		return false, err
	}
	ratio := results[0].figure / results[1].figure
	r.report("tiercel %.0f, %s %.0f per CPU second: %.2fx (target %.2f)  throughput %.2fx", results[0].figure, peer.name, results[1].figure,
		ratio, target, results[0].throughput/results[1].throughput)
	return ratio >= target, nil
}

func (r *upstreamRig) gets(keys, depth int) *load {
	return &load{workload: workload{keys, set, get}, verify: true, depth: depth, span: r.span}
}

func (r *upstreamRig) relay(depth int, target float64) (bool, error) {
	upstream := r.startUpstream().Addr
	return r.compare(r.gets(100_000, depth), r.before(upstream, defaults), r.twemproxy(upstream), target)
}

func (r *upstreamRig) hits() (bool, error) {
	return r.compare(r.gets(hotKeys, 16), r.before(r.startUpstream().Addr, nearPolicy), r.peer(testenv.Valkey), 1.5)
}

// skewed is reads with 1% writes, of a Zipf distribution.
func (r *upstreamRig) skewed(conns, depth int) *load {
	l := &load{depth: depth, span: r.span, workload: workload{100_000, set, func(id, dice int, value string) request {
		if dice == 0 {
			return set(id, value)
		}
		return get(id, dice, value)
	}}}
	l.prepare(conns, true)
	return l
}

// warmed connects, fills the keys and runs the load for a while.
func (l *load) warmed(t testenv.T, addr string) []*client {
	clients := make([]*client, len(l.plans))
	var err error
	for i := 0; i < len(clients) && err == nil; i++ {
		if clients[i], err = dial(addr, patience); err == nil {
			t.Cleanup(func() { _ = clients[i].Close() })
		}
	}
	if err == nil {
		err = clients[0].fill(l.workload)
	}
	if err == nil {
		_, err = l.drive(clients, l.span)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return clients
}

// readsOn returns how many GETs a server has run or, for Tiercel, answered.
func (r *upstreamRig) readsOn(s *testenv.Server) float64 {
	_, rest, _ := strings.Cut((&testenv.RedisServer{Server: s}).Do("INFO", "commandstats"), "cmdstat_get:calls=")
	calls, _, _ := strings.Cut(rest, ",")
	n, _ := strconv.ParseFloat(calls, 64)
	return n
}

func (r *upstreamRig) offload() (bool, error) {
	const target = 0.9
	upstream, l := r.startUpstream(), r.skewed(r.conns, 16)
	sidecar := testenv.Start(r.t, r.before(upstream.Addr, nearPolicy).spec)
	clients := l.warmed(r.t, sidecar.Addr)
	asked, passed := r.readsOn(sidecar), r.readsOn(upstream)
	if _, err := l.drive(clients, r.span); err != nil {
		return false, err
	}
	asked, passed = r.readsOn(sidecar)-asked, r.readsOn(upstream)-passed
	r.report("%.1f%% of %.0f skewed reads, with 1%% writes, stayed off the upstream (target %.0f%%)", 100*(1-passed/asked), asked, 100*target)
	return 1-passed/asked >= target, nil
}

func (r *upstreamRig) latency() (bool, error) {
	const added, target = 500 * time.Microsecond, 10
	far, l := startDelay(r.t, r.startUpstream().Addr, added), r.skewed(1, 1)
	var median []time.Duration
	for _, addr := range []string{testenv.Start(r.t, r.before(far, nearPolicy).spec).Addr, far} {
		trips, err := l.drive(l.warmed(r.t, addr), r.span)
		if err != nil {
			return false, err
		}
		slices.Sort(trips)
		median = append(median, trips[len(trips)/2])
	}
	ratio := float64(median[1]) / float64(median[0])
	r.report("median %v, direct %v, with %v added to the link: %.1fx (target %d)", median[0], median[1], added, ratio, target)
	return ratio >= target, nil
}
