package upstream

import (
	"cmp"
	"errors"
	"fmt"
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
func (s *Store) heartbeatLoop(n *client.Node) {
	for delay := client.RedialAfter; n.Ctx.Err() == nil; delay = min(2*delay, time.Second/2) {
		began := time.Now()
		cn := n.Open(client.Mode{RESP3: true}, client.Stateless, s.near.invalidated)
		n.Heartbeat.Store(cn)
		err := s.heartbeatOn(cn)
		cn.Close()
		s.near.setValidUntil(n, nil, 0)
		if time.Since(began) > time.Second {
			delay = client.RedialAfter
		}
		if n.Ctx.Err() == nil && !errors.Is(err, client.ErrRetired) {
			s.markUnhealthy(n, err)
			syncx.Sleep(n.Ctx, delay)
		}
	}
}

func (s *Store) markUnhealthy(n *client.Node, err error) {
	if n.Health.Fail(err) {
		s.opts.Log.Warn("the upstream cannot be used", "node", n.Addr, "reason", err)
	}
	s.wantRefresh.Wake()
}

// heartbeatOn turns on CLIENT TRACKING and sends heartbeats. Each reply advances L1's freshness watermark, since
// the server sends the invalidations of every write that it has acknowledged before it answers a later request.
func (s *Store) heartbeatOn(cn *client.Conn) error {
	n, scope := cn.Node, s.near.scope.Load()
	if <-cn.HandshakeDone; cn.Ctx.Err() != nil {
		return cn.Cause()
	} else if cn.Peer.Busy {
		return errBusy
	}
	tracked, err := s.track(cn, scope)
	if err != nil {
		return err
	}
	interval := min(max(s.opts.MaxLag/4, 2*time.Millisecond), s.opts.Timeout/client.WatchdogTicks, time.Second/2)
	// Neither SWAPDB nor a slot migration sends invalidations, so each heartbeat checks for them.
	changeProbe := words{"INFO", "commandstats"}
	if cn.Peer.ServerMode == "cluster" {
		changeProbe = words{"CLUSTER", "INFO"}
	} else if !tracked {
		changeProbe = words{"PING"}
	}
	for last := "none yet"; ; {
		sent := s.now()
		replies, err := cn.Do(words{"PING"}, words{"HELLO", "3"}, words{"INFO", "replication"}, changeProbe)
		if err != nil {
			return err
		}
		now := cn.Peer.Identity
		now.Primary, now.ReplID = replies[1].Field("role").Text() == "master", replies[2].Info("master_replid")
		if now != cn.Peer.Identity && !replies[0].IsError() {
			n.ObserveServer(nil, now)
			return client.ErrRetired
		}
		if !replies[0].IsError() && n.SawBusy.Swap(false) {
			n.Reconnect(nil)
			return client.ErrRetired
		}
		s.noteSwaps(replies[3], tracked && cn.Peer.ServerMode != "cluster")
		if version := clusterVersion(replies[3]); version != last {
			if last, err = version, s.onSilentChange(cn); err != nil {
				return err
			}
		}
		problem := cmp.Or(replies[0].Err(), s.checkRole(n, now, replies[2]), checkCluster(replies[3]))
		if problem == nil && tracked {
			s.near.setValidUntil(n, scope, sent+s.opts.MaxLag.Milliseconds())
		}
		if problem != nil {
			s.markUnhealthy(n, problem)
		} else if n.Health.Recover() {
			s.opts.Log.Info("connected to the upstream", "node", n.Addr, "version", replies[1].Field("version").Text())
		}
		if errors.Is(problem, errReplica) {
			return problem // the name may lead to the new primary by now
		}
		if syncx.Sleep(cn.Ctx, interval); !scope.sameAs(s.near.scope.Load()) {
			return client.ErrRetired
		}
	}
}

// noteSwaps empties L1 if INFO commandstats shows a new SWAPDB. If the statistics do not even
// count the heartbeats, they cannot be trusted, and L1 is emptied every time.
func (s *Store) noteSwaps(stats Reply, asked bool) {
	if !asked {
		return
	}
	if stats.Info("cmdstat_hello") == "" {
		s.near.versions.BumpAll()
		return
	}
	calls, _, _ := strings.Cut(stats.Info("cmdstat_swapdb"), ",")
	swaps := cmp.Or(calls, "none")
	if last := s.near.swaps.Swap(&swaps); last != nil && *last != swaps {
		s.near.versions.BumpAll()
		s.FlushTracking()
	}
}

// onSilentChange empties L1 and refreshes the topology after a change that sent no invalidations.
func (s *Store) onSilentChange(cn *client.Conn) error {
	defer s.near.versions.BumpAll()
	if cn.Peer.ServerMode != "cluster" {
		return nil
	}
	return s.refreshTopology(cn.Node)
}

// track asks for the invalidations of every key that L1 may hold, and reports whether they will come.
func (s *Store) track(cn *client.Conn, scope *scope) (bool, error) {
	if len(scope.prefixes) == 0 || !cn.Peer.Primary {
		return false, nil
	}
	request := words{"CLIENT", "TRACKING", "ON", "BCAST"}
	for _, prefix := range scope.prefixes {
		request = append(request, "PREFIX", prefix)
	}
	replies, err := cn.Do(request)
	switch {
	case err != nil:
		return false, err
	case replies[0].HasPrefix("-LOADING"), replies[0].HasPrefix("-BUSY"):
		return false, replies[0].Err()
	case replies[0].IsError():
		if s.near.trackingHealth.Fail(fmt.Errorf("the upstream refused CLIENT TRACKING: %w", replies[0].Err())) {
			s.opts.Log.Warn("L1 is off", "node", cn.Node.Addr, "reason", s.near.trackingHealth.Cause())
		}
		return false, nil
	}
	s.near.trackingHealth.Recover()
	return true, nil
}

func clusterVersion(reply Reply) string {
	return strings.Join([]string{reply.Info("cluster_slots_ok"), reply.Info("cluster_known_nodes"),
		reply.Info("cluster_current_epoch"), reply.Info("cluster_my_epoch")}, " ")
}

func (s *Store) checkRole(n *client.Node, now client.Identity, replication Reply) error {
	switch {
	case now.Primary:
		return nil
	case s.topology.Load().ShardOf(n) != nil:
		return errReplica
	case replication.Info("master_link_status") == "down":
		return errors.New("the replica has lost its primary")
	}
	return nil
}

func checkCluster(info Reply) error {
	if strings.Contains(string(info), "cluster_state:fail") {
		return errors.New("the cluster is down")
	}
	return nil
}
