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
)

// A topology says where commands go. It is replaced whole, and only when something differs.
type topology struct {
	shards []shard // in the order of their first slots
	// slots holds one more than each slot's shard, or 0. It is nil unless the upstream is a Cluster.
	slots *[slotCount]uint16
}

type shard struct {
	primary  *client.Node
	replicas []*client.Node // only if reads may go there
	slot     int            // one that it serves
}

// serving returns the shard that has a slot. For a slot without one, any shard gives the right error.
func (t *topology) serving(slot int) *shard {
	switch {
	case len(t.shards) == 0:
		return nil
	case t.slots == nil:
		return &t.shards[0]
	}
	return &t.shards[max(t.slots[slot], 1)-1]
}

func (t *topology) shardOf(primary *client.Node) *shard {
	for i := range t.shards {
		if t.shards[i].primary == primary {
			return &t.shards[i]
		}
	}
	return nil
}

// anyWorking returns the first shard whose primary answers, or nil.
func (t *topology) anyWorking() *shard {
	for i := range t.shards {
		if t.shards[i].primary.Health.Cause() == nil {
			return &t.shards[i]
		}
	}
	return nil
}

func (t *topology) samePrimaries(other *topology) bool {
	return len(t.shards) == len(other.shards) && !slices.ContainsFunc(t.shards, func(sh shard) bool { return other.shardOf(sh.primary) == nil })
}

func (t *topology) equal(other *topology) bool {
	return (t.slots == other.slots || t.slots != nil && other.slots != nil && *t.slots == *other.slots) &&
		slices.EqualFunc(t.shards, other.shards, func(a, b shard) bool { return a.primary == b.primary && slices.Equal(a.replicas, b.replicas) })
}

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
	for _, sh := range s.topology.Load().shards {
		if sh.primary.Health.Cause() == nil {
			working = append(working, sh.primary)
		} else {
			failing = append(failing, sh.primary)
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
	var next *topology
	var err error
	switch {
	case cn.Ctx.Err() != nil:
		err = cn.Cause()
	case cn.Peer.ServerMode == "sentinel":
		err = errors.New("it is a Sentinel; write redis+sentinel://host:port/name")
	case cn.Peer.ServerMode == "cluster":
		// A former primary may not have heard of its successor. If it is one again, the others will say so.
		if next, err = s.readSlots(cn); err == nil && n.Demoted.Load() && next.shardOf(n) != nil && s.topology.Load().anyWorking() != nil {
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
func (s *Store) standalone(primary *client.Node) *topology {
	sh := shard{primary: primary}
	if s.opts.ReadFromReplicas {
		replies, _ := primary.SharedConn(client.SharedKey{}).Do(words{"INFO", "replication"})
		for i := 0; replies != nil && replies[0].Info("slave"+strconv.Itoa(i)) != ""; i++ {
			if r := parseFields(replies[0].Info("slave" + strconv.Itoa(i))); r["state"] == "online" {
				sh.replicas = append(sh.replicas, s.nodeAt(net.JoinHostPort(r["ip"], r["port"])))
			}
		}
	}
	return &topology{shards: []shard{sh}}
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

func (s *Store) readSlots(cn *client.Conn) (*topology, error) {
	replies, err := cn.Do(words{"CLUSTER", "SLOTS"})
	if err = cmp.Or(err, client.FirstError(replies).Err()); err != nil {
		return nil, fmt.Errorf("CLUSTER SLOTS: %w", err)
	}
	var ranges [][]Reply // the first slot, the last, the primary, the replicas
	for _, item := range replies[0].Items() {
		r := item.Items()
		if len(r) < 3 || r[0].Int() < 0 || r[1].Int() >= slotCount || slices.ContainsFunc(r[2:], func(n Reply) bool { return len(n.Items()) < 2 }) {
			return nil, fmt.Errorf("CLUSTER SLOTS: %w", client.ErrMalformed)
		}
		ranges = append(ranges, r)
	}
	if len(ranges) == 0 {
		return nil, errors.New("the cluster has no slots assigned")
	}
	slices.SortFunc(ranges, func(a, b []Reply) int { return cmp.Compare(a[0].Int(), b[0].Int()) })
	nodeOf := func(listed Reply) *client.Node {
		return s.nodeAt(cn.Node.Resolve(listed.Items()[0].Text(), listed.Items()[1].Text()))
	}
	t := &topology{slots: new([slotCount]uint16)}
	for _, r := range ranges {
		sh := shard{primary: nodeOf(r[2]), slot: int(r[0].Int())}
		i := slices.IndexFunc(t.shards, func(other shard) bool { return other.primary == sh.primary })
		if i < 0 {
			for j := 3; j < len(r) && s.opts.ReadFromReplicas; j++ {
				sh.replicas = append(sh.replicas, nodeOf(r[j]))
			}
			i, t.shards = len(t.shards), append(t.shards, sh)
		}
		for slot := r[0].Int(); slot <= r[1].Int(); slot++ {
			t.slots[slot] = uint16(i + 1)
		}
	}
	return t, nil
}

// setTopology switches to a new topology, and disconnects what depends on a former primary.
func (s *Store) setTopology(next *topology) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.topology.Load()
	if old.equal(next) {
		return
	}
	for _, sh := range next.shards {
		for _, n := range append([]*client.Node{sh.primary}, sh.replicas...) {
			if !n.Monitored {
				n.Monitored = true
				n.Health.Fail(client.ErrConnecting)
				s.workers.Go(func() { s.heartbeatLoop(n) })
			}
		}
	}
	// This comes first: once one client can write to the new primary, no other may hear OK from the old.
	for _, sh := range slices.Concat(old.shards, next.shards) {
		sh.primary.Demoted.Store(next.shardOf(sh.primary) == nil)
	}
	s.topology.Store(next)
	if old.samePrimaries(next) {
		return
	}
	s.near.onPrimariesChanged()
	for _, sh := range old.shards {
		if next.shardOf(sh.primary) == nil {
			sh.primary.Reconnect(client.ErrDemoted)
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
	for _, sh := range s.topology.Load().shards {
		for _, n := range append([]*client.Node{sh.primary}, sh.replicas...) {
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
