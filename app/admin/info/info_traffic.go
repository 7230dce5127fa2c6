package info

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

func (r *report) clients() {
	clients := r.Server.ClientSummary()
	r.int("connected_clients", r.stats.Connected.Load())
	r.int("cluster_connections", 0)
	r.int("maxclients", r.Server.MaxClients())
	r.int("client_recent_max_input_buffer", clients.LargestInput)
	r.int("client_recent_max_output_buffer", clients.LargestOutput)
	r.int("blocked_clients", r.stats.Blocked.Load())
	r.int("tracking_clients", int64(r.store.TrackingClients))
	r.int("pubsub_clients", int64(clients.Subscribers))
	r.int("watching_clients", int64(clients.Watching))
	r.int("total_watched_keys", int64(r.store.WatchedKeys))
	r.int("total_blocking_keys", int64(r.store.AwaitedKeys))
	r.int("total_blocking_keys_on_nokey", int64(r.store.AwaitedIfGone))
}

func (r *report) totals() {
	rates := r.stats.Rates()
	r.int("total_connections_received", r.stats.Accepted.Load())
	r.int("total_commands_processed", r.stats.TotalCommands())
	r.int("instantaneous_ops_per_sec", int64(rates.Commands))
	r.int("total_net_input_bytes", r.stats.BytesIn.Load())
	r.int("total_net_output_bytes", r.stats.BytesOut.Load())
	r.field("instantaneous_input_kbps", fmt.Sprintf("%.2f", rates.BytesIn/1024))
	r.field("instantaneous_output_kbps", fmt.Sprintf("%.2f", rates.BytesOut/1024))
	r.int("rejected_connections", r.stats.Rejected.Load())
	r.int("expired_subkeys", r.store.ExpiredFields)
	r.int("expired_keys", r.store.Expired)
	r.int("evicted_scripts", r.store.Scripts.Evicted)
	r.int("evicted_keys", r.store.Evicted)
	r.int("evicted_copies", r.store.EvictedCopies)
	r.int("evicted_clients", r.stats.Evicted.Load())
	r.int("keyspace_hits", r.store.Hits+r.stats.L1Hits.Load())
	r.int("keyspace_misses", r.store.Misses)
	r.int("l1_hits", r.stats.L1Hits.Load())
	r.int("l1_misses", r.stats.L1Misses.Load())
	r.int("pubsub_channels", int64(r.store.Channels))
	r.int("pubsub_patterns", int64(r.store.Patterns))
	r.int("pubsubshard_channels", int64(r.store.ShardChannels))
	r.int("tracking_total_keys", int64(r.store.TrackedKeys))
	r.int("tracking_total_items", int64(r.store.TrackedItems))
	r.int("tracking_total_prefixes", int64(r.store.TrackedPrefixes))
	r.int("total_error_replies", r.stats.ErrorReplies.Load())
	r.int("client_query_buffer_limit_disconnections", r.stats.InputOverruns.Load())
	r.int("client_output_buffer_limit_disconnections", r.stats.OutputOverruns.Load())
	r.int("failed_tls_handshakes", r.stats.FailedHandshakes.Load())
	r.int("acl_access_denied_auth", r.Server.Refusals(acl.ForAuth))
	r.int("acl_access_denied_cmd", r.Server.Refusals(acl.ForCommand))
	r.int("acl_access_denied_key", r.Server.Refusals(acl.ForKey))
	r.int("acl_access_denied_channel", r.Server.Refusals(acl.ForChannel))
}

func (r *report) commands() {
	for _, spec := range command.All() {
		s := &r.stats.Commands[spec.ID]
		calls, nanos, rejected := s.Calls.Load(), s.Nanoseconds.Load(), s.Rejected.Load()
		if calls+rejected > 0 {
			r.field("cmdstat_"+spec.Name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, nanos/1000, float64(nanos)/1000/float64(max(calls, 1)), rejected, s.Failed.Load()))
		}
	}
}

func (r *report) errors() {
	counts := r.stats.Errors()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		r.field("errorstat_"+unsafeInNames.Replace(code), fmt.Sprintf("count=%d", counts[code]))
	}
}

func (r *report) latencies() {
	percentiles := r.Server.Observer().Percentiles()
	for _, spec := range command.All() {
		latencies := r.stats.Commands[spec.ID].Latencies()
		if len(percentiles) == 0 || latencies.Calls() == 0 {
			continue
		}
		parts := make([]string, len(percentiles))
		for i, percent := range percentiles {
			parts[i] = fmt.Sprintf("p%s=%.3f", strconv.FormatFloat(percent, 'f', -1, 64), float64(latencies.Percentile(percent))/1000)
		}
		r.field("latency_percentiles_usec_"+spec.Name, strings.Join(parts, ","))
	}
}
