package upstream

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestPublishInATransactionCountsItsReceivers(t *testing.T) {
	t.Parallel()
	s := start(t, testenv.StartCluster(t, testenv.Redis).URL(), "")
	c, subscriber := s.dial(), s.dial()
	subscriber.Play(`
		SUBSCRIBE done => ["subscribe" "done" 1]
		PSUBSCRIBE d*  => ["psubscribe" "d*" 2]`)
	for _, key := range []string{"a", "b", "c"} { // one for each shard
		c.Send("MULTI", "PUBLISH done first", "INCR "+key, "PUBSUB NUMSUB done", "EXEC", "PUBLISH done second")
		c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", `[2 1 ["done" 1]]`, "2")
		subscriber.Expect(`["message" "done" "first"]`, `["pmessage" "d*" "done" "first"]`, `["message" "done" "second"]`, `["pmessage" "d*" "done" "second"]`)
	}
	c.Play(`
		WATCH a            => OK
		INCR a             => 2
		MULTI              => OK
		PUBLISH done never => QUEUED
		EXEC               => nil`)
	c.Send("MULTI", "INCR a", "PUBLISH done last", "EXEC")
	c.Close()
	subscriber.Expect(`["message" "done" "last"]`)
}

func TestReplicasAreShown(t *testing.T) {
	t.Parallel()
	t.Run("standalone", func(t *testing.T) {
		t.Parallel()
		pair := testenv.StartPair(t, testenv.Valkey)
		c := start(t, pair.Primary.URL(), "").dial()
		c.Await("INFO replication", fmt.Sprintf(`role:master\r\nconnected_slaves:1\r\nslave0:ip=127.0.0.1,port=%d,state=online`, pair.Replica.Port))
		c.Await("ROLE", fmt.Sprintf(`[["127.0.0.1" "%d"`, pair.Replica.Port))
	})
	// WAIT can count on no more replicas than the shard with the fewest has.
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t, testenv.Redis)
		cluster.AddReplica(cluster.Shards[0])
		c := start(t, cluster.URL(), "").dial()
		c.Await("INFO replication", "connected_slaves:0")
		c.Play(`ROLE => ["master" 0 []]`)
	})
}

func TestClientListShowsOtherSidecarsNamedClients(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, direct *testenv.RedisServer) {
		here, there := start(t, url, ""), start(t, url, "")
		c, worker, other := here.dial(), there.dial(), there.dial()
		const name = "bull:am9icw==:w:a,b;c%"
		c.Play(`CLIENT SETNAME mine => OK`)
		worker.Play(`CLIENT SETNAME ` + name + ` => OK`)
		other.Play(`HELLO 3 SETNAME second => {...`)
		other.Await("CLIENT LIST", " name=mine ")
		c.Await("CLIENT LIST TYPE normal", " name=second ")
		list := c.Do("CLIENT LIST")
		if strings.Count(list, " name="+name+" ") != 1 || strings.Count(list, "name=mine") != 1 || strings.Count(list, `\n`) != 3 {
			t.Fatalf("want each client once in %s", list)
		}
		// Its id must not lead to one of this sidecar's clients.
		id := regexp.MustCompile(`id=(\d+) [^\\]* name=second `).FindStringSubmatch(list)[1]
		c.Await("CLIENT LIST ID "+id, " name=second ")
		c.Play(`
			CLIENT KILL ID ` + id + ` SKIPME no => 0
			CLIENT LIST TYPE pubsub           => ""
			DBSIZE                            => 0`)

		direct.Do("CLIENT", "KILL", "TYPE", "normal")
		worker.Close()
		await(t, "one worker to leave the list", func() bool {
			list := c.Do("CLIENT LIST")
			return !strings.Contains(list, name) && strings.Contains(list, "name=second")
		})
		there.Close()
		await(t, "the other sidecar to leave the list", func() bool { return !strings.Contains(c.Do("CLIENT LIST"), "name=second") })
	})
}

func TestScanFindsAKeyThatMovesBehindIt(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, testenv.Redis)
	c := start(t, cluster.URL(), "").dial()
	c.Play(`SET a 1 => OK`) // on the last shard
	page := c.Do("SCAN 0")
	cluster.MoveSlot("a", nil) // to the first
	c.Play(`GET a => "1"`)
	for !strings.Contains(page, `["a"]`) {
		cursor := strings.Split(page, `"`)[1]
		if cursor == "0" {
			t.Fatal("the scan has ended without the key")
		}
		page = c.Do("SCAN " + cursor)
	}
}
