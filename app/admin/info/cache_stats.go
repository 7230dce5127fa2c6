package info

import (
	"fmt"
	"strconv"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

// A figure is one number that INFO, CACHE.STATS and the metrics all report.
type figure struct {
	kind       admin.Kind
	name, help string
	value      int64
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func databaseFigures(s *readthrough.Stats) []figure {
	f := &s.Follower
	return []figure{
		{admin.Gauge, "binlog_fresh", "1 while every commit older than max_lag is known to have been applied.", flag(f.Fresh)},
		{admin.Gauge, "binlog_connected", "1 while the binlog is streaming.", flag(f.Connected)},
		{admin.Counter, "binlog_rows", "Changed rows followed.", int64(f.Rows)},
		{admin.Counter, "binlog_resets", "Times that every copy had to be dropped.", int64(f.Resets)},
		{admin.Counter, "binlog_reconnects", "Times that the binlog was joined again.", int64(f.Reconnects)},
		{admin.Counter, "mysql_queries", "Queries sent for keys.", s.Queries},
		{admin.Gauge, "mysql_running_queries", "Queries for keys that are under way.", s.Running},
		{admin.Gauge, "mysql_queued_keys", "Keys that are waiting for a query.", s.QueuedKeys},
		{admin.Gauge, "bloom_bytes", "Memory that the policies' Bloom filters take.", s.FilterBytes},
	}
}

func policyFigures(p *readthrough.PolicyStats) []figure {
	return []figure{
		{admin.Gauge, "fresh", "1 while the policy's copies are being served.", flag(p.Fresh)},
		{admin.Counter, "hits", "Reads that found a copy.", p.Hits},
		{admin.Counter, "misses", "Reads that found none.", p.Misses},
		{admin.Counter, "queries", "Queries that loaded keys.", p.Queries},
		{admin.Counter, "loads", "Keys that a query answered.", p.Loads},
		{admin.Counter, "reloads", "Loads of keys whose last load is remembered.", p.Reloads},
		{admin.Counter, "changed_reloads", "Reloads that found another value.", p.ChangedReloads},
		{admin.Counter, "unstored", "Loaded keys that could not be kept.", p.Unstored},
		{admin.Counter, "failures", "Keys whose query failed.", p.Failures},
		{admin.Counter, "shed", "Keys that a limit or the circuit breaker refused.", p.Shed},
		{admin.Counter, "filtered", "Misses that the Bloom filter answered.", p.Filtered},
		{admin.Counter, "invalidations", "Keys and groups of keys whose rows changed.", p.Invalidations},
		{admin.Counter, "whole_drops", "Times that all of the policy's keys were dropped.", p.WholeDrops},
		{admin.Counter, "provisional_writes", "Writes that were limited to max_lag.", p.TTLCapped},
		{admin.Gauge, "breaker_open", "1 while queries are paused after failures.", flag(p.BreakerOpen)},
		{admin.Gauge, "bloom_ready", "1 while the Bloom filter is in use.", flag(p.FilterReady)},
		{admin.Gauge, "shards", "Shards in use, if the policy's tables are named by a pattern.", int64(p.Shards)},
	}
}

func (c *Control) cacheStats(conn *proxy.Conn, _ [][]byte) error {
	m := conn.Out.Fields()
	defer m.Close()
	server, store := c.Server.Stats(), conn.Store().Stats()
	m.Add("l1_hits").Int64(server.L1Hits.Load())
	m.Add("l1_misses").Int64(server.L1Misses.Load())
	m.Add("l2_hits").Int64(store.Hits)
	m.Add("l2_misses").Int64(store.Misses)
	if c.ReadThrough == nil {
		return nil
	}
	stats := c.ReadThrough.Stats()
	addFigures(m, databaseFigures(&stats))
	m.Add("binlog_lag_ms").Int64(stats.Follower.Lag.Milliseconds())
	m.Add("binlog_position").Text(stats.Follower.Position)
	m.TextIfAny("problem", stats.Follower.Reason)
	m.Add("policies").Array(len(stats.Policies))
	for _, p := range stats.Policies {
		inner := conn.Out.Fields()
		inner.Add("key").Text(p.Name)
		inner.Add("db").Int(p.DB)
		addFigures(inner, policyFigures(&p))
		inner.TextIfAny("problem", p.Problem)
		inner.Close()
	}
	return nil
}

func addFigures(m *resp.Fields, figures []figure) {
	for _, f := range figures {
		m.Add(f.name).Int64(f.value)
	}
}

// cache is the section of INFO.
func (r *report) cache() {
	r.int("mysql_enabled", flag(r.ReadThrough != nil))
	if r.ReadThrough == nil {
		return
	}
	stats := r.ReadThrough.Stats()
	r.field("mysql_server", stats.Follower.Server)
	r.figures(databaseFigures(&stats))
	r.int("binlog_lag_ms", stats.Follower.Lag.Milliseconds())
	r.field("binlog_position", stats.Follower.Position)
	r.problem("binlog_problem", stats.Follower.Reason)
	for i, p := range stats.Policies {
		name := "policy" + strconv.Itoa(i)
		r.line(name, fmt.Sprintf("key=%s,db=%d", unsafeInLists.Replace(p.Name), p.DB), policyFigures(&p))
		r.problem(name+"_problem", p.Problem)
	}
}

func (s *samples) cache(stats readthrough.Stats) {
	s.figures("", databaseFigures(&stats))
	s.add(admin.Gauge, "binlog_lag_seconds", "Age of the last proof of freshness.", stats.Follower.Lag.Seconds())
	for _, p := range stats.Policies {
		s.figures("policy_", policyFigures(&p), "policy", p.Name, "db", strconv.Itoa(p.DB))
	}
}

func (s *samples) figures(prefix string, figures []figure, labels ...string) {
	for _, f := range figures {
		s.add(f.kind, prefix+f.name, f.help, float64(f.value), labels...)
	}
}
