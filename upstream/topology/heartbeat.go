package topology

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

var (
	errReplica = errors.New("the server is a replica; upstream.url must lead to a primary")
	errBusy    = errors.New("the server is busy running a script")
)

// heartbeatLoop monitors a node until it is dropped. It alone updates the node's health.
func (m *Monitor) heartbeatLoop(n *client.Node) {
	for delay := client.RedialAfter; n.Ctx.Err() == nil; delay = min(2*delay, time.Second/2) {
		began := time.Now()
		cn := n.Open(client.Mode{RESP3: true}, client.Stateless, m.onPush)
		n.Heartbeat.Store(cn)
		err := m.heartbeatOn(cn)
		cn.Close()
		m.setValidUntil(n, nil, 0)
		if time.Since(began) > time.Second {
			delay = client.RedialAfter
		}
		if n.Ctx.Err() == nil && !errors.Is(err, client.ErrRetired) {
			m.markUnhealthy(n, err)
			syncx.Sleep(n.Ctx, delay)
		}
	}
}

func (m *Monitor) markUnhealthy(n *client.Node, err error) {
	if n.Health.Fail(err) {
		m.Log.Warn("the upstream cannot be used", "node", n.Addr, "reason", err)
	}
	m.Refresh()
}

// heartbeatOn turns on CLIENT TRACKING and sends heartbeats. Each reply advances L1's freshness watermark, since
// the server sends the invalidations of every write that it has acknowledged before it answers a later request.
func (m *Monitor) heartbeatOn(cn *client.Conn) error {
	n, prefixes := cn.Node, m.prefixes.Load()
	if err := cn.AwaitHandshake(); err != nil {
		return err
	} else if cn.Peer.Busy {
		return errBusy
	}
	tracked, err := m.track(cn, *prefixes)
	if err != nil {
		return err
	}
	interval := min(max(m.MaxLag/4, 2*time.Millisecond), m.Timeout/client.WatchdogTicks, time.Second/2)
	// Neither SWAPDB nor a slot migration sends invalidations, so each heartbeat checks for them.
	changeProbe, cluster := client.Words{"PING"}, cn.Peer.ServerMode == "cluster"
	if cluster {
		changeProbe = client.Words{"CLUSTER", "INFO"}
	} else if tracked {
		changeProbe = client.Words{"INFO", "commandstats"}
	}
	var limits outputLimits
	for last := "none yet"; prefixes == m.prefixes.Load(); syncx.Sleep(cn.Ctx, interval) {
		if err := limits.refresh(cn); err != nil {
			return err
		}
		sent := m.Now()
		replies, err := cn.Do(client.Words{"PING"}, client.Words{"HELLO", "3"}, client.Words{"INFO", "replication"}, changeProbe)
		if err != nil {
			return err
		}
		pong, hello, replication, changes := replies[0], replies[1], replies[2], replies[3]
		now := client.Identity{Primary: hello.Field("role").Text() == "master", RunID: cn.Peer.RunID, ReplID: replication.Info("master_replid")}
		switch {
		case !pong.IsError() && now != cn.Peer.Identity:
			n.ObserveServer(nil, now)
			return client.ErrRetired
		case !pong.IsError() && n.SawBusy.Swap(false):
			n.Reconnect(nil)
			return client.ErrRetired
		case tracked && !cluster:
			m.noteSwaps(changes)
		}
		if version := clusterVersion(changes); version != last {
			last = version
			if err := m.onSilentChange(cn); err != nil {
				return err
			}
		}
		problem := cmp.Or(pong.Err(), m.checkServer(n, now, replication, changes))
		if problem == nil && tracked {
			m.setValidUntil(n, prefixes, sent+m.MaxLag.Milliseconds())
		}
		if problem != nil {
			m.markUnhealthy(n, problem)
		} else if n.Health.Recover() {
			m.Log.Info("connected to the upstream", "node", n.Addr, "version", hello.Field("version").Text())
		}
		if errors.Is(problem, errReplica) {
			return problem // the name may lead to the new primary by now
		}
	}
	return client.ErrRetired
}

// outputLimits follows the settings by which a server closes a connection for the size of its replies.
type outputLimits struct {
	hidden bool
	asked  time.Time
}

// refresh asks for them once a second, and tells the node. A server that will not show them may have any.
func (l *outputLimits) refresh(cn *client.Conn) error {
	if l.hidden || time.Since(l.asked) < time.Second {
		return nil
	}
	replies, err := cn.Do(client.Words{"CONFIG", "GET", "maxmemory-clients"}, client.Words{"CONFIG", "GET", "client-output-buffer-limit"})
	if err != nil {
		return err
	}
	l.asked, l.hidden = time.Now(), replies[0].HasPrefix("-NOPERM") || replies[0].HasPrefix("-ERR")
	if l.hidden || client.FirstError(replies) == nil { // any other error, such as BUSY, passes
		all, each := replies[0].Field("maxmemory-clients").Text(), replies[1].Field("client-output-buffer-limit").Text()
		cn.Node.Fragile.Store(all != "" && all != "0" || !strings.HasPrefix(each, "normal 0 0 "))
	}
	return nil
}

// onSilentChange refreshes the Map and invalidates all keys, after a change that sent no invalidations.
func (m *Monitor) onSilentChange(cn *client.Conn) error {
	defer m.hooks.OnInvalidateAll()
	if cn.Peer.ServerMode != "cluster" {
		return nil
	}
	return m.askNode(cn.Node)
}

func clusterVersion(reply client.Reply) string {
	return strings.Join([]string{reply.Info("cluster_slots_ok"), reply.Info("cluster_known_nodes"),
		reply.Info("cluster_current_epoch"), reply.Info("cluster_my_epoch")}, " ")
}

func (m *Monitor) checkServer(n *client.Node, now client.Identity, replication, cluster client.Reply) error {
	switch {
	case !now.Primary && m.Map().ShardOf(n) != nil:
		return errReplica
	case !now.Primary && replication.Info("master_link_status") == "down":
		return errors.New("the replica has lost its primary")
	case bytes.Contains(cluster, []byte("cluster_state:fail")):
		return errors.New("the cluster is down")
	}
	return nil
}
