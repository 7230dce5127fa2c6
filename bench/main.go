// Bench runs Tiercel, Redis and Valkey in turn under the same load, and prints
// Tiercel's ratio to the better of the two. It exits 1 when a case misses its
// target. docs/benchmarks.md gives the method.
//
// It measures one core, on Linux, and only servers that it starts itself.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/testenv"
)

type options struct {
	tiercel              string
	rounds, conns        int
	serverCPU, clientCPU int
	span                 time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.tiercel, "tiercel", "bin/tiercel", "the `binary` to measure")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each server in each case; the median counts")
	flag.IntVar(&o.conns, "conns", 32, "connections")
	flag.IntVar(&o.serverCPU, "server-cpu", 0, "the core for the server")
	flag.IntVar(&o.clientCPU, "client-cpu", 1, "the core for the load")
	flag.DurationVar(&o.span, "for", 2*time.Second, "the timed span of each run")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] [WORKLOAD/DEPTH[/zipf][/log] | memory | pause/... | restart/...]...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, names []string) error {
	if o.rounds < 1 || o.conns < 1 || o.span < 10*time.Millisecond {
		return errors.New("want -rounds and -conns of 1 or more, and -for of 10ms or more")
	}
	if len(names) > 0 && strings.HasPrefix(names[0], upstreamPrefix) {
		if err := pinSelf(o.clientCPU); err != nil {
			return err
		}
		return runUpstream(o, names)
	}
	cases, err := parseCases(names)
	if err != nil {
		return err
	}
	if err := pinSelf(o.clientCPU); err != nil {
		return err
	}
	servers, err := findServers(o)
	if err != nil {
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

type server struct {
	name string
	spec testenv.Spec
}

// findServers returns Tiercel, then its peers.
func findServers(o options) ([]server, error) {
	tiercel, err := filepath.Abs(o.tiercel)
	if err == nil {
		_, err = os.Stat(tiercel)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run `make build`", err)
	}
	pinned := func(argv ...string) []string {
		return append([]string{"taskset", "-c", strconv.Itoa(o.serverCPU)}, argv...)
	}
	servers := []server{{"tiercel", testenv.Spec{Command: func(s *testenv.Server) []string {
		return pinned(tiercel, "--listen", s.Addr, "--admin", "127.0.0.1:0", "--persistence", "none")
	}}}}
	err = testenv.Run(func(t testenv.T) {
		for _, flavor := range []testenv.Flavor{testenv.Redis, testenv.Valkey} {
			program := flavor.Program(t, string(flavor)+"-server")
			servers = append(servers, server{string(flavor), testenv.Spec{Command: func(s *testenv.Server) []string {
				return pinned(program, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--save", "")
			}}})
		}
	})
	return servers, err
}

// with starts the server afresh, and stops it when use returns.
func (s server) with(use func(*testenv.Server) error) (err error) {
	startErr := testenv.Run(func(t testenv.T) { err = use(testenv.Start(t, s.spec)) })
	return errors.Join(startErr, err)
}
