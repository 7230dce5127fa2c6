package info

import (
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/observe"
)

// namespace starts the name of every metric.
const namespace = "tiercel_"

type samples struct{ scrape admin.Scrape }

func (s *samples) add(kind admin.Kind, name, help string, value float64, labels ...string) {
	if kind == admin.Counter {
		name += "_total"
	}
	s.scrape.Add(kind, namespace+name, help, value, labels...)
}

func (s *samples) counter(name, help string, value int64, labels ...string) {
	s.add(admin.Counter, name, help, float64(value), labels...)
}

func (s *samples) gauge(name, help string, value int64, labels ...string) {
	s.add(admin.Gauge, name, help, float64(value), labels...)
}

// Collect reads every metric.
func (c *Control) Collect(scrape admin.Scrape, ready bool) {
	s := samples{scrape}
	s.gauge("build_info", "1, with the version as a label.", 1, "version", Version())
	s.gauge("ready", "1 while /readyz succeeds.", flag(ready))
	store, stalled := c.OwnStats()
	stats := c.Server.Stats()
	s.clients(stats)
	s.commands(stats)
	s.latency(c.Latencies())
	s.tier("l1", stats.L1Hits.Load(), stats.L1Misses.Load(), c.l1Bytes())
	s.tier("l2", store.Hits, store.Misses, store.DataBytes)
	s.counter("loaded_reads", "Hits of L2 that had to wait for their row to be loaded.", stats.Loaded.Load())
	s.memory(c.Memory.Usage(store.DataBytes))
	if c.Upstream != nil {
		s.upstream(c)
	} else {
		s.keyspace(&store)
		s.add(admin.Gauge, "engine_stalled_seconds", "How long one command or script has held up the engine, once that is a second.", stalled.Seconds())
	}
	if disk, persistent := c.DiskStats(); persistent {
		s.disk(&disk)
	}
	if c.ReadThrough != nil {
		s.cache(c.ReadThrough.Stats())
	}
}

func (s *samples) clients(stats *observe.Stats) {
	s.gauge("connections", "Open client connections.", stats.Connected.Load())
	s.gauge("blocked_connections", "Connections waiting in a blocking command.", stats.Blocked.Load())
	s.counter("connections_accepted", "Client connections accepted.", stats.Accepted.Load())
	for limit, count := range map[string]int64{
		"maxclients": stats.Rejected.Load(), "input": stats.InputOverruns.Load(), "output": stats.OutputOverruns.Load(), "memory": stats.Evicted.Load(),
	} {
		s.counter("connections_dropped", "Client connections refused or closed at a limit.", count, "limit", limit)
	}
	s.gauge("client_buffer_bytes", "Memory that clients' requests and replies take.", stats.Buffered.Load())
	s.counter("received_bytes", "Bytes read from clients.", stats.BytesIn.Load())
	s.counter("sent_bytes", "Bytes written to clients.", stats.BytesOut.Load())
}

func (s *samples) commands(stats *observe.Stats) {
	s.counter("error_replies", "Error replies sent.", stats.ErrorReplies.Load())
	for _, spec := range command.All() {
		counts := &stats.Commands[spec.ID]
		if calls, rejected := counts.Calls.Load(), counts.Rejected.Load(); calls+rejected > 0 {
			s.counter("commands", "Commands run.", calls, "command", spec.Name)
			s.counter("command_errors", "Commands that were refused or failed.", rejected+counts.Failed.Load(), "command", spec.Name)
			s.add(admin.Counter, "command_seconds", "Time spent running commands.",
				time.Duration(counts.Nanoseconds.Load()).Seconds(), "command", spec.Name)
		}
	}
}

// Latencies adds up those of all commands that cannot block, and the time that they took.
func (c *Control) Latencies() (all *observe.Latencies, took time.Duration) {
	all = new(observe.Latencies)
	for _, spec := range command.All() {
		if counts := &c.Server.Stats().Commands[spec.ID]; counts.Calls.Load() > 0 && !spec.Is(command.Blocking) {
			took += time.Duration(counts.Nanoseconds.Load())
			for bucket, calls := range counts.Latencies() {
				all[bucket] += calls
			}
		}
	}
	return all, took
}

func (s *samples) latency(all *observe.Latencies, took time.Duration) {
	buckets := map[float64]uint64{}
	for bound, calls := range all.Doublings {
		buckets[bound.Seconds()] = uint64(calls)
	}
	s.scrape.AddHistogram(namespace+"latency_seconds", "How long commands took, with their waits for the database and the upstream.",
		uint64(all.Calls()), took.Seconds(), buckets)
}

func (s *samples) tier(name string, hits, misses, bytes int64) {
	s.counter("hits", "Reads that a tier answered.", hits, "tier", name)
	s.counter("misses", "Reads for which a tier had nothing.", misses, "tier", name)
	s.gauge("data_bytes", "Memory that a tier's data takes.", bytes, "tier", name)
}

func (s *samples) keyspace(store *store.Stats) {
	s.counter("evicted_keys", "Keys removed for lack of memory.", store.Evicted)
	s.counter("expired_keys", "Keys removed at their deadline.", store.Expired)
	for _, db := range store.Databases {
		s.gauge("keys", "Keys in a database.", int64(db.Keys), "db", strconv.Itoa(db.Number))
	}
}

func (s *samples) disk(disk *persist.Stats) {
	s.gauge("disk_bytes", "Size of the data directory's files.", disk.Size, "file", "snapshot")
	s.gauge("disk_bytes", "Size of the data directory's files.", disk.LogSize, "file", "log")
	s.gauge("disk_refusing_writes", "1 while writes are refused because the log cannot be written.", flag(disk.Refusing))
	s.counter("snapshots", "Snapshots saved.", disk.Count)
	s.gauge("snapshot_failed", "1 if the last snapshot failed.", flag(disk.Failure != nil))
}
