package admin

import (
	"log"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxScrapes = 8 // at a time; more get a 503

func metricsHandler(collect func(Scrape), errorLog *log.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(collect),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog:            errorLog,
		ErrorHandling:       promhttp.ContinueOnError, // one bad sample must not hide the rest
		MaxRequestsInFlight: maxScrapes,
		DisableCompression:  true, // a gzip writer is larger than the page
	})
}

// A collector is a prometheus.Collector that reads the figures at scrape time. Each package keeps its own
// counters, in whatever way is cheapest.
type collector func(Scrape)

// Describe declares nothing, since the set of samples may change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (collect collector) Collect(out chan<- prometheus.Metric) { collect(out) }

// Kind says how a value moves.
type Kind prometheus.ValueType

// The kinds of sample.
const (
	Counter = Kind(prometheus.CounterValue) // only grows
	Gauge   = Kind(prometheus.GaugeValue)   // goes up and down
)

// A Scrape takes the samples for one request. Samples of one name share their help and kind.
type Scrape chan<- prometheus.Metric

// Add takes labels as names and values in turn. A value may be any text, but is never a key's name.
func (s Scrape) Add(kind Kind, name, help string, value float64, labels ...string) {
	values := prometheus.Labels{}
	for label := range slices.Chunk(labels, 2) {
		values[label[0]] = strings.ToValidUTF8(label[1], "\uFFFD")
	}
	desc := prometheus.NewDesc(name, help, nil, values)
	sample, err := prometheus.NewConstMetric(desc, prometheus.ValueType(kind), value)
	if err != nil {
		sample = prometheus.NewInvalidMetric(desc, err)
	}
	s <- sample
}

// AddHistogram takes the count and sum of all observations, and the count up to each bound. The name must be valid.
func (s Scrape) AddHistogram(name, help string, count uint64, sum float64, buckets map[float64]uint64) {
	s <- prometheus.MustNewConstHistogram(prometheus.NewDesc(name, help, nil, nil), count, sum, buckets)
}
