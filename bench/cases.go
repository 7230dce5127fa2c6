package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const memoryCase = "memory"

// targets lists the default cases, each with the ratio that Tiercel should reach.
var targets = []struct {
	name  string
	ratio float64
}{
	{"get/1", 0.95}, {"get/16", 1.6}, {"get/64", 2}, {"set/16", 1.7}, {"set/64", 2},
	{"mix/16/zipf", 1.6}, {"setex/16", 1.7}, {"incr/16", 1.5},
	{"hgetall/16/zipf", 2.5}, {"lrange/16/zipf", 2.5}, {"zrange/16/zipf", 2.5},
	{"zadd/16", 1.7}, {"queue/16", 1.7}, {"xadd/16", 1.7}, {"multi/16", 1.7}, {"lua/16", 1},
	{memoryCase, 1},
	{"set/16/log", 1.5}, {"pause/keys", 1}, {"pause/hash", 1}, {"restart/log", 1}, {"restart/snapshot", 1}, {"restart/hashes", 1},
}

// The client can be the limit, so a case also misses when a user would see
// clearly less throughput or more latency than on the peer.
const (
	minThroughputRatio = 0.85
	maxLatencyRatio    = 1.5
)

type benchCase struct {
	name     string
	target   float64
	workload string
	depth    int
	zipf     bool
	logged   bool
}

func parseCases(names []string) ([]benchCase, error) {
	if len(names) == 0 {
		for _, t := range targets {
			names = append(names, t.name)
		}
	}
	cases := make([]benchCase, len(names))
	for i, name := range names {
		c := &cases[i]
		c.name, c.target = name, 1
		for _, t := range targets {
			if t.name == name {
				c.target = t.ratio
			}
		}
		if name == memoryCase || diskCases[name] != nil {
			continue
		}
		var depth string
		name, c.logged = strings.CutSuffix(name, "/log")
		name, c.zipf = strings.CutSuffix(name, "/zipf")
		c.workload, depth, _ = strings.Cut(name, "/")
		c.depth, _ = strconv.Atoi(depth)
		if _, known := workloads[c.workload]; !known || c.depth < 1 || c.depth > maxDepth {
			return nil, fmt.Errorf("case %q: want memory, %s or WORKLOAD/DEPTH[/zipf][/log], with a depth of 1 to %d and a workload among %s",
				c.name, strings.Join(slices.Sorted(maps.Keys(diskCases)), ", "), maxDepth, strings.Join(slices.Sorted(maps.Keys(workloads)), ", "))
		}
	}
	return cases, nil
}

type result struct {
	figure     float64 // operations per CPU second, bytes per key, or microseconds
	throughput float64 // operations per second
	p99        float64 // seconds for one pipeline
	busy       float64 // the server's share of its core
	resident   float64 // bytes
}

func (r *result) fields() []*float64 {
	return []*float64{&r.figure, &r.throughput, &r.p99, &r.busy, &r.resident}
}

// turns yields each server's index in each round, rotating who goes first.
func turns(servers, rounds int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for turn := range servers * rounds {
			if !yield((turn/servers + turn) % servers) {
				return
			}
		}
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// medians measures each server in each round.
func medians(servers []server, rounds int, measure func(server) (result, error)) ([]result, error) {
	runs := make([][]result, len(servers))
	for i := range turns(len(servers), rounds) {
		r, err := measure(servers[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", servers[i].name, err)
		}
		runs[i] = append(runs[i], r)
	}
	results := make([]result, len(servers))
	for i := range results {
		for f, field := range results[i].fields() {
			values := make([]float64, rounds)
			for round := range values {
				values[round] = *runs[i][round].fields()[f]
			}
			*field = median(values)
		}
	}
	return results, nil
}

type verdict struct {
	ratio  float64 // above 1 when Tiercel is better
	detail string
	holds  bool
}

func (c benchCase) judge(ours result, peers []result) verdict {
	byFigure := func(a, b result) int { return cmp.Compare(a.figure, b.figure) }
	if strings.HasPrefix(c.name, "pause/") {
		ratio := float64(longestPause.Microseconds()) / ours.figure
		return verdict{ratio: ratio, detail: fmt.Sprintf("  against a limit of %v", longestPause), holds: ratio >= c.target}
	}
	if c.depth == 0 {
		ratio := slices.MinFunc(peers, byFigure).figure / ours.figure
		return verdict{ratio: ratio, holds: ratio >= c.target}
	}
	best := slices.MaxFunc(peers, byFigure)
	ratio, throughput, p99 := ours.figure/best.figure, ours.throughput/best.throughput, ours.p99/best.p99
	return verdict{
		ratio: ratio,
		detail: fmt.Sprintf("  throughput %.2fx  p99 %.2fx  busy %.0f%%  resident %.2fx",
			throughput, p99, 100*ours.busy, ours.resident/best.resident),
		holds: ratio >= c.target && throughput >= minThroughputRatio && p99 <= maxLatencyRatio,
	}
}
