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
)

// A topology says where commands go. It is replaced whole, and only when something differs.
type topology struct {
	shards []shard // in the order of their first slots
	// slots holds one more than each slot's shard, or 0. It is nil unless the upstream is a Cluster.
	slots *[slotCount]uint16
}

type shard struct {
	primary  *node
	replicas []*node // only if reads may go there
	slot     int     // one that it serves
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

func (t *topology) shardOf(primary *node) *shard {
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
		if t.shards[i].primary.health.cause() == nil {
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
	var sentinels []*node
	if s.opts.Endpoint.Service != "" {
		for _, addr := range s.opts.Endpoint.Addrs {
			sentinels = append(sentinels, s.newNode(addr, s.opts.Endpoint.SentinelLogin))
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
			s.discovery.recover()
		} else if wait = 4 * refreshBackoff; s.ctx.Err() == nil && s.discovery.fail(err) {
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
	var working, failing []*node
	for _, sh := range s.topology.Load().shards {
		if sh.primary.health.cause() == nil {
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
	if slices.ContainsFunc(failing, func(n *node) bool { return s.refreshTopology(n) == nil }) {
		return nil
	}
	return err
}

// refreshTopology asks one node for the topology.
func (s *Store) refreshTopology(n *node) error {
	cn := n.sharedConn(sharedConnKey{})
	<-cn.handshakeDone
	var next *topology
	var err error
	switch {
	case cn.ctx.Err() != nil:
		err = cn.cause()
	case cn.peer.serverMode == "sentinel":
		err = errors.New("it is a Sentinel; write redis+sentinel://host:port/name")
	case cn.peer.serverMode == "cluster":
		// A former primary may not have heard of its successor. If it is one again, the others will say so.
		if next, err = s.readSlots(cn); err == nil && n.demoted.Load() && next.shardOf(n) != nil && s.topology.Load().anyWorking() != nil {
			err = errDemoted
		}
	case len(s.opts.Endpoint.Addrs) > 1:
		err = errors.New("it is not in a Cluster, so upstream.url may list only one address")
	default:
		next = s.standalone(n)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", n.addr, err)
	}
	s.setTopology(next)
	return nil
}

// standalone returns the topology of one primary, with the replicas that it says are following it.
func (s *Store) standalone(primary *node) *topology {
	sh := shard{primary: primary}
	if s.opts.ReadFromReplicas {
		replies, _ := primary.sharedConn(sharedConnKey{}).do(words{"INFO", "replication"})
		for i := 0; replies != nil && replies[0].info("slave"+strconv.Itoa(i)) != ""; i++ {
			if r := parseFields(replies[0].info("slave" + strconv.Itoa(i))); r["state"] == "online" {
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

func (s *Store) readSlots(cn *conn) (*topology, error) {
	replies, err := cn.do(words{"CLUSTER", "SLOTS"})
	if err = cmp.Or(err, firstError(replies).Err()); err != nil {
		return nil, fmt.Errorf("CLUSTER SLOTS: %w", err)
	}
	var ranges [][]Reply // the first slot, the last, the primary, the replicas
	for _, item := range replies[0].Items() {
		r := item.Items()
		if len(r) < 3 || r[0].Int() < 0 || r[1].Int() >= slotCount || slices.ContainsFunc(r[2:], func(n Reply) bool { return len(n.Items()) < 2 }) {
			return nil, fmt.Errorf("CLUSTER SLOTS: %w", errMalformed)
		}
		ranges = append(ranges, r)
	}
	if len(ranges) == 0 {
		return nil, errors.New("the cluster has no slots assigned")
	}
	slices.SortFunc(ranges, func(a, b []Reply) int { return cmp.Compare(a[0].Int(), b[0].Int()) })
	nodeOf := func(listed Reply) *node {
		return s.nodeAt(cn.node.resolve(listed.Items()[0].Text(), listed.Items()[1].Text()))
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

// resolve completes an address that this node gave. Without a host it means its own.
func (n *node) resolve(host, port string) string {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(n.addr)
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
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
		for _, n := range append([]*node{sh.primary}, sh.replicas...) {
			if !n.monitored {
				n.monitored = true
				n.health.fail(errConnecting)
				s.workers.Go(n.heartbeatLoop)
			}
		}
	}
	// This comes first: once one client can write to the new primary, no other may hear OK from the old.
	for _, sh := range slices.Concat(old.shards, next.shards) {
		sh.primary.demoted.Store(next.shardOf(sh.primary) == nil)
	}
	s.topology.Store(next)
	if old.samePrimaries(next) {
		return
	}
	s.near.onPrimariesChanged()
	for _, sh := range old.shards {
		if next.shardOf(sh.primary) == nil {
			sh.primary.reconnect(errDemoted)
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
		for _, n := range append([]*node{sh.primary}, sh.replicas...) {
			n.lastUsed = time.Now()
		}
	}
	for addr, n := range s.nodes {
		if time.Since(n.lastUsed) > refreshInterval+2*s.opts.Timeout {
			n.drop(errDropped)
			delete(s.nodes, addr)
		}
	}
}
