package upstream

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, testenv.Valkey)
	a, b := start(t, cluster.URL(), nearKeys+"upstream: {timeout: 30s}"), start(t, cluster.URL(), nearKeys+"upstream: {timeout: 30s}")
	c, reader := a.dial(), b.dial()
	c.Play(`
		MSET a 1 b 2 c 3  => OK
		MGET c x a b      => ["3" nil "1" "2"]
		EXISTS a b c x a  => 4
		DBSIZE            => 3
		KEYS [ab]         => ["b" "a"]
		MSETNX x 1 y 2    => -CROSSSLOT ...
		RENAME a b        => -CROSSSLOT ...
		MULTI             => OK
		INCR a            => QUEUED
		INCR b            => QUEUED
		EXEC              => -CROSSSLOT ...
		WATCH a           => OK
		WATCH b           => -CROSSSLOT ...
		UNWATCH           => OK
		SCAN 1023         => -ERR invalid cursor
		DEL a b x         => 2
		RANDOMKEY         => "c"`)

	// Only the upstream knows where this command's keys are.
	c.Send("MSETEX 1 a first", "SET a second", "GET a", "DEL a")
	c.Expect("1", "OK", `"second"`, "1")

	stop := countAcross(t, a.Addr)
	c.Play(`SET k 1 => OK`)
	b.warm(reader, "GET k", `"1"`)
	b.warm(reader, "GET k{k}absent", "nil")
	watcher := a.dial()
	watcher.Play(`WATCH k => OK`)
	cluster.MoveSlot("k", func() {
		c.Play(`
			INCR k            => 2
			SET k{k}absent v  => OK`)
		reader.Await("GET k", "2")
	})
	watcher.Send("MULTI", "INCR k", "EXEC")
	watcher.Expect("OK", "QUEUED", "nil")
	c.Play(`INCR k => 3`)
	b.warm(reader, "GET k", `"3"`)
	b.warm(reader, "GET k{k}absent", `"v"`)

	shard, _ := cluster.ShardOf("k")
	cluster.Failover(shard)
	stop()
	c.Play(`INCR k => 4`)
	b.warm(reader, "GET k", `"4"`)
	c.Await("INFO upstream", "addr="+shard.Primary.Addr+",up=1,primary=1")
}

// countAcross pipelines writes and reads of one slot until stopped, and checks that each runs once and in order.
func countAcross(t *testing.T, addr string) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, ReadTimeout: time.Minute})
		defer client.Close()
		for count := int64(0); !stopped.Load(); time.Sleep(time.Millisecond) {
			pipe := client.Pipeline()
			for range 4 {
				pipe.Incr(t.Context(), "{k}count")
				pipe.Get(t.Context(), "{k}count")
			}
			replies, _ := pipe.Exec(t.Context())
			for _, reply := range replies {
				if reply.Name() == "incr" {
					count++
				}
				if !strings.HasSuffix(reply.String(), fmt.Sprint(": ", count)) {
					t.Errorf("want %d from %s", count, reply)
					return
				}
			}
		}
	})
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
