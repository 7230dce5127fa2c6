package upstream

import (
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestL1EndsWithAHashField(t *testing.T) {
	t.Parallel()
	testenv.EachRedis(t, func(t *testing.T, server *testenv.RedisServer) {
		direct := start(t, server.URL(), "").dial()
		if !strings.HasPrefix(direct.Do("HPTTL k FIELDS 1 a"), "[") {
			t.Skip("the server has no field expiry")
		}
		server.Do("DEBUG", "SET-ACTIVE-EXPIRE", "0") // so that nothing announces the field's end
		s := start(t, server.URL(), nearKeys)
		c := s.dial()
		direct.Play(`HSET k1 a 1 b 2 => 2
			HPEXPIRE k1 3600000 FIELDS 1 a => [1]`)
		s.warm(c, "HGETALL k1", `["a" "1" "b" "2"]`)
		s.warm(c, "HGET k1 a", `"1"`)

		direct.Play(`HSET k2 a 1 b 2 => 2
			HPEXPIRE k2 300 FIELDS 1 a => [1]`)
		for end := time.Now().Add(310 * time.Millisecond); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			c.Send("HGETALL k2", "HMGET k2 b a")
			c.Expect("[...", "[...")
		}
		c.Play(`HGETALL k2 => ["b" "2"]
			HMGET k2 b a => ["2" nil]`)
	}, "--enable-debug-command", "yes")
}

func TestL1EndsWithACacheAsideField(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Valkey, "--enable-debug-command", "yes")
	server.Do("DEBUG", "SET-ACTIVE-EXPIRE", "0")
	f := shops{t, testenv.SharedDatabase(t, testenv.MariaDB), server.URL()}
	f.db.Exec("CREATE TABLE shop (id INT PRIMARY KEY)")
	c := f.join(` [{key: "k<id>", table: shop}]`).dial()
	if !strings.HasPrefix(c.Do("HPTTL k1 FIELDS 1 a"), "[") {
		t.Skip("the server has no field expiry")
	}
	c.Play(`HSET k1 a 1 b 2 => 2
		HPEXPIRE k1 300 FIELDS 1 a => [1]`)
	for end := time.Now().Add(310 * time.Millisecond); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		c.Do("HGET k1 a")
	}
	c.Play(`HGET k1 a => nil`)
}

func TestMGetIsOneSnapshot(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	relay := testenv.StartRelay(t, server.Addr)
	s := start(t, "redis://"+relay.Addr, nearKeys+"max_lag: 1m\nupstream: {timeout: 1m}")
	c := s.dial()
	server.Do("MSET", "k1", "old", "k2", "old", "plain", "old")
	s.warm(c, "GET k1", `"old"`)
	release := relay.HoldReplyWith("invalidate")
	defer release()
	server.Do("MSET", "k1", "new", "k2", "new", "plain", "new")
	await(t, "the invalidation to be held", relay.IsHolding)
	c.Play(`
		MGET k1 plain => ["new" "new"]
		MGET k1 k2    => ["new" "new"]`)
	s.warm(c, "GET k2", `"new"`) // L1 now has one key from before the write, and one from after
	c.Play(`MGET k1 k2 => ["new" "new"]`)
}

func TestSwapDBElsewhereWithoutInfo(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	server.Do("ACL", "SETUSER", "default", "-info")
	s := start(t, server.URL(), nearKeys+"max_lag: 400ms")
	c := s.dial()
	server.Do("SET", "k", "1")
	s.warm(c, "GET k", `"1"`)
	server.Do("SWAPDB", "0", "1")
	time.Sleep(410 * time.Millisecond)
	c.Play(`GET k => nil`)
}

func TestCopiesDoNotOutliveASwap(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	f := shops{t, testenv.SharedDatabase(t, testenv.MariaDB), server.URL()}
	f.db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL); INSERT INTO shop VALUES (1, 'old')")
	c := f.join(` [{key: "shop:<id>", db: 1, table: shop, load: value, columns: [name]}]`).dial()
	c.Play(`
		SELECT 1   => OK
		GET shop:1 => "old"
		SWAPDB 1 2 => OK`)
	f.rename(1, "new", c) // the drop misses the copy
	c.Play(`SWAPDB 1 2 => OK`)
	c.Await("GET shop:1", "new")
}
