package info

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/upstream"
)

func (c *Control) upstreamFigures(s *upstream.Status) []figure {
	return []figure{
		{admin.Gauge, "upstream_leader", "1 on the sidecar that follows the binlog for its fleet.", flag(c.Leads != nil && c.Leads())},
		{admin.Gauge, "upstream_ready", "1 while every primary of the upstream answers.", flag(s.Problem == "")},
		{admin.Gauge, "upstream_l1_ready", "0 while L1 cannot be proved to be in step with the upstream.", flag(s.L1Problem == "")},
		{admin.Counter, "upstream_errors", "Requests that got no reply from the upstream, and were not sent again.", s.Failures},
	}
}

func nodeFigures(n *upstream.NodeStatus) []figure {
	return []figure{
		{admin.Gauge, "up", "1 while the node answers its heartbeat.", flag(n.Problem == "")},
		{admin.Gauge, "primary", "1 for a primary, 0 for a replica.", flag(n.Primary)},
		{admin.Gauge, "slots", "Slots of a Cluster that the node serves.", int64(n.Slots)},
		{admin.Gauge, "connections", "Open connections to the node.", int64(n.Connections)},
		{admin.Counter, "dials", "Connections to the node that were begun.", n.Dials},
		{admin.Counter, "requests", "Commands sent to the node.", n.Requests},
		{admin.Counter, "round_trips", "Pipelines sent to the node.", n.RoundTrips},
		{admin.Counter, "redirects", "MOVED and ASK replies from the node.", n.Redirects},
		{admin.Counter, "errors", "Requests to the node that got no reply, and were not sent again.", n.Failures},
	}
}

func (r *report) upstream() {
	r.int("upstream_enabled", flag(r.Upstream != nil))
	if r.Upstream == nil {
		return
	}
	status := r.Upstream.Status()
	r.field("upstream_topology", status.Topology)
	r.field("upstream_maxmemory_policy", r.store.EvictionPolicy)
	r.figures(r.upstreamFigures(&status))
	r.problem("upstream_problem", status.Problem)
	r.problem("upstream_l1_problem", status.L1Problem)
	for i, n := range status.Nodes {
		r.line("upstream_node"+strconv.Itoa(i), "addr="+n.Addr, nodeFigures(&n))
	}
}

func (s *samples) upstream(c *Control) {
	status := c.Upstream.Status()
	s.figures("", c.upstreamFigures(&status))
	for _, n := range status.Nodes {
		s.figures("upstream_node_", nodeFigures(&n), "node", n.Addr)
	}
}
