package upstream

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestL1(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, direct *testenv.RedisServer) {
		s := start(t, url, nearKeys)
		for name, check := range map[string]func(*testing.T, sidecar, *testenv.RedisServer){
			"others' writes": othersWrites, "own writes": ownWrites, "own scripts": ownScripts, "expiry": expiry,
			"killed connections": killedConnections, "mget": nearMGet, "many clients": manyClients,
		} {
			t.Run(name, func(t *testing.T) {
				s := sidecar{s.Tiercel, t}
				s.dial().Play(`FLUSHALL => OK`)
				check(t, s, direct)
			})
		}
	})
}

func othersWrites(t *testing.T, s sidecar, direct *testenv.RedisServer) {
	c := s.dial()
	s.warm(c, "GET k", "nil")
	direct.Do("SET", "k", "1")
	s.warm(c, "GET k", `"1"`)
	direct.Do("FLUSHALL")
	s.warm(c, "GET k", "nil")
	before := s.figure("l1_hits")
	for range 20 {
		c.Play(`GET other => nil`)
	}
	if hits := s.figure("l1_hits") - before; hits != 0 {
		t.Errorf("L1 answered %d reads of a key without a policy", hits)
	}
}

func ownWrites(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	c, other, last := s.dial(), s.dial(), "nil"
	for i := range 200 {
		next := fmt.Sprintf(`"%d"`, i)
		if i%2 == 0 {
			c.Send("GET k", "SET k "+next, "GET k")
			c.Expect(last, "OK", next)
		} else {
			c.Play("GET k => " + last + "\nSET k " + next + " => OK")
		}
		other.Play("GET k => " + next + "\nGET k => " + next)
		last = next
	}
}

// The script names no key, so only the upstream knows what it changed.
func ownScripts(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	const script = `EVAL "redis.call('SET', ARGV[1] .. ':7', ARGV[2])" 0 k{b} `
	c, other := s.dial(), s.dial()
	s.warm(other, "GET k{b}:7", "nil")
	for i := range 100 {
		value := fmt.Sprintf(`"%d"`, i)
		if i%2 == 0 {
			c.Play(script + value + " => nil")
		} else {
			c.Send("MULTI", script+value, "EXEC")
			c.Expect("OK", "QUEUED", "[nil]")
		}
		other.Play(strings.Repeat("GET k{b}:7 => "+value+"\n", 3))
	}
}

func expiry(t *testing.T, s sidecar, direct *testenv.RedisServer) {
	// Among these the server takes a long time to notice an expired key by itself.
	direct.Do("EVAL", "for i = 1, 20000 do redis.call('SET', '{k}' .. i, '', 'EX', 3600) end return 1", "1", "k")
	c := s.dial()
	await(t, "L1 to hold the key within its life", func() bool {
		before := s.figure("l1_hits")
		c.Play(`SET k v PX 300 => OK`)
		for range 10 {
			c.Do("GET k")
		}
		return s.figure("l1_hits") > before
	})
	time.Sleep(310 * time.Millisecond)
	c.Play(`GET k => nil`)
}

func killedConnections(_ *testing.T, s sidecar, direct *testenv.RedisServer) {
	c := s.dial()
	s.warm(c, "GET k", "nil")
	for _, value := range []string{"1", "2"} {
		direct.Do("CLIENT", "KILL", "TYPE", "normal")
		direct.Do("SET", "k", value)
		s.warm(c, "GET k", `"`+value+`"`)
	}
}

func nearMGet(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	c := s.dial()
	c.Play(`
		MSET k1 1 a A k2 2 b B => OK
		RPUSH klist x          => 1`)
	s.warm(c, "MGET k1 k2 knone k1", `["1" "2" nil "1"]`)
	c.Play(`MGET k1 a klist k2 knone b k1 => ["1" "A" nil "2" nil "B" "1"]`)
	c.Send("DEL k1 b", "MGET k1 k2 b")
	c.Expect("2", `[nil "2" nil]`)
}

// Each client's counter is read by all, so reads are shared while it changes.
func manyClients(t *testing.T, s sidecar, _ *testenv.RedisServer) {
	const clients = 8
	var running sync.WaitGroup
	for own := range clients {
		running.Go(func() {
			client := redis.NewClient(&redis.Options{Addr: s.Addr, ReadTimeout: time.Minute})
			defer client.Close()
			key := fmt.Sprint("k", own)
			for i := range int64(200) {
				pipe := client.Pipeline()
				before, _, after := pipe.Get(t.Context(), key), pipe.Incr(t.Context(), key), pipe.Get(t.Context(), key)
				for other := range clients {
					pipe.Get(t.Context(), fmt.Sprint("k", other))
				}
				_, _ = pipe.Exec(t.Context()) // a missing key is an error here
				was, _ := before.Int64()
				if is, err := after.Int64(); was != i || is != i+1 {
					t.Errorf("around increment %d, %s read %d and %d: %v", i+1, key, was, is, err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestInvalidationOvertakesARead(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	relay := testenv.StartRelay(t, server.Addr)
	s := start(t, "redis://"+relay.Addr, nearKeys+"upstream: {connections: 1, timeout: 1m}")
	c, probe := s.dial(), s.dial()
	server.Do("SET", "k", "old")
	probe.Play(`HELLO 3 => {...`) // and so another link
	s.warm(probe, "GET kprobe", "nil")

	release := relay.HoldReplyWith("old")
	c.Send("GET k")
	await(t, "the reply to be held", relay.IsHolding)
	server.Do("MSET", "k", "new", "kprobe", "1")
	probe.Await("GET kprobe", "1")
	release()
	c.Expect(`"old"`)
	c.Play(`GET k => "new"`)
}

func TestOwnWritesDoNotWaitForTheirInvalidation(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	relay := testenv.StartRelay(t, server.Addr)
	s := start(t, "redis://"+relay.Addr, nearKeys+"max_lag: 1m\nupstream: {timeout: 1m}")
	c, other := s.dial(), s.dial()
	s.warm(other, "GET k", "nil")
	release := relay.HoldReplyWith("invalidate")
	c.Play(`SET k 1 => OK`)
	other.Play(`GET k => "1"`)
	s.warm(other, "GET k", `"1"`)

	// Only the invalidation says what a script changed, so its reply waits for that.
	c.Send(`EVAL "redis.call('SET', 'k', 2)" 0`)
	server.Await("2", "GET", "k")
	time.AfterFunc(100*time.Millisecond, release)
	c.Expect("nil")
	other.Play(`GET k => "2"`)
}

func TestSwapDBElsewhere(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	s := start(t, server.URL(), nearKeys+"max_lag: 200ms")
	c := s.dial()
	server.Do("SET", "k", "1")
	s.warm(c, "GET k", `"1"`)
	server.Do("SWAPDB", "0", "1")
	time.Sleep(210 * time.Millisecond)
	c.Play(`GET k => nil`)
}

func TestHotKeysAndReload(t *testing.T) {
	t.Parallel()
	s := start(t, testenv.StartRedis(t, testenv.Redis).URL(), "policies: [{key: 'k*', l1: hot}]")
	c := s.dial()
	s.warm(c, "GET khot", "nil")
	before := s.figure("l1_hits")
	for i := range 200 {
		c.Play(fmt.Sprintf("GET k%d => nil\nGET k%[1]d => nil\nGET k%[1]d => nil", i))
	}
	if hits := s.figure("l1_hits") - before; hits != 0 {
		t.Errorf("L1 answered %d reads of cold keys", hits)
	}
	if err := os.WriteFile(s.ConfigFile, []byte("policies: [{key: 'other:*'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.warm(c, "GET other:1", "nil")
	c.Play(`
		SET khot 1 => OK
		GET khot   => "1"`)
}
