package observe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/catalog"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// latencyMonitor keeps, for each kind of event, the worst delay of each recent second that had one.
type latencyMonitor struct {
	millis atomic.Int64 // the threshold; 0 turns the log off

	mu     sync.Mutex
	events map[string]spikeSeries
}

type spikeSeries struct {
	spikes []spike // oldest first
	worst  int64
}

type spike struct{ second, millis int64 }

func (l *latencyMonitor) threshold() time.Duration {
	if millis := l.millis.Load(); millis > 0 {
		return setting.Duration(millis, time.Millisecond)
	}
	return setting.Never
}

func (l *latencyMonitor) add(spec *command.Spec, took time.Duration) {
	const keptSpikes = 160
	event := "command"
	if spec.Is(command.Fast) {
		event = "fast-command"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	series, now := l.events[event], spike{time.Now().Unix(), took.Milliseconds()}
	if last := len(series.spikes) - 1; last >= 0 && series.spikes[last].second == now.second {
		now.millis, series.spikes = max(now.millis, series.spikes[last].millis), series.spikes[:last]
	}
	l.events[event] = spikeSeries{lastOf(append(series.spikes, now), keptSpikes), max(series.worst, now.millis)}
}

func (l *latencyMonitor) locked(run Command) Command {
	return func(out *resp.Writer, args [][]byte) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return run(out, args)
	}
}

func (l *latencyMonitor) latest(out *resp.Writer, _ [][]byte) error {
	out.Array(len(l.events))
	for _, event := range slices.Sorted(maps.Keys(l.events)) {
		series := l.events[event]
		last := series.spikes[len(series.spikes)-1]
		out.Array(4)
		out.Text(event)
		out.Int64(last.second)
		out.Int64(last.millis)
		out.Int64(series.worst)
	}
	return nil
}

func (l *latencyMonitor) history(out *resp.Writer, args [][]byte) error {
	spikes := l.events[string(args[2])].spikes
	out.Array(len(spikes))
	for _, s := range spikes {
		out.Array(2)
		out.Int64(s.second)
		out.Int64(s.millis)
	}
	return nil
}

func (l *latencyMonitor) reset(out *resp.Writer, args [][]byte) error {
	before := len(l.events)
	if len(args) == 2 {
		clear(l.events)
	}
	for _, event := range args[2:] {
		delete(l.events, string(event))
	}
	out.Int(before - len(l.events))
	return nil
}

func (s spikeSeries) summary() (low, mean, high int64) {
	low = s.worst
	for _, spike := range s.spikes {
		low, mean, high = min(low, spike.millis), mean+spike.millis, max(high, spike.millis)
	}
	return low, mean / int64(len(s.spikes)), high
}

// graph draws a bar for each spike, beside its age.
func (l *latencyMonitor) graph(out *resp.Writer, args [][]byte) error {
	const width, longestBar = 80, 56
	series, found := l.events[string(args[2])]
	if !found {
		return resp.Errorf("ERR No samples available for event '%s'", resp.BeforeNUL(args[2]))
	}
	var graph strings.Builder
	low, _, high := series.summary()
	fmt.Fprintf(&graph, "%s - high %d ms, low %d ms (all time high %d ms)\n%s\n", args[2], high, low, series.worst, strings.Repeat("-", width))
	for _, s := range series.spikes {
		age, bar := time.Since(time.Unix(s.second, 0)).Truncate(time.Second), max(1, s.millis*longestBar/high)
		fmt.Fprintf(&graph, "%9s ago %s %d ms\n", age, strings.Repeat("#", int(bar)), s.millis)
	}
	out.Verbatim(graph.String())
	return nil
}

func (l *latencyMonitor) doctor(out *resp.Writer, _ [][]byte) error {
	var report strings.Builder
	for _, event := range slices.Sorted(maps.Keys(l.events)) {
		series := l.events[event]
		_, mean, _ := series.summary()
		fmt.Fprintf(&report, "%s: %d latency spikes (average %dms). Worst all time event %dms.\n", event, len(series.spikes), mean, series.worst)
	}
	switch millis := l.millis.Load(); {
	case len(l.events) > 0:
		report.WriteString("\nSLOWLOG GET names the commands. A command's time includes waiting for MySQL or the upstream, " +
			"which is the usual cause when a fast command is slow; the other is a shortage of processor time.\n")
	case millis == 0:
		report.WriteString("Latency monitoring is disabled. Turn it on with CONFIG SET latency-monitor-threshold <milliseconds>.\n")
	default:
		fmt.Fprintf(&report, "No command has taken %dms or longer.\n", millis)
	}
	out.Verbatim(report.String())
	return nil
}

// WriteHistograms answers LATENCY HISTOGRAM.
func (s *Stats) WriteHistograms(out *resp.Writer, served *catalog.Catalog, args [][]byte) error {
	specs := command.All()
	if len(args) > 2 {
		specs = nil
		for _, name := range args[2:] {
			if spec := served.Find(name); spec != nil && !slices.Contains(specs, spec) { // repeats must not multiply the reply
				specs = append(append(specs, spec), spec.Subcommands...)
			}
		}
	}
	histograms := out.Fields()
	for _, spec := range specs {
		if l := s.Commands[spec.ID].Latencies(); l.Calls() > 0 {
			writeHistogram(histograms.Add(spec.Name), l)
		}
	}
	histograms.Close()
	return nil
}

// writeHistogram shows each doubling in which the count grows.
func writeHistogram(out *resp.Writer, l *Latencies) {
	out.Map(2)
	out.Text("calls")
	out.Int64(l.Calls())
	out.Text("histogram_usec")
	start, shown, before := out.Len(), 0, int64(0)
	for bound, calls := range l.Doublings {
		if calls > before {
			out.Int64(bound.Microseconds())
			out.Int64(calls)
			shown, before = shown+1, calls
		}
	}
	out.Wrap(start, resp.Map, shown)
}
