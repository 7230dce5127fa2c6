// Bench runs Tiercel, Redis and Valkey in turn under the same load, and prints
// Tiercel's ratio to the better of the two. It exits 1 when a case misses its
// target. docs/benchmarks.md gives the method.
//
// It needs Linux, and measures only servers that it starts itself.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	tiercel, baseline        string
	rounds, conns, ops       int
	serverCPU, clientCPU     int
	span, turn               time.Duration
	seed                     uint64
	list                     bool
	results, markdown, chart string
}

func main() {
	var o options
	flag.StringVar(&o.tiercel, "tiercel", "bin/tiercel", "the `binary` to measure")
	flag.StringVar(&o.baseline, "baseline", "", "for the shop: a `binary` that derives no invalidation, to compare with")
	flag.IntVar(&o.ops, "ops", 200_000, "operations in the shop")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each server in each case; the median counts")
	flag.IntVar(&o.conns, "conns", 32, "connections")
	flag.IntVar(&o.serverCPU, "server-cpu", 0, "the core for the server")
	flag.IntVar(&o.clientCPU, "client-cpu", 1, "the core for the load")
	flag.DurationVar(&o.span, "for", 2*time.Second, "the timed span of each run")
	flag.DurationVar(&o.turn, "turn", 100*time.Millisecond, "the timed span of each run in the wide set")
	flag.Uint64Var(&o.seed, "seed", 2711, "picks the requests of the wide set and the shop")
	flag.BoolVar(&o.list, "list", false, "name the chosen cases of the wide or scaling set, and run none")
	flag.StringVar(&o.results, "results", "", "a JSON `file` that gathers the figures of several runs")
	flag.StringVar(&o.markdown, "markdown", "", "write the figures to this `file` as tables")
	flag.StringVar(&o.chart, "chart", "", "draw the ratios in this SVG `file`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] [WORKLOAD/DEPTH[/zipf][/log] | memory | pause/... | restart/...]...\n"+
			"       bench [flags] upstream[/CASE]...\n       bench [flags] wide[/GROUP[/CASE]]...\n"+
			"       bench [flags] scaling[/GROUP[/CASE]]...\n       bench [flags] shop\n       bench -results FILE [flags] report")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, names []string) error {
	if o.rounds < 1 || o.conns < 1 || o.ops < 1 || min(o.span, o.turn) < 10*time.Millisecond {
		return errors.New("want -rounds, -conns and -ops of 1 or more, and -for and -turn of 10ms or more")
	}
	if err := pinSelf(o.clientCPU); err != nil {
		return err
	}
	var family string
	if len(names) > 0 {
		family, _, _ = strings.Cut(names[0], "/")
	}
	if o.list && family != widePrefix && family != scalingPrefix {
		return errors.New("-list names the cases of a set: give it wide, scaling, or a group such as wide/hashes")
	}
	switch family {
	case upstreamPrefix:
		return runUpstream(o, names)
	case widePrefix, scalingPrefix:
		return runWide(o, names)
	case shopCase:
		return runShop(o)
	case "report":
		return report(o, nil)
	}
	return runStandard(o, names)
}

func runStandard(o options, names []string) error {
	cases, err := parseCases(names)
	if err != nil {
		return err
	}
	var servers []server
	if err := withRig(o, func(r rig) { servers = r.trio(defaults) }); err != nil {
		return err
	}
	fmt.Printf("Operations per second of server CPU; for memory, resident bytes per key; for pause and restart, microseconds.\n%-16s %10s %10s %10s\n",
		"case", servers[0].name, servers[1].name, servers[2].name)
	var missed []string
	var logSum, pipelined float64
	for _, c := range cases {
		results, err := medians(servers, o.rounds, c.measurer(o))
		if err != nil {
			fmt.Printf("%-16s failed: %v\n", c.name, err)
			missed = append(missed, c.name+" (failed)")
			continue
		}
		v := c.judge(results[0], results[1:])
		fmt.Printf("%-16s %10.0f %10.0f %10.0f  %.2fx (target %.2f)%s\n",
			c.name, results[0].figure, results[1].figure, results[2].figure, v.ratio, c.target, v.detail)
		if !v.holds {
			missed = append(missed, c.name)
		}
		if c.depth > 1 && !c.logged {
			logSum, pipelined = logSum+math.Log(v.ratio), pipelined+1
		}
	}
	if pipelined > 0 {
		fmt.Printf("Geometric mean of the %.0f pipelined cases that ran: %.2fx\n", pipelined, math.Exp(logSum/pipelined))
	}
	if len(missed) > 0 {
		return errors.New("missed: " + strings.Join(missed, ", "))
	}
	fmt.Println("Every target met.")
	return nil
}

// pinSelf starts this program over on one core, so that the Go runtime sizes
// itself for that.
func pinSelf(cpu int) error {
	const marker = "BENCH_PINNED"
	if os.Getenv(marker) != "" {
		return nil
	}
	taskset, err := exec.LookPath("taskset")
	if err != nil || runtime.NumCPU() < 2 {
		return errors.New("needs Linux, taskset and two cores")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	argv := append([]string{taskset, "-c", strconv.Itoa(cpu), self}, os.Args[1:]...)
	return syscall.Exec(taskset, argv, append(os.Environ(), marker+"=1"))
}
