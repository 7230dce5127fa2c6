package control

import (
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/metric"
)

type samples []metric.Sample

// add takes labels as names and values in turn.
func (s *samples) add(kind metric.Kind, name, help string, value float64, labels ...string) {
	sample := metric.Sample{Name: "tiercel_" + name, Help: help, Kind: kind, Value: value}
	for i := 0; i < len(labels); i += 2 {
		sample.Labels = append(sample.Labels, metric.Label{Name: labels[i], Value: labels[i+1]})
	}
	*s = append(*s, sample)
}

func (s *samples) counter(name, help string, value int64, labels ...string) {
	s.add(metric.Counter, name+"_total", help, float64(value), labels...)
}

func (s *samples) gauge(name, help string, value int64, labels ...string) {
	s.add(metric.Gauge, name, help, float64(value), labels...)
}

// Samples reads every metric.
func (c *Control) Samples() []metric.Sample {
	var s samples
	stats, store := c.Server.Stats(), c.StoreStats()
	s.gauge("connections", "Open client connections.", stats.Connected.Load())
	s.gauge("blocked_connections", "Connections waiting in a blocking command.", stats.Blocked.Load())
	s.counter("connections_accepted", "Client connections accepted.", stats.Accepted.Load())
	s.counter("received_bytes", "Bytes read from clients.", stats.BytesIn.Load())
	s.counter("sent_bytes", "Bytes written to clients.", stats.BytesOut.Load())
	s.counter("error_replies", "Error replies sent.", stats.ErrorReplies.Load())
	s.counter("expired_keys", "Keys removed at their deadline.", store.Expired)
	for _, tier := range []struct {
		name                string
		hits, misses, bytes int64
	}{
		{"l1", stats.L1Hits.Load(), stats.L1Misses.Load(), c.l1Bytes()},
		{"l2", store.Hits, store.Misses, store.DataBytes},
	} {
		s.counter("hits", "Reads that a tier answered.", tier.hits, "tier", tier.name)
		s.counter("misses", "Reads for which a tier had nothing.", tier.misses, "tier", tier.name)
		s.gauge("data_bytes", "Memory that a tier's data takes.", tier.bytes, "tier", tier.name)
	}
	for _, db := range store.Databases {
		s.gauge("keys", "Keys in a database.", int64(db.Keys), "db", strconv.Itoa(db.Number))
	}
	for _, spec := range command.All() {
		if counts := &stats.Commands[spec.ID]; counts.Calls.Load() > 0 {
			s.counter("commands", "Commands run.", counts.Calls.Load(), "command", spec.Name)
			s.add(metric.Counter, "command_seconds_total", "Time spent running commands.",
				time.Duration(counts.Nanoseconds.Load()).Seconds(), "command", spec.Name)
		}
	}
	if c.Keeper != nil {
		s.cache(c.Keeper.Stats())
	}
	return s
}
