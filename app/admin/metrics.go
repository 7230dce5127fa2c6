package admin

import (
	"log"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tiercel-cache/tiercel/app/admin/metric"
)

const maxScrapes = 8 // at a time; more get a 503

func metricsHandler(samples func() []metric.Sample, errorLog *log.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		sampler(samples),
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

// A sampler is a prometheus.Collector that reads samples at scrape time.
type sampler func() []metric.Sample

// Describe declares nothing, since the set of samples may change.
func (sampler) Describe(chan<- *prometheus.Desc) {}

func (samples sampler) Collect(out chan<- prometheus.Metric) {
	for _, s := range samples() {
		labels := make(prometheus.Labels, len(s.Labels))
		for _, label := range s.Labels {
			labels[label.Name] = strings.ToValidUTF8(label.Value, "\uFFFD")
		}
		desc := prometheus.NewDesc(s.Name, s.Help, nil, labels)
		m, err := convert(desc, s)
		if err != nil {
			m = prometheus.NewInvalidMetric(desc, err)
		}
		out <- m
	}
}

func convert(desc *prometheus.Desc, s metric.Sample) (prometheus.Metric, error) {
	switch s.Kind {
	case metric.Histogram:
		return prometheus.NewConstHistogram(desc, s.Count, s.Value, s.Buckets)
	case metric.Gauge:
		return prometheus.NewConstMetric(desc, prometheus.GaugeValue, s.Value)
	default:
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, s.Value)
	}
}
