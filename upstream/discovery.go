package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

const (
	refreshInterval = 5 * time.Second
	// refreshBackoff is the least time between refreshes, which a storm of redirects would otherwise multiply.
	refreshBackoff = 50 * time.Millisecond
)

func (s *Store) refreshLoop() {
	var sentinels []*client.Node
	if s.opts.Endpoint.Service != "" {
		for _, addr := range s.opts.Endpoint.Addrs {
			sentinels = append(sentinels, client.NewNode(s.ctx, &s.nodeOpts, addr, s.opts.Endpoint.SentinelLogin))
		}
	}
	for first := true; ; first = false {
		var err error
		if sentinels != nil {
			err = s.askSentinels(sentinels)
		} else {
			err = s.askAnyNode()
		}
		wait := refreshInterval
		if err == nil {
			s.discovery.Recover()
		} else if wait = 4 * refreshBackoff; s.ctx.Err() == nil && s.discovery.Fail(err) {
			s.opts.Log.Warn("the upstream was not found; retrying", "reason", err)
		}
		if first {
			close(s.found)
		}
		s.dropUnusedNodes()
		if !syncx.Sleep(s.ctx, refreshBackoff) || !s.wantRefresh.Wait(s.ctx, wait) {
			return
		}
	}
}

// askAnyNode tries the nodes that work, then the addresses in the URL, then the rest.
func (s *Store) askAnyNode() (err error) {
	var working, failing []*client.Node
	for _, sh := range s.topology.Load().Shards {
		if sh.Primary.Health.Cause() == nil {
			working = append(working, sh.Primary)
		} else {
			failing = append(failing, sh.Primary)
		}
	}
	rand.Shuffle(len(working), func(i, j int) { working[i], working[j] = working[j], working[i] })
	for _, n := range working {
		if err = s.refreshTopology(n); err == nil {
			return nil
		}
	}
	for _, addr := range s.opts.Endpoint.Addrs {
		if err = s.refreshTopology(s.nodeAt(addr)); err == nil {
			return nil
		}
	}
	if slices.ContainsFunc(failing, func(n *client.Node) bool { return s.refreshTopology(n) == nil }) {
		return nil
	}
	return err
}

// refreshTopology asks one node for the topology.
func (s *Store) refreshTopology(n *client.Node) error {
	cn := n.SharedConn(client.SharedKey{})
	<-cn.HandshakeDone
	var next *topology.Map
	var err error
	switch {
	case cn.Ctx.Err() != nil:
		err = cn.Cause()
	case cn.Peer.ServerMode == "sentinel":
		err = errors.New("it is a Sentinel; write redis+sentinel://host:port/name")
	case cn.Peer.ServerMode == "cluster":
		// A former primary may not have heard of its successor. If it is one again, the others will say so.
		if next, err = s.readSlots(cn); err == nil && n.Demoted.Load() && next.ShardOf(n) != nil && s.topology.Load().AnyWorking() != nil {
			err = client.ErrDemoted
		}
	case len(s.opts.Endpoint.Addrs) > 1:
		err = errors.New("it is not in a Cluster, so upstream.url may list only one address")
	default:
		next = s.standalone(n)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", n.Addr, err)
	}
	s.setTopology(next)
	return nil
}

// standalone returns the topology of one primary, with the replicas that it says are following it.
func (s *Store) standalone(primary *client.Node) *topology.Map {
	sh := topology.Shard{Primary: primary}
	if s.opts.ReadFromReplicas {
		replies, _ := primary.SharedConn(client.SharedKey{}).Do(words{"INFO", "replication"})
		for i := 0; replies != nil && replies[0].Info("slave"+strconv.Itoa(i)) != ""; i++ {
			if r := parseFields(replies[0].Info("slave" + strconv.Itoa(i))); r["state"] == "online" {
				sh.Replicas = append(sh.Replicas, s.nodeAt(net.JoinHostPort(r["ip"], r["port"])))
			}
		}
	}
	return &topology.Map{Shards: []topology.Shard{sh}}
}

// parseFields reads a=1,b=2.
func parseFields(text string) map[string]string {
	fields := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(pair, "=")
		fields[name] = value
	}
	return fields
}

func (s *Store) readSlots(cn *client.Conn) (*topology.Map, error) {
	replies, err := cn.Do(words{"CLUSTER", "SLOTS"})
	if err = cmp.Or(err, client.FirstError(replies).Err()); err != nil {
		return nil, fmt.Errorf("CLUSTER SLOTS: %w", err)
	}
	return topology.ParseSlots(replies[0], s.opts.ReadFromReplicas, func(host, port string) *client.Node { return s.nodeAt(cn.Node.Resolve(host, port)) })
}

// setTopology switches to a new topology, and disconnects what depends on a former primary.
func (s *Store) setTopology(next *topology.Map) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.topology.Load()
	if old.Equal(next) {
		return
	}
	for _, sh := range next.Shards {
		for _, n := range append([]*client.Node{sh.Primary}, sh.Replicas...) {
			if !n.Monitored {
				n.Monitored = true
				n.Health.Fail(client.ErrConnecting)
				s.workers.Go(func() { s.heartbeatLoop(n) })
			}
		}
	}
	// This comes first: once one client can write to the new primary, no other may hear OK from the old.
	for _, sh := range slices.Concat(old.Shards, next.Shards) {
		sh.Primary.Demoted.Store(next.ShardOf(sh.Primary) == nil)
	}
	s.topology.Store(next)
	if old.SamePrimaries(next) {
		return
	}
	s.near.onPrimariesChanged()
	for _, sh := range old.Shards {
		if next.ShardOf(sh.Primary) == nil {
			sh.Primary.Reconnect(client.ErrDemoted)
		}
	}
	for _, c := range s.sessions {
		if c.onEveryShard.Load() {
			c.hangUp()
		}
	}
}

// dropUnusedNodes forgets the nodes that have not been heard of for a while.
func (s *Store) dropUnusedNodes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range s.topology.Load().Shards {
		for _, n := range append([]*client.Node{sh.Primary}, sh.Replicas...) {
			n.LastUsed = time.Now()
		}
	}
	for addr, n := range s.nodes {
		if time.Since(n.LastUsed) > refreshInterval+2*s.opts.Timeout {
			n.Drop(client.ErrDropped)
			delete(s.nodes, addr)
		}
	}
}

// nodeAt returns the data node with that address, which lasts while it is listed or asked for.
func (s *Store) nodeAt(addr string) *client.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[addr]
	if n == nil {
		n = client.NewNode(s.ctx, &s.nodeOpts, addr, s.opts.Endpoint.Login)
		n.ReadOnly = s.opts.ReadFromReplicas
		s.nodes[addr] = n
	}
	n.LastUsed = time.Now()
	return n
}
