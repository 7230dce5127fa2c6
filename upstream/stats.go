package upstream

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Status describes the sidecar's side of the upstream.
type Status struct {
	// Topology is standalone, sentinel or cluster, and empty until the upstream has been reached.
	Topology string
	// Version is a primary's redis_version, as of the last Stats.
	Version string
	// Problem says why commands cannot be served, and L1Problem why L1 is not answering.
	Problem, L1Problem string
	// Failures counts the commands that got the sidecar's error because the upstream gave no reply.
	Failures int64
	// Hits and Misses count the reads that this sidecar relayed, where Stats counts those of every client.
	Hits, Misses int64
	Nodes        []NodeStatus
}

// NodeStatus describes one server that commands go to.
type NodeStatus struct {
	Addr    string
	Primary bool
	Problem string // empty while it works
	// Slots is 0 outside a Cluster.
	Slots, Connections int
	// RoundTrips counts the writes to its connections, each of which carries one request or more.
	Requests, RoundTrips, Failures, Redirects, Dials int64
}

// Status reads the counters, without asking the upstream.
func (s *Store) Status() Status {
	t, status := s.Topology.Map(), Status{Failures: s.router.Failures.Load(), Hits: s.hits.Load(), Misses: s.misses.Load()}
	status.Problem, status.L1Problem = textOf(s.Topology.Ready()), textOf(s.L1.Problem())
	if version := s.version.Load(); version != nil {
		status.Version = *version
	}
	switch {
	case t.IsCluster():
		status.Topology = "cluster"
	case len(t.Shards) > 0 && s.Topology.Endpoint.Service != "":
		status.Topology = "sentinel"
	case len(t.Shards) > 0:
		status.Topology = "standalone"
	}
	slots := make([]int, len(t.Shards)+1)
	for i := 0; t.IsCluster() && i < topology.SlotCount; i++ {
		slots[t.Slots[i]]++
	}
	slots[0] = 0 // those without a shard
	for _, n := range t.Nodes() {
		shard, c := 1+slices.IndexFunc(t.Shards, func(sh topology.Shard) bool { return sh.Primary == n }), &n.Counts
		status.Nodes = append(status.Nodes, NodeStatus{
			Addr: n.Addr, Primary: shard > 0, Slots: slots[shard], Problem: textOf(n.Health.Cause()), Connections: n.OpenConns(),
			Requests: c.Requests.Load(), RoundTrips: c.RoundTrips.Load(), Failures: c.Failures.Load(), Redirects: c.Redirects.Load(), Dials: c.Dials.Load(),
		})
	}
	return status
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Stats adds up what the primaries say of their data. One that does not answer counts as empty.
func (s *Store) Stats() (stats store.Stats) {
	var databases [store.Databases]store.DatabaseStats
	infos := slices.DeleteFunc(s.Topology.AskPrimaries("INFO"), client.Reply.IsError)
	stats.Replication = replicationOf(infos)
	for _, info := range infos {
		stats.Hits += info.InfoInt("keyspace_hits")
		stats.Misses += info.InfoInt("keyspace_misses")
		stats.Expired += info.InfoInt("expired_keys")
		version := info.Info("redis_version")
		s.version.Store(&version)
		stats.EvictionPolicy = info.Info("maxmemory_policy")
		for i := range databases {
			fields := info.InfoFields("db" + strconv.Itoa(i))
			db := &databases[i]
			db.Number, db.Keys, db.Expiring = i, db.Keys+int(client.Integer(fields["keys"])), db.Expiring+int(client.Integer(fields["expires"]))
			db.AverageTTL = max(db.AverageTTL, time.Duration(client.Integer(fields["avg_ttl"]))*time.Millisecond)
		}
	}
	stats.Databases = slices.DeleteFunc(databases[:], func(db store.DatabaseStats) bool { return db.Keys == 0 })
	return stats
}

// replicationOf describes the primary with the fewest replicas, since WAIT can count on no more.
func replicationOf(infos []client.Reply) (lines []string) {
	if len(infos) == 0 {
		return nil
	}
	info := slices.MinFunc(infos, func(a, b client.Reply) int {
		return cmp.Compare(a.InfoInt("connected_slaves"), b.InfoInt("connected_slaves"))
	})
	_, section, _ := strings.Cut(info.Text(), "# Replication\r\n")
	for line := range strings.SplitSeq(section, "\r\n") {
		if !strings.Contains(line, ":") {
			break
		} else if !strings.HasPrefix(line, "role:") {
			lines = append(lines, line)
		}
	}
	return lines
}

// readCounts is a batch's reads that went to the upstream, whose own counts are those of all its clients.
type readCounts struct{ found, notFound int64 }

// count leaves out as many keys as L1 answered, taking them for ones that were found.
func (r *readCounts) count(call *store.Call, reply client.Reply, fromL1 int64) {
	if call.Spec == nil || !call.Spec.Is(command.ReadOnly) || call.Spec.FirstKey == 0 || len(reply) < 2 || reply[0] == '-' {
		return
	}
	keys, found := int64(1), int64(0)
	if call.Spec == command.MGet {
		keys = int64(len(call.Args) - 1)
		for rest := reply[bytes.IndexByte(reply, '\n')+1:]; len(rest) > 0; {
			_, size, _ := resp.NextToken(rest)
			found, rest = found+holdsValue(rest), rest[cmp.Or(size, len(rest)):]
		}
	} else {
		found = holdsValue(reply)
	}
	r.found += max(0, found-fromL1)
	r.notFound += max(0, keys-max(found, fromL1))
}

// holdsValue is 0 for a null or an empty collection, and otherwise 1.
func holdsValue(reply []byte) int64 {
	switch reply[0] {
	case '_':
		return 0
	case '*', '%', '~', '$':
		if reply[1] == '-' || reply[1] == '0' && reply[0] != '$' {
			return 0
		}
	}
	return 1
}

func (r *readCounts) publish(s *Store) {
	if r.found != 0 {
		s.hits.Add(r.found)
	}
	if r.notFound != 0 {
		s.misses.Add(r.notFound)
	}
	*r = readCounts{}
}
