package upstream

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const mayHaveRun = "-ERR the connection to the upstream was lost, and the command may or may not have run..."

// raceForALock has clients on each kind of connection wait for a stopped primary, while another takes their lock on the next.
func raceForALock(s sidecar, old *testenv.RedisServer, failOver func()) {
	shared, reader, watcher, tracker := s.dial(), s.dial(), s.dial(), s.dial()
	shared.Play(`
		SET {lock}owner nobody => OK
		WAIT 1 0               => 1`)
	watcher.Play(`
		MULTI             => OK
		EXEC              => []
		WATCH {lock}other => OK`)
	tracker.Play(`CLIENT TRACKING ON => OK`)

	old.Pause()
	shared.Send("SET lock a NX")
	reader.Send("GET {lock}owner")
	watcher.Send("MULTI", "SET {lock}other a NX", "EXEC")
	watcher.Expect("OK", "QUEUED")
	tracker.Send("SET {lock}third a NX")
	observer := s.dial()
	await(s.t, "the requests to be under way", func() bool {
		list := observer.Do("CLIENT LIST")
		return strings.Count(list, "cmd=set ") == 2 && strings.Contains(list, "cmd=get ") && strings.Contains(list, "cmd=exec ")
	})
	failOver()
	s.dial().Play(`
		SET lock b NX     => OK
		SET {lock}owner b => OK`)
	old.Resume()

	shared.Expect(mayHaveRun)
	shared.Play(`GET lock => "b"`)
	reader.Expect(`"b"`)
	watcher.Expect(mayHaveRun)
	// Its connection is closed, with or without the error.
	_ = tracker.SetReadDeadline(time.Now().Add(time.Minute))
	if rest, err := io.ReadAll(tracker); errors.Is(err, os.ErrDeadlineExceeded) || len(rest) > 0 && rest[0] != '-' {
		s.t.Errorf("the client with its own connection got %q and %v", rest, err)
	}
}

func TestReplacedPrimaryIsNotBelieved(t *testing.T) {
	t.Parallel()
	const patient = "upstream: {timeout: 2m, connections: 1}"
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		group := testenv.StartSentinels(t, testenv.Redis)
		group.Watchers[0].Await("master-link-status ok", "SENTINEL", "REPLICAS", "cache")
		s := start(t, group.URL(), patient)
		raceForALock(s, group.Primary, func() {
			group.Failover()
			s.awaitPrimary(group.Primary)
		})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t, testenv.Redis)
		shard, _ := cluster.ShardOf("lock")
		cluster.AddReplica(shard)
		s := start(t, cluster.URL(), patient)
		raceForALock(s, shard.Primary, func() {
			shard.Replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
			s.awaitPrimary(shard.Replica)
		})
	})
	t.Run("one address", func(t *testing.T) {
		t.Parallel()
		pair := testenv.StartPair(t, testenv.Redis)
		name := testenv.StartRelay(t, pair.Primary.Addr)
		s := start(t, "redis://"+name.Addr, patient)
		raceForALock(s, pair.Primary, func() {
			pair.Replica.Do("REPLICAOF", "NO", "ONE")
			name.Retarget(pair.Replica.Addr)
			s.dial().Play(`
				SELECT 1 => OK
				GET a    => nil`)
		})
	})
}

// A primary that has not heard of its successor still describes the Cluster as it was.
func TestCutOffPrimaryDoesNotWinTheSidecarBack(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, testenv.Valkey, "--enable-debug-command", "yes", "--cluster-node-timeout", "60000")
	shard, _ := cluster.ShardOf("lock")
	cluster.AddReplica(shard)
	s := start(t, cluster.URL(), "")
	c := s.dial()
	c.Play(`SET lock a => OK`)
	shard.Primary.Do("DEBUG", "DROP-CLUSTER-PACKET-FILTER", "-2")
	shard.Replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	s.awaitPrimary(shard.Replica)
	for range 2 { // each new heartbeat asks it for the slots
		shard.Primary.Do("CONFIG", "RESETSTAT")
		shard.Primary.Do("CLIENT", "KILL", "TYPE", "normal")
		shard.Primary.Await("cmdstat_cluster|slots", "INFO", "commandstats")
		c.Play(`SET lock b => OK`)
		if got := shard.Primary.Do("GET", "lock"); got != "a" {
			t.Fatalf("the former primary was sent %s", got)
		}
	}
}

func (s sidecar) awaitPrimary(server *testenv.RedisServer) {
	s.t.Helper()
	await(s.t, "the sidecar to move on", func() bool {
		for _, n := range s.Upstream.Status().Nodes {
			if n.Addr == server.Addr && n.Primary {
				return true
			}
		}
		return false
	})
}
