package proxy

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// declareObservation adds the settings of the slowlog and of LATENCY, at Redis's defaults.
func (s *Server) declareObservation() {
	s.slowlog.micros.Store(10_000)
	s.slowlog.maxLen.Store(128)
	s.spikes.events = map[string]spikeSeries{}
	s.measuring.Store(true)
	s.percentiles.Store(&[]float64{50, 99, 99.9})
	s.updateObserveFrom()
	s.settings.Add(
		setting.Int("slowlog-log-slower-than", &s.slowlog.micros, -1, math.MaxInt64).Then(s.updateObserveFrom),
		setting.Int("slowlog-max-len", &s.slowlog.maxLen, 0, math.MaxInt64),
		setting.Int("latency-monitor-threshold", &s.spikes.millis, 0, math.MaxInt64).Then(s.updateObserveFrom),
		setting.Bool("latency-tracking", &s.measuring).Then(s.updateObserveFrom),
		setting.Setting{Name: "latency-tracking-info-percentiles", Get: s.showPercentiles, Parse: s.parsePercentiles},
	)
}

// Percentiles are those that INFO shows of each command's latencies; none while they are not tracked.
func (s *Server) Percentiles() []float64 {
	if !s.measuring.Load() {
		return nil
	}
	return *s.percentiles.Load()
}

func (s *Server) showPercentiles() string {
	var words []string
	for _, percent := range *s.percentiles.Load() {
		words = append(words, strconv.FormatFloat(percent, 'f', -1, 64))
	}
	return strings.Join(words, " ")
}

func (s *Server) parsePercentiles(text string) (apply func(), err error) {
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
	return func() { s.percentiles.Store(&percentiles) }, nil
}
