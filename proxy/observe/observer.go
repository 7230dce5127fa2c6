// Package observe records what a server's commands did: counters, latency histograms, SLOWLOG, LATENCY
// and MONITOR. It keeps secrets out of what it shows, and knows nothing of connections.
package observe

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// An Observer looks at single calls. Most are too quick to matter, which one comparison with Threshold tells.
type Observer struct {
	stats       *Stats
	messages    *fanout.Pool
	slowlog     slowlog
	latency     latencyMonitor
	monitors    monitors
	tracking    atomic.Bool // latency-tracking
	percentiles atomic.Pointer[[]float64]
	threshold   atomic.Int64
}

// Init must come first. It adds the settings of the slowlog and of LATENCY, at Redis's defaults.
func (o *Observer) Init(stats *Stats, settings *setting.Registry, messages *fanout.Pool) {
	o.stats, o.messages, o.latency.events = stats, messages, map[string]spikeSeries{}
	o.slowlog.micros.Store(10_000)
	o.slowlog.maxLen.Store(128)
	o.tracking.Store(true)
	o.percentiles.Store(&[]float64{50, 99, 99.9})
	o.updateThreshold()
	settings.Add(
		setting.Int("slowlog-log-slower-than", &o.slowlog.micros, -1, math.MaxInt64).Then(o.updateThreshold),
		setting.Int("slowlog-max-len", &o.slowlog.maxLen, 0, math.MaxInt64),
		setting.Int("latency-monitor-threshold", &o.latency.millis, 0, math.MaxInt64).Then(o.updateThreshold),
		setting.Bool("latency-tracking", &o.tracking).Then(o.updateThreshold),
		setting.Setting{Name: "latency-tracking-info-percentiles", Get: o.showPercentiles, Parse: o.parsePercentiles},
	)
}

// A Command writes one reply or returns an error.
type Command func(out *resp.Writer, args [][]byte) error

// Commands are the subcommands of SLOWLOG and LATENCY, but for Stats.WriteHistograms.
func (o *Observer) Commands() map[*command.Spec]Command {
	l := &o.latency
	return map[*command.Spec]Command{
		command.SlowlogGet: o.slowlogGet, command.SlowlogLen: o.slowlog.length, command.SlowlogReset: o.slowlog.reset,
		command.LatencyLatest: l.locked(l.latest), command.LatencyHistory: l.locked(l.history), command.LatencyReset: l.locked(l.reset),
		command.LatencyGraph: l.locked(l.graph), command.LatencyDoctor: l.locked(l.doctor),
	}
}

// Threshold is the shortest duration of a call that the histograms, the slowlog, LATENCY or MONITOR record.
func (o *Observer) Threshold() time.Duration { return time.Duration(o.threshold.Load()) }

func (o *Observer) updateThreshold() {
	o.monitors.mu.Lock()
	defer o.monitors.mu.Unlock()
	from := min(o.slowlog.threshold(), o.latency.threshold())
	if o.tracking.Load() {
		from = min(from, brief)
	}
	if o.HasMonitors() {
		from = 0
	}
	o.threshold.Store(int64(from))
}

// countCalls adds calls of one command, and the time that they took together, to the Stats.
func (o *Observer) countCalls(id command.ID, calls int64, took time.Duration) {
	counts := &o.stats.Commands[id]
	counts.Calls.Add(calls)
	counts.Nanoseconds.Add(int64(took))
	if !o.tracking.Load() {
		counts.unmeasured.Add(calls)
	}
}

// recordLatency feeds the command's histogram and LATENCY.
func (o *Observer) recordLatency(spec *command.Spec, took time.Duration) {
	if took >= brief && o.tracking.Load() {
		o.stats.Commands[spec.ID].measure(took)
	}
	if took >= o.latency.threshold() {
		o.latency.add(spec, took)
	}
}

// Percentiles are those that INFO shows of each command's latencies; none while they are not tracked.
func (o *Observer) Percentiles() []float64 {
	if !o.tracking.Load() {
		return nil
	}
	return *o.percentiles.Load()
}

func (o *Observer) showPercentiles() string {
	var words []string
	for _, percent := range *o.percentiles.Load() {
		words = append(words, strconv.FormatFloat(percent, 'f', -1, 64))
	}
	return strings.Join(words, " ")
}

func (o *Observer) parsePercentiles(text string) (apply func(), err error) {
	var percentiles []float64
	for word := range strings.FieldsSeq(text) {
		percent, ok := resp.ParseFloat([]byte(word))
		if !ok {
			return nil, errors.New("Invalid latency-tracking-info-percentiles parameters") //nolint:staticcheck // Redis's words
		}
		if percent < 0 || percent > 100 {
			return nil, errors.New("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
		}
		percentiles = append(percentiles, percent)
	}
	return func() { o.percentiles.Store(&percentiles) }, nil
}
