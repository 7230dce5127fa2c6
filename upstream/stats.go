package upstream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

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
	t, status := s.topology.Load(), Status{Failures: s.failures.Load(), Hits: s.hits.Load(), Misses: s.misses.Load(), Problem: textOf(s.Ready())}
	if version := s.version.Load(); version != nil {
		status.Version = *version
	}
	switch {
	case t.Slots != nil:
		status.Topology = "cluster"
	case len(t.Shards) > 0 && s.opts.Endpoint.Service != "":
		status.Topology = "sentinel"
	case len(t.Shards) > 0:
		status.Topology = "standalone"
	}
	if nc := &s.near; nc.cache != nil && len(nc.scope.Load().policies.Policies()) > 0 && s.now() >= nc.validUntil.Load() {
		status.L1Problem = cmp.Or(textOf(nc.trackingHealth.Cause()), "a primary has not answered a heartbeat within max_lag")
	}
	slots := make([]int, len(t.Shards)+1)
	for i := 0; t.Slots != nil && i < topology.SlotCount; i++ {
		slots[t.Slots[i]]++
	}
	for i, sh := range t.Shards {
		primary := statusOf(sh.Primary)
		primary.Primary, primary.Slots = true, slots[i+1]
		status.Nodes = append(status.Nodes, primary)
		for _, replica := range sh.Replicas {
			status.Nodes = append(status.Nodes, statusOf(replica))
		}
	}
	return status
}

func statusOf(n *client.Node) NodeStatus {
	c := &n.Counts
	return NodeStatus{
		Addr: n.Addr, Problem: textOf(n.Health.Cause()), Connections: n.OpenConns(),
		Requests: c.Requests.Load(), RoundTrips: c.RoundTrips.Load(), Failures: c.Failures.Load(), Redirects: c.Redirects.Load(), Dials: c.Dials.Load(),
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// askPrimaries sends one request to each primary that works, and returns the replies that came in time.
func (s *Store) askPrimaries(request words) (replies []Reply) {
	const timeout = time.Second
	shards := s.topology.Load().Shards
	answers, late := make(chan []Reply, len(shards)), time.After(timeout)
	for _, sh := range shards {
		go func() {
			var answer []Reply
			if sh.Primary.Health.Cause() == nil {
				answer, _ = sh.Primary.SharedConn(client.SharedKey{}).Do(request)
			}
			answers <- answer
		}()
	}
	for range shards {
		select {
		case answer := <-answers:
			replies = append(replies, answer...)
		case <-late:
			return replies
		}
	}
	return replies
}

// Stats adds up what the primaries say of their data. One that does not answer counts as empty.
func (s *Store) Stats() (stats store.Stats) {
	var databases [store.Databases]store.DatabaseStats
	infos := slices.DeleteFunc(s.askPrimaries(words{"INFO"}), Reply.IsError)
	stats.Replication = replicationOf(infos)
	for _, info := range infos {
		stats.Hits += integer(info.Info("keyspace_hits"))
		stats.Misses += integer(info.Info("keyspace_misses"))
		stats.Expired += integer(info.Info("expired_keys"))
		version := info.Info("redis_version")
		s.version.Store(&version)
		stats.EvictionPolicy = info.Info("maxmemory_policy")
		for i := range databases {
			fields := parseFields(info.Info("db" + strconv.Itoa(i)))
			db := &databases[i]
			db.Number, db.Keys, db.Expiring = i, db.Keys+int(integer(fields["keys"])), db.Expiring+int(integer(fields["expires"]))
			db.AverageTTL = max(db.AverageTTL, time.Duration(integer(fields["avg_ttl"]))*time.Millisecond)
		}
	}
	stats.Databases = slices.DeleteFunc(databases[:], func(db store.DatabaseStats) bool { return db.Keys == 0 })
	return stats
}

// replicationOf describes the primary with the fewest replicas, since WAIT can count on no more.
func replicationOf(infos []Reply) (lines []string) {
	if len(infos) == 0 {
		return nil
	}
	info := slices.MinFunc(infos, func(a, b Reply) int {
		return cmp.Compare(integer(a.Info("connected_slaves")), integer(b.Info("connected_slaves")))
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

func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
