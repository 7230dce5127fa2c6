package upstream

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const shopPolicies = `
  - {key: "shop:<id>", table: shop, load: value, columns: [name], publish: changes}
  - {key: "row:<id>", table: shop, load: hash, columns: [id, name]}
  - {key: "named:<name>", table: shop, load: value, columns: [id]}
  - {key: "sure:<id>", table: shop, load: value, columns: [name], bloom: true}
  - {key: "aside:<id>", table: shop, ttl: 1h}
  - {key: "pages:<id>:*", table: shop}
  - {key: "once:<id>", table: shop, coalesce: 30s}
  - {key: "slow:<id>", load: value, query: "SELECT CONCAT(name, SLEEP(IF(name = 'old4', 1, 0.2))) FROM shop WHERE id = <id>", invalidate_on: [{table: shop}]}
`

// A shops is a database with some shops, and an upstream for its sidecars.
type shops struct {
	t   *testing.T
	db  *testenv.Database
	url string
}

func newShops(t *testing.T, flavor testenv.Flavor, url string) shops {
	db := testenv.StartDatabase(t, flavor)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE)")
	for id := range 20 {
		db.Exec(fmt.Sprintf("INSERT INTO shop VALUES (%d, 'old%[1]d')", id))
	}
	return shops{t, db, url}
}

func (f shops) join(policies string) sidecar {
	s := start(f.t, f.url, fmt.Sprintf("mysql: {url: %q, query_timeout: 10s}\nmax_lag: 5s\nfill_window: 1s\nupstream: {timeout: 30s}\npolicies:%s", f.db.URL(), policies))
	await(f.t, "readiness", func() bool { return s.Ready() == nil })
	s.dial().Play(`CACHE.SYNC 60000 => OK`)
	return s
}

func (f shops) rename(id int, name string, seenBy ...*resptest.Client) {
	f.db.Exec(fmt.Sprintf("UPDATE shop SET name = '%s' WHERE id = %d", name, id))
	for _, c := range seenBy {
		c.Play(`CACHE.SYNC 60000 => OK`)
	}
}

func loads(fleet ...sidecar) (n int64) {
	for _, s := range fleet {
		for _, p := range s.ReadThrough.Stats().Policies {
			n += p.Loads
		}
	}
	return n
}

func TestFleet(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, _ *testenv.RedisServer) {
		flavor := testenv.MariaDB
		if strings.HasSuffix(t.Name(), "standalone") {
			flavor = testenv.MySQL
		}
		f := newShops(t, flavor, url)
		fleet := []sidecar{f.join(shopPolicies), f.join(shopPolicies), f.join(shopPolicies)}
		for _, check := range []struct {
			name string
			run  func(*testing.T, shops, []sidecar)
		}{
			{"loads", sharedLoads}, {"one query", oneQuery}, {"overtaken fill", overtakenFill}, {"held commit", heldCommit},
			{"overlap", overlappingMisses}, {"transactions", loadedTransactions}, {"bloom", sharedBloom}, {"cache-aside", cacheAside}, {"coalesce", coalesce},
			{"whole drops", wholeDrops}, {"handover", handover},
		} {
			t.Run(check.name, func(t *testing.T) {
				here := slices.Clone(fleet)
				for i := range here {
					here[i].t = t
				}
				check.run(t, f, here)
			})
		}
	})
}

func sharedLoads(t *testing.T, f shops, fleet []sidecar) {
	const reads = `
		GET shop:1             => "old1"
		GET shop:99            => nil
		HGET row:1 name        => "old1"
		HLEN row:1             => 2
		GET named:OLD1         => "1"
		GET named:old1         => "1"
		GET named:new1         => nil
		MGET shop:1 x shop:2   => ["old1" nil "old2"]
		EXISTS shop:1 shop:99  => 1`
	a, b, listener, direct := fleet[0].dial(), fleet[1].dial(), fleet[2].dial(), start(t, f.url, "").dial()
	a.Play(reads)
	before := loads(fleet...)
	b.Play(reads)
	if n := loads(fleet...) - before; n > 1 { // another spelling is never stored
		t.Errorf("the second sidecar loaded %d keys again", n)
	}
	fleet[1].warm(b, "GET shop:1", `"old1"`)
	fleet[1].warm(b, "GET named:new1", "nil")
	direct.Play(`
		GET shop:1    => "old1"
		HGETALL row:1 => ["id" "1" "name" "old1"]
		EXISTS shop:99 => 0`)
	listener.Play(`SUBSCRIBE changes => ["subscribe" "changes" 1]`)

	f.rename(1, "NEW1", b)
	direct.Play(`GET shop:1 => nil`)
	b.Play(`
		GET shop:1      => "NEW1"
		HGET row:1 name => "NEW1"
		GET named:old1  => nil
		GET named:new1  => "1"
		SET shop:1 mine => -ERR the key is loaded from MySQL...`)
	listener.Expect(`["message" "changes" "shop:1"]`)

	direct.Play(`SET shop:1 junk => OK`)
	a.Play(`
		CACHE.SYNC 60000        => OK
		GET shop:1              => "NEW1"
		CACHE.VERIFY            => ["checked" ...
		CACHE.INVALIDATE shop:1* => 1`)
	direct.Play(`
		GET shop:1 => "junk"
		DEL shop:1 => 1`)
	f.db.Exec("SET sql_log_bin = 0; UPDATE shop SET name = 'unlogged' WHERE id = 2; SET sql_log_bin = 1")
	a.Send("GET shop:2", "DEL shop:2", "GET shop:2")
	a.Expect(`"old2"`, "1", `"unlogged"`)
}

func oneQuery(t *testing.T, f shops, fleet []sidecar) {
	clients := make([]*resptest.Client, 1000)
	for i := range clients {
		clients[i] = fleet[i%len(fleet)].dial()
	}
	// A sidecar waits only a second for another's query, so a slower round may make one on each, and is repeated.
	for left := 10; ; left-- {
		clients[0].Do("DEL slow:3")
		for _, c := range clients[:len(fleet)] {
			c.Play(`CACHE.SYNC 60000 => OK`)
		}
		before, began := loads(fleet...), time.Now()
		for _, c := range clients {
			c.Send("GET slow:3")
		}
		for _, c := range clients {
			c.Expect(`"old30"`)
		}
		n := loads(fleet...) - before
		if n == 1 {
			break
		}
		if took := time.Since(began); left == 0 || took < time.Second || n == 0 || n > int64(len(fleet)) {
			t.Fatalf("%d queries in %v, want one", n, took)
		}
	}
	await(t, "exactly one binlog reader", func() bool {
		var readers int
		return f.db.DB.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'").Scan(&readers) == nil && readers == 1
	})
}

func overtakenFill(t *testing.T, f shops, fleet []sidecar) {
	first, second := fleet[0].dial(), fleet[1].dial()
	first.Send("GET slow:4")
	await(t, "the query to run", func() bool {
		var n int
		return f.db.DB.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User sleep'").Scan(&n) == nil && n > 0 ||
			strings.Contains(second.Do("CACHE.EXPLAIN slow:4"), `"cached"`)
	})
	f.rename(4, "new4", second)
	second.Play(`GET slow:4 => "new40"`)
	first.Next()
	for _, s := range fleet {
		s.dial().Play("CACHE.SYNC 60000 => OK\nGET slow:4 => \"new40\"")
	}
}

// The later requests arrive while the first waits for its query, as on a connection that a whole pod shares.
func overlappingMisses(t *testing.T, _ shops, fleet []sidecar) {
	c, readThrough := fleet[0].dial(), fleet[0].ReadThrough
	c.Play(`GET shop:19 => "old19"`)
	before := readThrough.Stats().Queries
	c.Send("GET slow:15")
	await(t, "its query", func() bool { return readThrough.Stats().Queries > before })
	c.Send("GET shop:15", "DEL shop:19", "GET shop:16", "GET shop:17", "GET shop:18", "CACHE.EXPLAIN shop:19")
	c.Expect(`"old150"`, `"old15"`, "1", `"old16"`, `"old17"`, `"old18"`, "[...")
	if n := readThrough.Stats().Queries - before; n > 3 {
		t.Errorf("%d queries, want the misses to share them", n)
	}
}

func heldCommit(_ *testing.T, f shops, fleet []sidecar) {
	c := fleet[1].dial()
	f.db.HoldNextCommit(300 * time.Millisecond)
	done := make(chan error, 1)
	go func() {
		_, err := f.db.DB.Exec("UPDATE shop SET name = 'new5' WHERE id = 5")
		done <- err
	}()
	for len(done) == 0 {
		c.Do("GET shop:5")
	}
	c.Play("CACHE.SYNC 60000 => OK\nGET shop:5 => \"new5\"")
}

func loadedTransactions(_ *testing.T, f shops, fleet []sidecar) {
	c := fleet[0].dial()
	c.Play(`
		EVAL "return redis.call('GET', KEYS[1])" 1 shop:6          => "old6"
		EVAL "return redis.call('HGET', KEYS[1], 'name')" 1 row:6  => "old6"
		EVAL "return redis.call('GET', KEYS[1])" 1 named:OLD6      => "6"
		WATCH shop:7 => OK
		MULTI        => OK
		GET shop:7   => QUEUED
		DEL shop:7   => QUEUED
		GET shop:7   => QUEUED
		EXEC         => ["old7" 1 "old7"]
		HELLO 3            => {...
		CLIENT TRACKING ON => OK
		GET shop:6         => "old6"`)
	f.rename(6, "new6")
	c.Expect(`>["invalidate" ["shop:6"]]`)
}

func sharedBloom(t *testing.T, f shops, fleet []sidecar) {
	for i, s := range fleet {
		c, key := s.dial(), fmt.Sprint("sure:", 100+i)
		c.Await("CACHE.EXPLAIN "+key, "filtered")
		before := loads(s)
		c.Play("GET " + key + " => nil")
		if loads(s) != before {
			t.Error("a key that the filter rules out was loaded")
		}
		f.db.Exec(fmt.Sprintf("INSERT INTO shop VALUES (%d, 'late%d')", 100+i, i))
		c.Play(fmt.Sprintf("CACHE.SYNC 60000 => OK\nGET %s => \"late%d\"", key, i))
	}
}

func cacheAside(t *testing.T, f shops, fleet []sidecar) {
	a, b, direct := fleet[0].dial(), fleet[1].dial(), start(t, f.url, "").dial()
	for _, key := range []string{"aside:8", "pages:8:1"} {
		await(t, "a write that lasts", func() bool {
			a.Play("DEL " + key + " => ...\nSET " + key + " mine => OK")
			return strings.Contains(a.Do("CACHE.EXPLAIN "+key), `"cached"`)
		})
		fleet[1].warm(b, "GET "+key, `"mine"`)
	}
	a.Play(`
		TTL pages:8:1 => 3...
		TTL aside:8   => 3...`)
	f.rename(8, "new8", b)
	for _, key := range []string{"aside:8", "pages:8:1"} {
		b.Play("GET " + key + " => nil")
	}
	await(t, "a late write to be limited to max_lag", func() bool {
		f.db.Exec("UPDATE shop SET name = CONCAT('n', FLOOR(RAND() * 1e9)) WHERE id = 8")
		b.Play(`CACHE.SYNC 60000 => OK`)
		a.Send("SET aside:8 late", "SET pages:8:1 late", "PERSIST aside:8", "TTL aside:8", "TTL pages:8:1")
		a.Expect("OK", "OK", "1")
		return len(a.Next()+a.Next()) == 2
	})
	direct.Play(`SET aside:9 unchecked => OK`)
	b.Play(`GET aside:9 => nil`)
}

func coalesce(_ *testing.T, _ shops, fleet []sidecar) {
	builder, waiter := fleet[0].dial(), fleet[0].dial()
	builder.Play(`GET once:10 => nil`)
	waiter.Send("GET once:10")
	builder.Play(`SET once:10 built => OK`)
	waiter.Expect(`"built"`)
}

func wholeDrops(t *testing.T, f shops, fleet []sidecar) {
	c, direct := fleet[2].dial(), start(t, f.url, "").dial()
	fleet[2].warm(c, "GET shop:11", `"old11"`)
	c.Play(`GET shop:12 => "old12"`)
	f.db.Exec("SET binlog_format = STATEMENT; UPDATE shop SET name = 'new11' WHERE id = 11; SET binlog_format = ROW")
	c.Play("CACHE.SYNC 60000 => OK\nGET shop:11 => \"new11\"")
	direct.Await("GET shop:12", "nil")

	direct.Play(`FLUSHALL => OK`)
	f.rename(11, "newer11", c)
	fleet[2].warm(c, "GET shop:11", `"newer11"`)
}

func handover(t *testing.T, f shops, fleet []sidecar) {
	leader := -1
	await(t, "a leader", func() bool {
		leader = slices.IndexFunc(fleet, func(s sidecar) bool { return s.Member.Leads() })
		return leader >= 0
	})
	stays := fleet[(leader+1)%len(fleet)]
	c := stays.dial()
	c.Play(`CACHE.SYNC 60000 => OK`)
	stays.warm(c, "GET shop:13", `"old13"`)
	stays.warm(c, "GET shop:14", `"old14"`)
	before := loads(stays)
	fleet[leader].Close()
	f.rename(14, "new14", c)
	c.Play(`MGET shop:13 shop:14 => ["old13" "new14"]`)
	if n := loads(stays) - before; n != 1 {
		t.Errorf("%d keys were loaded after the handover, want only the one that changed", n)
	}
}

func TestRollout(t *testing.T) {
	t.Parallel()
	const same = "\n  - {key: 'name:<id>', table: shop, load: value, columns: [name]}"
	f := newShops(t, testenv.MariaDB, testenv.StartRedis(t, testenv.Redis).URL())
	old := f.join(same + "\n  - {key: 'shop:<id>', table: shop, load: json, columns: [name]}")
	a := old.dial()
	a.Play(`MGET name:1 shop:1 => ["old1" "{\"name\":\"old1\"}"]`)
	next := f.join(same + "\n  - {key: 'shop:<id>', table: shop, load: json}")
	b := next.dial()
	read := func(name string) {
		for range 20 {
			a.Play(fmt.Sprintf(`MGET name:1 shop:1 => ["%[1]s" "{\"name\":\"%[1]s\"}"]`, name))
			b.Play(fmt.Sprintf(`MGET name:1 shop:1 => ["%[1]s" "{\"id\":1,\"name\":\"%[1]s\"}"]`, name))
		}
	}
	read("old1")
	f.rename(1, "new1", a, b)
	read("new1")
	// Three copies, each loaded before and after the change.
	if n := loads(old, next); n != 6 {
		t.Errorf("%d loads, want 6", n)
	}
	b.Play(`EVAL "return redis.call('GET', KEYS[1])" 1 shop:1 => "{\"id\":1,\"name\":\"new1\"}"`)
}

func TestFailoverThatLosesADrop(t *testing.T) {
	t.Parallel()
	pair := testenv.StartPair(t, testenv.Redis)
	name := testenv.StartRelay(t, pair.Primary.Addr)
	f := newShops(t, testenv.MariaDB, "redis://"+name.Addr)
	s := f.join(shopPolicies)
	c := s.dial()
	s.warm(c, "GET shop:1", `"old1"`)
	pair.Replica.Await("old1", "GET", "shop:1")
	pair.Replica.Do("REPLICAOF", "NO", "ONE")
	f.rename(1, "new1", c)
	c.Play(`CACHE.SYNC 60000 => OK`)

	// On a Cluster the proof can be on another shard, and survive.
	board := strings.Trim(pair.Primary.Do("KEYS", "tiercel:fleet:*"), "[]")
	for _, field := range []string{"bulletin", "version", "statuses", "baseline"} {
		pair.Replica.Do("HSET", board, field, pair.Primary.Do("HGET", board, field))
	}

	name.Retarget(pair.Replica.Addr)
	pair.Primary.Kill()
	await(t, "the new primary to be filled", func() bool {
		c.Play("CACHE.SYNC 60000 => OK\nGET shop:1 => \"new1\"")
		return strings.Contains(c.Do("CACHE.EXPLAIN shop:1"), `"cached"`)
	})

	pair.Replica.Kill()
	f.rename(1, "without")
	c.Await("GET shop:1", "without")
}

func TestForgedPoliciesAreIgnored(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	f := newShops(t, testenv.MariaDB, server.URL())
	c := f.join("\n  - {key: 'shop:<id>', table: shop, load: json}").dial()
	board := strings.Trim(server.Do("KEYS", "tiercel:fleet:*"), "[]")
	server.Do("HSET", board, "digests", server.Do("HGET", board, "digests")+"abcdefabcdef ", "seen:abcdefabcdef", "99999999999999",
		"policies:abcdefabcdef", `{"Policies":[{"Key":"x:<id>","Table":"shop"}],"MaxLag":1000000000}`)
	c.Play(`CACHE.SYNC 60000 => OK`)
	if statuses := server.Do("HGET", board, "statuses"); strings.Count(statuses, "Generation") != 1 {
		t.Errorf("the leader follows more than the one genuine policy: %s", statuses)
	}
}
