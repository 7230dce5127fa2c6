package readthrough

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestBloom(t *testing.T) {
	const rows, reads = 20_000, 100_000
	each(t, "CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO shop SELECT n, 'x' FROM "+numbers(rows),
		shopNames+"    bloom: true\n", func(r *rig) {
			built := func() bool { return r.stats().FilterReady }
			r.await("the filter", built)
			for batch := range slices.Chunk(keys("shop:", rows+1, rows+reads), 1000) {
				r.equal("absent rows", slices.Compact(r.getAll(batch)), []any{nil})
			}
			// Sent one at a time, each loaded key would be a query.
			loads := r.stats().Loads
			if r.t.Logf("%d reads of absent ids loaded %d", reads, loads); loads > 1500 {
				r.t.Error("want at most 1500")
			}
			r.equal("present rows", slices.Compact(r.getAll(keys("shop:", 1, rows))), []any{"x"})

			r.commit("INSERT INTO shop VALUES (20001, 'inserted'); UPDATE shop SET id = 20002, name = 'moved' WHERE id = 1")
			r.want("MGET shop:20001 shop:20002 shop:1", "[inserted moved (nil)]")
			r.commitUnlogged("INSERT INTO shop VALUES (20003, 'deleted'), (20004, 'globbed')")
			r.do("DEL shop:20003")
			r.want("GET shop:20003", "deleted")
			r.do("CACHE.INVALIDATE shop:2000*")
			r.want("GET shop:20004", "globbed")

			r.await("the filter", built)
			r.commit("CREATE TABLE next LIKE shop; INSERT INTO next VALUES (20005, 'swapped'); RENAME TABLE shop TO old, next TO shop")
			r.want("GET shop:20005", "swapped")
			r.await("the filter", built)
			r.wantCached("GET shop:2", null)

			// It grows with the table.
			small := r.ReadThrough.Stats().FilterBytes
			r.commit("INSERT INTO shop SELECT n, 'y' FROM " + numbers(rows))
			r.await("a larger filter", func() bool { return r.ReadThrough.Stats().FilterBytes > small && built() })
			r.want("MGET shop:1 shop:20000", "[y y]")
		})
}

func TestNothingUnprovedIsServed(t *testing.T) {
	t.Parallel()
	eachRelayed(t, shopTable, "max_lag: 400ms\nfill_window: 50ms\nmysql: {query_timeout: 300ms}"+shopNames+`    bloom: true
  - {key: "aside:<id>", table: shop}
  - {key: "risky:<id>", table: shop, load: value, columns: [name], stale_if_error: 1h}
  - {key: "riskyaside:<id>", table: shop, stale_if_error: 1h}
  - {key: "brief:<id>", table: shop, load: value, columns: [name], stale_if_error: 50ms}
`, func(r *rig) {
		r.await("the filter", func() bool { return r.stats().FilterReady })
		r.await("the fill window", func() bool {
			r.pipeline("DEL aside:1 riskyaside:1", "MSET aside:1 tea riskyaside:1 tea")
			return r.pipeline("TTL aside:1", "TTL riskyaside:1") == "[3600 3600]"
		})
		r.awaitReply("MGET shop:1 shop:4 risky:1 brief:1", "[tea (nil) tea tea]")

		r.relay.Stall()
		r.db.Exec("UPDATE shop SET name = 'new'; INSERT INTO shop VALUES (4, 'oil', 1)")
		time.Sleep(500 * time.Millisecond)
		for _, key := range []string{"shop:1", "shop:4", "risky:2", "brief:1"} {
			r.wantWithin("GET "+key, "ERR cannot load", "query_timeout")
		}
		r.want("GET aside:1", null, "GET risky:1", "tea", "GET riskyaside:1", "tea")
		r.wantWithin("SORT ids GET aside:*", "TRYAGAIN", "aside:<id>")
		r.equal("an own write", r.pipeline("SET aside:2 mine", "GET aside:2"), "[OK mine]")
		contains(r.t, r.pipeline("MULTI", "GET risky:1", "EXEC"), "[tea]")
		r.wantWithin("INFO cache", "binlog_fresh:0", "fresh=0")

		r.relay.Resume()
		r.sync()
		r.want("GET riskyaside:1", null)
		r.awaitReply("MGET shop:1 shop:4 risky:1", "[new oil new]")
	})
}

func TestReadsGoToTheDatabaseWithoutABinlog(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB, "--skip-log-bin")
	db.Exec(shopTable)
	r := launch(t, db, db.URL(), "max_lag: 50ms"+shopNames)
	r.awaitReply("GET shop:1", "tea")
	db.Exec("UPDATE shop SET name = 'new'")
	r.want("GET shop:1", "new", "DBSIZE", "0")
	r.await("the remedy", func() bool {
		return strings.Contains(fmt.Sprint(r.ReadThrough.Ready()), "restart the server with --log-bin")
	})
}

func TestStaleIfErrorOutlivesTheTTL(t *testing.T) {
	t.Parallel()
	each(t, shopTable, "mysql: {query_timeout: 300ms}"+shopNames+"    ttl: 20ms\n    stale_if_error: 1h\n", func(r *rig) {
		r.awaitReply("MGET shop:1 shop:2", "[tea rice]")
		r.commitUnlogged("UPDATE shop SET name = 'new' WHERE id = 1")
		r.awaitReply("GET shop:1", "new")
		r.commit("UPDATE shop SET name = 'new' WHERE id = 2")
		r.lockTable("shop")
		time.Sleep(25 * time.Millisecond)
		r.wantWithin("CACHE.EXPLAIN shop:1", "state expired")
		r.want("GET shop:1", "new")
		r.wantWithin("GET shop:2", "ERR") // a copy known to be wrong is never served
	})
}

func TestRefresh(t *testing.T) {
	t.Parallel()
	// With stale_if_error the copy outlasts any delay of the test's.
	each(t, shopTable, shopNames+`    ttl: 100ms
    refresh: true
    stale_if_error: 1h
  - {key: "plain:<id>", table: shop, load: json, ttl: 100s, jitter: 0%, refresh: true}
`, func(r *rig) {
		r.want("GET shop:1", "tea")
		r.commitUnlogged("UPDATE shop SET name = 'new'")
		unlock := r.lockTable("shop")
		r.await("the ttl", func() bool { return strings.Contains(r.do("CACHE.EXPLAIN shop:1"), "state expired") })
		for range 20 {
			r.want("GET shop:1", "tea")
		}
		r.await("the renewal", func() bool { return r.serverRuns("DB = DATABASE() AND STATE LIKE 'Waiting for table%'") > 0 })
		r.equal("queries", r.ReadThrough.Stats().Queries, 2)
		unlock()
		r.awaitReply("GET shop:1", "new")
		r.wantLife("plain:1", 170*time.Second, 200*time.Second)
	})
}

func TestWarm(t *testing.T) {
	each(t, shopTable+"INSERT INTO shop SELECT n + 3, 'x', NULL FROM "+numbers(997), shopNames+`    warm: true
  - {key: "type:<type_id>", table: shop, load: value, query: "SELECT COUNT(*) FROM shop WHERE type_id = <type_id>", warm: true}
  - {key: "total", load: value, query: "SELECT COUNT(*) FROM shop", invalidate_on: [{table: shop}], warm: true}
`, func(r *rig) {
		r.wantCached("DBSIZE", "1003", "MGET shop:1 shop:1000 type:10 total", "[tea x 2 1000]")
	})
}

func TestConcurrencyAndQueueLimits(t *testing.T) {
	each(t, shopTable, "mysql: {query_timeout: 1m, max_queries: 2, max_queued_keys: 3}"+shopNames, func(r *rig) {
		unlock := r.lockTable("shop")
		var replies []func() string
		for i, key := range keys("shop:", 1, 5) {
			replies = append(replies, r.later("EXISTS "+key))
			r.await("the miss", func() bool {
				s := r.ReadThrough.Stats()
				return s.Running == int64(min(i+1, 2)) && s.Queries == s.Running && s.QueuedKeys == int64(max(i-1, 0))
			})
		}
		r.wantWithin("GET shop:6", "ERR", "max_queued_keys")
		r.want("SET plain x", "OK")
		unlock()
		for i, reply := range replies {
			r.equal("a reply", reply(), "11100"[i:i+1])
		}
		r.equal("queries", r.ReadThrough.Stats().Queries, 3)
		r.wantKept("GET shop:6", null)
	})
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	const perSecond = 50
	each(t, shopTable, fmt.Sprintf("mysql: {query_timeout: 1m, max_queries_per_second: %d}", perSecond)+shopNames, func(r *rig) {
		began := time.Now()
		for _, key := range keys("shop:", 10, 39) {
			r.want("GET "+key, null)
		}
		if queries, allowed := r.ReadThrough.Stats().Queries, 1+perSecond*(0.1+time.Since(began).Seconds()); float64(queries) > allowed {
			r.t.Errorf("%d queries where the limit allows %.0f", queries, allowed)
		}
	})
}

func TestTimeoutAndBreaker(t *testing.T) {
	t.Parallel()
	each(t, joinedTables, "mysql: {query_timeout: 150ms}"+shopNames+`  - {key: "type:<id>", table: shop_type, load: value, columns: [name]}`, func(r *rig) {
		r.awaitReply("GET shop:1", "tea")
		unlock := r.lockTable("shop")
		r.await("the breaker", func() bool {
			r.wantWithin("GET shop:2", "ERR cannot load")
			return r.stats().BreakerOpen
		})
		r.await("a refusal", func() bool { return strings.Contains(r.do("GET shop:2"), "queries are paused") })
		r.want("GET shop:1", "tea")
		r.awaitReply("GET type:10", "food")
		r.await("the server to give up the queries", func() bool { return r.serverRuns("DB = DATABASE() AND STATE LIKE 'Waiting for table%'") == 0 })
		unlock()
		r.awaitReply("GET shop:2", "rice")
		r.equal("the breaker is open", r.stats().BreakerOpen, false)
	})
}

func TestServerEndsATimedOutQuery(t *testing.T) {
	each(t, shopTable, `
mysql: {query_timeout: 300ms}
policies: [{key: "slow:<id>", table: shop, load: value, ttl: 1h, query: "SELECT BENCHMARK(id * 100000000000, MD5(RAND())) FROM shop WHERE id = <id>"}]
`, func(r *rig) {
		r.wantWithin("MGET slow:1 slow:2", "ERR cannot load")
		r.await("the server to stop", func() bool { return r.serverRuns("INFO LIKE CONCAT('%BENCH', 'MARK%')") == 0 })
	})
}

func TestL1KeepsNothingPastItsTTL(t *testing.T) {
	t.Parallel()
	each(t, shopTable, `
policies:
  - {key: "shop:<id>", table: shop, load: hash, ttl: 300ms, stale_if_error: 1h, query: "SELECT name, REPEAT('x', 200) p FROM shop WHERE id = <id>"}
`, func(r *rig) {
		r.heat("HGETALL shop:1")
		r.commitUnlogged("UPDATE shop SET name = 'new'")
		time.Sleep(301 * time.Millisecond)
		r.wantWithin("HGETALL shop:1", "name new")
	})
}
