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

// keepBeating watches over a node for as long as it lasts. It is the one source of the node's trouble.
func (n *node) keepBeating() {
	for delay := redialAfter; n.ctx.Err() == nil; delay = min(2*delay, time.Second/2) {
		began := time.Now()
		l := n.open(dialect{resp3: true}, anyones, n.store.near.invalidated)
		n.heart.Store(l)
		err := n.beatOn(l)
		l.close()
		n.store.near.vouch(n, nil, 0)
		if time.Since(began) > time.Second {
			delay = redialAfter
		}
		if n.ctx.Err() == nil && !errors.Is(err, errRetired) {
			n.noteTrouble(err)
			syncx.Sleep(n.ctx, delay)
		}
	}
}

func (n *node) noteTrouble(err error) {
	if n.trouble.note(err) {
		n.store.opts.Log.Warn("the upstream cannot be used", "node", n.addr, "reason", err)
	}
	n.store.wantSurvey.Wake()
}

// beatOn asks for invalidations, and then proves again and again that none is on its way: the server
// sends those of every write that it has acknowledged before it answers a later heartbeat.
func (n *node) beatOn(l *link) error {
	s := n.store
	scope := s.near.scope.Load()
	if <-l.greeted; l.ctx.Err() != nil {
		return l.cause()
	} else if l.peer.busy {
		return errBusy
	}
	tracked, err := n.track(l, scope)
	if err != nil {
		return err
	}
	interval := min(max(s.opts.MaxLag/4, 2*time.Millisecond), s.opts.Timeout/watchdogRounds, time.Second/2)
	// Neither SWAPDB nor the move of a slot sends invalidations, so each beat looks for traces of them.
	traces := words{"INFO", "commandstats"}
	if l.peer.mode == "cluster" {
		traces = words{"CLUSTER", "INFO"}
	} else if !tracked {
		traces = words{"PING"}
	}
	for last := "none yet"; ; {
		sent := s.now()
		replies, err := l.ask(words{"PING"}, words{"HELLO", "3"}, words{"INFO", "replication"}, traces)
		if err != nil {
			return err
		}
		now := l.peer.identity
		now.primary, now.history = replies[1].field("role").Text() == "master", replies[2].info("master_replid")
		if now != l.peer.identity && !replies[0].isError() {
			n.meet(nil, now)
			return errRetired
		}
		if !replies[0].isError() && n.metBusy.Swap(false) {
			n.renew(nil)
			return errRetired
		}
		s.noteSwaps(replies[3], tracked && l.peer.mode != "cluster")
		if trace := traceOf(replies[3]); trace != last {
			if last, err = trace, n.catchUp(l); err != nil {
				return err
			}
		}
		problem := cmp.Or(replies[0].Err(), n.checkRole(now, replies[2]), checkCluster(replies[3]))
		if problem == nil && tracked {
			s.near.vouch(n, scope, sent+s.opts.MaxLag.Milliseconds())
		}
		if problem != nil {
			n.noteTrouble(problem)
		} else if n.trouble.end() {
			s.opts.Log.Info("connected to the upstream", "node", n.addr, "version", replies[1].field("version").Text())
		}
		if errors.Is(problem, errReplica) {
			return problem // the name may lead to the new primary by now
		}
		if syncx.Sleep(l.ctx, interval); !scope.sameAs(s.near.scope.Load()) {
			return errRetired
		}
	}
}

// noteSwaps takes a primary's INFO commandstats, if that was asked for.
// If it does not even count the heartbeats, any might follow a SWAPDB.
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

// catchUp follows a change that sent no invalidations.
func (n *node) catchUp(l *link) error {
	defer n.store.near.ledger.BumpAll()
	if l.peer.mode != "cluster" {
		return nil
	}
	return n.store.survey(n)
}

// track asks for the invalidations of every key that L1 may hold, and reports whether they will come.
func (n *node) track(l *link, scope *scope) (bool, error) {
	if len(scope.prefixes) == 0 || !l.peer.primary {
		return false, nil
	}
	request := words{"CLIENT", "TRACKING", "ON", "BCAST"}
	for _, prefix := range scope.prefixes {
		request = append(request, "PREFIX", prefix)
	}
	replies, err := l.ask(request)
	switch {
	case err != nil:
		return false, err
	case replies[0].begins("-LOADING"), replies[0].begins("-BUSY"):
		return false, replies[0].Err()
	case replies[0].isError():
		if n.store.near.refusal.note(fmt.Errorf("the upstream refused CLIENT TRACKING: %w", replies[0].Err())) {
			n.store.opts.Log.Warn("L1 is off", "node", n.addr, "reason", n.store.near.refusal.cause())
		}
		return false, nil
	}
	n.store.near.refusal.end()
	return true, nil
}

func traceOf(reply Reply) string {
	return strings.Join([]string{reply.info("cluster_slots_ok"), reply.info("cluster_known_nodes"),
		reply.info("cluster_current_epoch"), reply.info("cluster_my_epoch")}, " ")
}

func (n *node) checkRole(now identity, replication Reply) error {
	switch {
	case now.primary:
		return nil
	case n.store.table.Load().shardOf(n) != nil:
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
