package freshness

import (
	"bytes"
	"errors"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var everyFault = flag.Bool("every-fault", false, "give TestFleet the faults of a lone sidecar too")

// TestFleet checks three sidecars that share an upstream and one binlog reader.
func TestFleet(t *testing.T) {
	t.Parallel()
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		sentinels := testenv.StartSentinels(t, testenv.Valkey)
		checkFleet(t, setup{flavor: testenv.MySQL, sidecarFlags: []string{"--upstream", sentinels.URL()}}, killLeader, pauseLeader, holdCommit,
			fault{"fail over by Sentinel", single, func(r *run, _ *sidecar) func() {
				done := r.mayLoseWrites()
				sentinels.Failover()
				return func() { sentinels.Rejoin(); done() }
			}},
			fault{"flush the upstream", single, once(func(r *run, _ *sidecar) {
				defer r.mayLoseWrites()()
				sentinels.Primary.Do("FLUSHALL")
			})})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t, testenv.Redis)
		checkFleet(t, setup{flavor: testenv.MariaDB, sidecarFlags: []string{"--upstream", cluster.URL()}}, rollOut, overtakeFill, failOver,
			fault{"fail over a shard", single, once(func(r *run, _ *sidecar) {
				defer r.mayLoseWrites()()
				cluster.Failover(cluster.Shards[r.random.IntN(len(cluster.Shards))], "TAKEOVER")
			})},
			fault{"reshard", single, once(func(r *run, _ *sidecar) {
				id := r.random.IntN(items)
				for _, k := range keysOf(id)[:3] {
					cluster.MoveSlot(k.name, func() {
						_, err := r.db.writeItem(id)
						must(r.t, err)
						time.Sleep(5 * faultyWritePause)
					})
				}
			})})
	})
}

func checkFleet(t *testing.T, s setup, own ...fault) {
	s.sidecars, s.fleet, s.faults, s.without = 3, true, own, *without
	if *everyFault {
		for _, f := range slices.Concat(faults, []fault{killLeader, pauseLeader, rollOut}) {
			if !slices.ContainsFunc(own, func(other fault) bool { return other.name == f.name }) {
				s.faults = append(s.faults, f)
			}
		}
	}
	check(t, s)
}

// mayLoseWrites excuses lost writes of the clients' own until done, as a restart of the engine does.
func (r *run) mayLoseWrites() (done func()) {
	count := func() {
		for _, s := range r.sidecars {
			s.lives.Add(1)
		}
	}
	count()
	return func() {
		for _, s := range r.sidecars {
			r.await(r.connect(s).sync)
		}
		count()
	}
}

func (r *run) leader() (leader *sidecar) {
	r.await(func() error {
		for _, s := range r.sidecars {
			c := client{sidecar: s}
			info, _ := c.call("INFO", "upstream")
			if c.close(); bytes.Contains(info, []byte("upstream_leader:1")) {
				leader = s
				return nil
			}
		}
		return errors.New("there is no leader")
	})
	return leader
}

var killLeader = fault{"kill the leader", single, once(func(r *run, _ *sidecar) {
	s := r.leader()
	s.restart(s.Kill)
})}

// pauseLeader lasts until another has taken over, so that the old one wakes up deposed and with a log to catch up on.
var pauseLeader = fault{"pause the leader", blinds, func(r *run, _ *sidecar) func() {
	s := r.leader()
	s.Pause()
	r.await(r.connect(r.sidecars[(slices.Index(r.sidecars, s)+1)%len(r.sidecars)]).sync)
	return s.Resume
}}

// rollOut restarts the sidecars one by one with changed policies, and then with the old ones.
var rollOut = fault{"roll out and back", single, once(func(r *run, _ *sidecar) {
	for _, variant := range []int{firstVariant + 1 + r.random.IntN(1000), firstVariant} {
		for _, s := range r.sidecars {
			s.configure(r.t, r.settings(s.relay, variant))
			s.restart(s.Stop)
			r.await(r.connect(s).sync)
		}
	}
})}
