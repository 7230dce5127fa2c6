package topology

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

const (
	refreshInterval = 5 * time.Second
	// refreshBackoff is the least time between refreshes, which a storm of redirects would otherwise multiply.
	refreshBackoff = 50 * time.Millisecond
)

func (m *Monitor) refreshLoop(sentinels []*client.Node) {
	ask := m.askAnyNode
	if sentinels != nil {
		ask = func() error { return m.askSentinels(sentinels) }
	}
	for {
		wait := 4 * refreshBackoff
		if err := ask(); err == nil {
			m.Discovery.Recover()
			wait = refreshInterval
		} else if m.Ctx.Err() == nil && m.Discovery.Fail(err) {
			m.Log.Warn("the upstream was not found; retrying", "reason", err)
		}
		m.dropUnusedNodes()
		if !syncx.Sleep(m.Ctx, refreshBackoff) || !m.wantRefresh.Wait(m.Ctx, wait) {
			return
		}
	}
}

// askAnyNode tries the nodes that work, then the addresses in the URL, then the rest.
func (m *Monitor) askAnyNode() (err error) {
	var working, failing []*client.Node
	for _, sh := range m.Map().Shards {
		if sh.Primary.Health.Failing() {
			failing = append(failing, sh.Primary)
		} else {
			working = append(working, sh.Primary)
		}
	}
	rand.Shuffle(len(working), func(i, j int) { working[i], working[j] = working[j], working[i] })
	answers := func(n *client.Node) bool { return m.askNode(n) == nil }
	if slices.ContainsFunc(working, answers) {
		return nil
	}
	for _, addr := range m.Endpoint.Addrs {
		err = m.askNode(m.NodeAt(addr))
		if err == nil {
			return nil
		}
	}
	if slices.ContainsFunc(failing, answers) {
		return nil
	}
	return err
}

// askNode takes the topology from one node.
func (m *Monitor) askNode(n *client.Node) error {
	cn := n.SharedConn(client.SharedKey{})
	var next *Map
	err := cn.AwaitHandshake()
	switch {
	case err != nil:
	case cn.Peer.ServerMode == "sentinel":
		err = errors.New("it is a Sentinel; write redis+sentinel://host:port/name")
	case cn.Peer.ServerMode == "cluster":
		next, err = m.readSlots(cn)
		// A former primary may not have heard of its successor. If it is one again, the others will say so.
		if err == nil && n.Demoted.Load() && next.ShardOf(n) != nil && m.Map().AnyWorking() != nil {
			err = client.ErrDemoted
		}
	case len(m.Endpoint.Addrs) > 1:
		err = errors.New("it is not in a Cluster, so upstream.url may list only one address")
	default:
		next = m.standalone(n)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", n.Addr, err)
	}
	m.setMap(next)
	return nil
}

// standalone returns the topology of one primary, with the replicas that it says are following it.
func (m *Monitor) standalone(primary *client.Node) *Map {
	sh := Shard{Primary: primary}
	if m.ReadFromReplicas {
		info, _ := primary.SharedConn(client.SharedKey{}).Call("INFO", "replication")
		for i := 0; info.Info("slave"+strconv.Itoa(i)) != ""; i++ {
			if r := info.InfoFields("slave" + strconv.Itoa(i)); r["state"] == "online" {
				sh.Replicas = append(sh.Replicas, m.NodeAt(net.JoinHostPort(r["ip"], r["port"])))
			}
		}
	}
	return &Map{Shards: []Shard{sh}}
}

func (m *Monitor) readSlots(cn *client.Conn) (*Map, error) {
	reply, err := cn.Call("CLUSTER", "SLOTS")
	if err != nil {
		return nil, fmt.Errorf("CLUSTER SLOTS: %w", err)
	}
	return ParseSlots(reply, m.ReadFromReplicas, func(host, port string) *client.Node { return m.NodeAt(cn.Node.Resolve(host, port)) })
}

// setMap switches to a new topology, and disconnects what depends on a former primary.
func (m *Monitor) setMap(next *Map) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.Map()
	if old.Equal(next) {
		return
	}
	for _, n := range next.Nodes() {
		if !n.Monitored {
			n.Monitored = true
			n.Health.Fail(client.ErrConnecting)
			m.workers.Go(func() { m.heartbeatLoop(n) })
		}
	}
	// This comes first: once one client can write to the new primary, no other may hear OK from the old.
	for _, sh := range slices.Concat(old.Shards, next.Shards) {
		sh.Primary.Demoted.Store(next.ShardOf(sh.Primary) == nil)
	}
	m.current.Store(next)
	if old.SamePrimaries(next) {
		return
	}
	m.advanceLocked()
	m.hooks.OnInvalidateAll()
	for _, sh := range old.Shards {
		if next.ShardOf(sh.Primary) == nil {
			sh.Primary.Reconnect(client.ErrDemoted)
		}
	}
	m.hooks.OnPrimariesChanged()
}

// Moved updates one slot after a MOVED redirect, and asks for a refresh.
func (m *Monitor) Moved(slot int, to *client.Node) {
	m.Refresh()
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.Map()
	if i := slices.IndexFunc(t.Shards, func(sh Shard) bool { return sh.Primary == to }); i >= 0 && t.Slots != nil && int(t.Slots[slot]) != i+1 {
		slots := *t.Slots
		slots[slot] = uint16(i + 1)
		m.current.Store(&Map{Shards: t.Shards, Slots: &slots})
	}
}

// dropUnusedNodes forgets the nodes that have not been heard of for a while.
func (m *Monitor) dropUnusedNodes() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.Map().Nodes() {
		n.LastUsed = time.Now()
	}
	for addr, n := range m.nodes {
		if time.Since(n.LastUsed) > refreshInterval+2*m.Timeout {
			n.Drop(client.ErrDropped)
			delete(m.nodes, addr)
		}
	}
}

// NodeAt returns the data node with that address, which lasts while it is listed or asked for.
func (m *Monitor) NodeAt(addr string) *client.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.nodes[addr]
	if n == nil {
		n = client.NewNode(m.Ctx, &m.nodeOpts, addr, m.Endpoint.Login)
		n.ReadOnly = m.ReadFromReplicas
		m.nodes[addr] = n
	}
	n.LastUsed = time.Now()
	return n
}
