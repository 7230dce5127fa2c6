package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

var (
	errReplica = errors.New("the server is a replica; upstream.url must lead to a primary")
	errBusy    = errors.New("the server is busy running a script")
)

// heartbeatLoop monitors a node until it is dropped. It alone updates the node's health.
func (n *node) heartbeatLoop() {
	for delay := redialAfter; n.ctx.Err() == nil; delay = min(2*delay, time.Second/2) {
		began := time.Now()
		cn := n.open(connMode{resp3: true}, stateless, n.store.near.invalidated)
		n.heartbeat.Store(cn)
		err := n.heartbeatOn(cn)
		cn.close()
		n.store.near.setValidUntil(n, nil, 0)
		if time.Since(began) > time.Second {
			delay = redialAfter
		}
		if n.ctx.Err() == nil && !errors.Is(err, errRetired) {
			n.markUnhealthy(err)
			syncx.Sleep(n.ctx, delay)
		}
	}
}

func (n *node) markUnhealthy(err error) {
	if n.health.fail(err) {
		n.store.opts.Log.Warn("the upstream cannot be used", "node", n.addr, "reason", err)
	}
	n.store.wantRefresh.Wake()
}

// heartbeatOn turns on CLIENT TRACKING and sends heartbeats. Each reply advances L1's freshness watermark, since
// the server sends the invalidations of every write that it has acknowledged before it answers a later request.
func (n *node) heartbeatOn(cn *conn) error {
	s := n.store
	scope := s.near.scope.Load()
	if <-cn.handshakeDone; cn.ctx.Err() != nil {
		return cn.cause()
	} else if cn.peer.busy {
		return errBusy
	}
	tracked, err := n.track(cn, scope)
	if err != nil {
		return err
	}
	interval := min(max(s.opts.MaxLag/4, 2*time.Millisecond), s.opts.Timeout/watchdogTicks, time.Second/2)
	// Neither SWAPDB nor a slot migration sends invalidations, so each heartbeat checks for them.
	changeProbe := words{"INFO", "commandstats"}
	if cn.peer.serverMode == "cluster" {
		changeProbe = words{"CLUSTER", "INFO"}
	} else if !tracked {
		changeProbe = words{"PING"}
	}
	for last := "none yet"; ; {
		sent := s.now()
		replies, err := cn.do(words{"PING"}, words{"HELLO", "3"}, words{"INFO", "replication"}, changeProbe)
		if err != nil {
			return err
		}
		now := cn.peer.identity
		now.primary, now.history = replies[1].field("role").Text() == "master", replies[2].info("master_replid")
		if now != cn.peer.identity && !replies[0].isError() {
			n.observeServer(nil, now)
			return errRetired
		}
		if !replies[0].isError() && n.sawBusy.Swap(false) {
			n.reconnect(nil)
			return errRetired
		}
		s.noteSwaps(replies[3], tracked && cn.peer.serverMode != "cluster")
		if version := clusterVersion(replies[3]); version != last {
			if last, err = version, n.onSilentChange(cn); err != nil {
				return err
			}
		}
		problem := cmp.Or(replies[0].Err(), n.checkRole(now, replies[2]), checkCluster(replies[3]))
		if problem == nil && tracked {
			s.near.setValidUntil(n, scope, sent+s.opts.MaxLag.Milliseconds())
		}
		if problem != nil {
			n.markUnhealthy(problem)
		} else if n.health.recover() {
			s.opts.Log.Info("connected to the upstream", "node", n.addr, "version", replies[1].field("version").Text())
		}
		if errors.Is(problem, errReplica) {
			return problem // the name may lead to the new primary by now
		}
		if syncx.Sleep(cn.ctx, interval); !scope.sameAs(s.near.scope.Load()) {
			return errRetired
		}
	}
}

// noteSwaps empties L1 if INFO commandstats shows a new SWAPDB. If the statistics do not even
// count the heartbeats, they cannot be trusted, and L1 is emptied every time.
func (s *Store) noteSwaps(stats Reply, asked bool) {
	if !asked {
		return
	}
	if stats.info("cmdstat_hello") == "" {
		s.near.ledger.BumpAll()
		return
	}
	calls, _, _ := strings.Cut(stats.info("cmdstat_swapdb"), ",")
	swaps := cmp.Or(calls, "none")
	if last := s.near.swaps.Swap(&swaps); last != nil && *last != swaps {
		s.near.ledger.BumpAll()
		s.FlushTracking()
	}
}

// onSilentChange empties L1 and refreshes the topology after a change that sent no invalidations.
func (n *node) onSilentChange(cn *conn) error {
	defer n.store.near.ledger.BumpAll()
	if cn.peer.serverMode != "cluster" {
		return nil
	}
	return n.store.refreshTopology(n)
}

// track asks for the invalidations of every key that L1 may hold, and reports whether they will come.
func (n *node) track(cn *conn, scope *scope) (bool, error) {
	if len(scope.prefixes) == 0 || !cn.peer.primary {
		return false, nil
	}
	request := words{"CLIENT", "TRACKING", "ON", "BCAST"}
	for _, prefix := range scope.prefixes {
		request = append(request, "PREFIX", prefix)
	}
	replies, err := cn.do(request)
	switch {
	case err != nil:
		return false, err
	case replies[0].begins("-LOADING"), replies[0].begins("-BUSY"):
		return false, replies[0].Err()
	case replies[0].isError():
		if n.store.near.trackingHealth.fail(fmt.Errorf("the upstream refused CLIENT TRACKING: %w", replies[0].Err())) {
			n.store.opts.Log.Warn("L1 is off", "node", n.addr, "reason", n.store.near.trackingHealth.cause())
		}
		return false, nil
	}
	n.store.near.trackingHealth.recover()
	return true, nil
}

func clusterVersion(reply Reply) string {
	return strings.Join([]string{reply.info("cluster_slots_ok"), reply.info("cluster_known_nodes"),
		reply.info("cluster_current_epoch"), reply.info("cluster_my_epoch")}, " ")
}

func (n *node) checkRole(now identity, replication Reply) error {
	switch {
	case now.primary:
		return nil
	case n.store.topology.Load().shardOf(n) != nil:
		return errReplica
	case replication.info("master_link_status") == "down":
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
