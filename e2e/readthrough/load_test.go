package readthrough

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestLoadsAndInvalidates(t *testing.T) {
	each(t, shopTable, `
policies:
  - {key: "shop:<id>", table: shop, load: json}
  - {key: "shop:<id>:fields", table: shop, load: hash, columns: [type_id, name]}
  - {key: "type:<type_id>", table: shop, load: rows, columns: [id]}
  - {key: "one:<type_id>", table: shop, load: json, columns: [id]}
`, func(r *rig) {
		r.wantKept(
			"GET shop:1", `{"id":1,"name":"tea","type_id":10}`,
			"HGETALL shop:2:fields", "[type_id 10 name rice]",
			"HMGET shop:3:fields name id", "[salt (nil)]",
			"EXISTS shop:2 shop:4", "1",
			"TYPE shop:1:fields", "hash",
			"GET type:10", `[{"id":1},{"id":2}]`,
			"GET type:30", "[]",
			"GET shop:4", null,
			"HGETALL shop:4:fields", "[]",
		)
		r.wantWithin("GET shop:1:fields", "WRONGTYPE")
		contains(r.t, r.pipeline("GET one:10", "GET one:20"), "matches 2 rows; use load: rows", ` {"id":3}]`)

		r.commit("UPDATE shop SET name = NULL, type_id = 30 WHERE id = 2; INSERT INTO shop VALUES (4, 'oil', 10); DELETE FROM shop WHERE id = 3")
		r.wantCached("GET shop:1", `{"id":1,"name":"tea","type_id":10}`)
		r.wantKept(
			"HGETALL shop:2:fields", "[type_id 30]",
			"GET shop:2", `{"id":2,"name":null,"type_id":30}`,
			"HLEN shop:3:fields", "0",
			"GET shop:4", `{"id":4,"name":"oil","type_id":10}`,
			"GET type:10", `[{"id":1},{"id":4}]`,
			"GET type:30", `[{"id":2}]`,
		)
		r.commit("ALTER TABLE shop ADD stars INT DEFAULT 5 FIRST, DROP name")
		r.wantKept("GET shop:1", `{"stars":5,"id":1,"type_id":10}`)
		r.wantWithin("HGETALL shop:1:fields", "ERR", "name")
	})
}

// heat repeats a read until L1 answers it.
func (r *rig) heat(line string) {
	r.t.Helper()
	hits := func() string { return strings.Fields(r.do("CACHE.STATS"))[1] }
	before := hits()
	r.await("an L1 hit", func() bool { return r.do(line) != "" && hits() != before })
}

func TestHotHashLeavesL1(t *testing.T) {
	padding := strings.Repeat("x", 200) // L1 leaves small replies to the engine
	each(t, shopTable, `policies: [{key: "shop:<id>", table: shop, load: hash, query: "SELECT name, REPEAT('x', 200) p FROM shop WHERE id = <id>"}]`, func(r *rig) {
		for _, change := range []string{"UPDATE shop SET name = 'mint' WHERE id = 1", "TRUNCATE shop; INSERT INTO shop VALUES (1, 'dill', 1)"} {
			r.heat("HGETALL shop:1")
			r.commit(change)
			r.want("HGETALL shop:1", "[name "+strings.Split(change, "'")[1]+" p "+padding+"]")
		}
	})
}

func TestEncodesEveryType(t *testing.T) {
	each(t, `CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, flag TINYINT(1), padded DECIMAL(6,2) ZEROFILL, wide DECIMAL(30,10),
			f FLOAT, d DOUBLE, bits BIT(12), y YEAR, day DATE, at DATETIME(3), stamp TIMESTAMP NULL, span TIME, e ENUM('a','b'), s SET('x','y'),
			txt TEXT CHARACTER SET latin1, none VARCHAR(4), raw VARBINARY(8), doc JSON, nothing INT, hidden INT INVISIBLE);
		SET time_zone = '+02:00';
		INSERT INTO t VALUES (18446744073709551615, 5, 1.5, -12345678901234567890.0123456789, 0.1, 1e100, 2049, 2024, '2024-02-29',
			'2024-02-29 13:00:00.25', '2024-02-29 13:00:00', '-100:00:01', 'b', 'x,y', 'é"\\\n\0<', '', x'00ff', '{"a": [1, "b"]}', NULL);
		SET time_zone = DEFAULT`, `
policies:
  - {key: "json:<id>", table: t, load: json}
  - {key: "hash:<id>", table: t, load: hash}
  - {key: "query:<id>", table: t, load: json, query: "SELECT * FROM t WHERE id = <id>"}
  - key: "batched:<id>"
    table: t
    load: json
    query: SELECT id, flag, padded, wide, f, d, y, day, at, stamp, span, e, s, txt, none, raw, doc, nothing FROM t WHERE id = <id>
`, func(r *rig) {
		const id = "18446744073709551615"
		const want = `{"id":` + id + `,"flag":5,"padded":1.50,"wide":-12345678901234567890.0123456789,"f":0.1,"d":1e+100,"bits":2049,` +
			`"y":2024,"day":"2024-02-29","at":"2024-02-29T13:00:00.250Z","stamp":"2024-02-29T11:00:00Z","span":"-100:00:01","e":"b","s":"x,y",` +
			`"txt":"é\"\\\n\u0000<","none":"","raw":"AP8=","doc":{"a": [1, "b"]},"nothing":null}`
		r.wantKept(
			"GET json:"+id, want,
			"MGET query:1 query:"+id, "[(nil) "+want+"]",
			"MGET batched:1 batched:"+id, "[(nil) "+strings.Replace(want, `"bits":2049,`, "", 1)+"]",
			"HMGET hash:"+id+" padded bits at none raw nothing", "[1.50 2049 2024-02-29 13:00:00.250  \x00\xff (nil)]",
		)
	})
}

func TestKeysOfEveryType(t *testing.T) {
	columns := []struct{ definition, literal, key string }{
		{"INT UNSIGNED", "3000000000", "3000000000"},
		{"BIGINT", "-9007199254740993", "-9007199254740993"},
		{"DECIMAL(22,2)", "12345678901234567890.5", "12345678901234567890.50"},
		{"FLOAT", "0.1", "0.1"},
		{"BIT(9)", "257", "257"},
		{"YEAR", "2024", "2024"},
		{"DATE", "'2024-02-29'", "2024-02-29"},
		{"DATETIME(3)", "'2024-02-29 13:00:00.25'", "2024-02-29~13:00:00.250"},
		{"TIME", "'-01:30'", "-01:30:00"},
		{"ENUM('a','b')", "'b'", "b"},
		{"SET('x','y')", "'y,x'", "x,y"},
		{"BINARY(3)", "'ab'", "ab\x00"},
		{"CHAR(5) CHARACTER SET latin1", "'é'", "é"},
		{"VARCHAR(40) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", `'x'' OR ''1''=''1'`, "x'~OR~'1'='1"},
	}
	var definitions, literals []string
	settings := "policies:\n"
	for i, c := range columns {
		definitions, literals = append(definitions, fmt.Sprintf("c%d %s", i, c.definition)), append(literals, c.literal)
		settings += fmt.Sprintf("  - {key: 't%d/<c%[1]d>', table: t, load: value, columns: [v]}\n", i)
		settings += fmt.Sprintf("  - {key: 'q%d/<c%[1]d>', table: t, load: value, query: 'SELECT v FROM t WHERE c%[1]d = <c%[1]d>'}\n", i)
	}
	each(t, "CREATE TABLE t (v INT, "+strings.Join(definitions, ", ")+")", settings, func(r *rig) {
		for _, step := range [][2]string{
			{"DO 0", null}, {"INSERT INTO t VALUES (1, " + strings.Join(literals, ", ") + ")", "1"}, {"UPDATE t SET v = 2", "2"},
		} {
			r.commit(step[0])
			for i, c := range columns {
				r.wantKept(fmt.Sprintf("GET t%d/%s", i, c.key), step[1], fmt.Sprintf("GET q%d/%s", i, c.key), step[1])
			}
		}
	})
}

func TestCompositeKeyChanges(t *testing.T) {
	each(t, `CREATE TABLE line (cart INT, item VARBINARY(20), n INT, PRIMARY KEY (cart, item));
		INSERT INTO line VALUES (1, 'a', 5), (1, 'b', 6), (2, 'a', 7), (3, 'a:n', 8)`,
		`policies: [{key: "cart:{<cart>}:<item>:n", table: line, load: value, columns: [n], db: 0}]`, func(r *rig) {
			const all = "MGET cart:{1}:a:n cart:{1}:b:n cart:{2}:a:n cart:{2}:b:n"
			r.equal("queries", r.queriesOf(func() { r.wantKept(all, "[5 6 7 (nil)]") }), 1)
			r.wantKept("GET cart:{3}:a:n:n", "8")
			r.want("SET cart:{3}:a:n:x mine", "OK")
			r.commit("UPDATE line SET cart = 2 WHERE item = 'b'; DELETE FROM line WHERE cart = 3")
			r.want(all, "[5 (nil) 7 6]", "MGET cart:{3}:a:n:n cart:{3}:a:n:x", "[(nil) mine]")
		})
}

func TestOneSpellingPerRow(t *testing.T) {
	for _, collation := range []string{"", "COLLATE utf8mb4_general_ci", "COLLATE utf8mb4_unicode_ci"} {
		each(t, `CREATE TABLE user (email VARCHAR(40) `+collation+` PRIMARY KEY, city VARCHAR(40) `+collation+`);
			INSERT INTO user VALUES ('alice', 'Köln'), ('carol', 'Bonn')`, `
policies:
  - {key: "user:<email>", table: user, load: value, columns: [city]}
  - {key: "city:<city>", table: user, load: value, query: "SELECT COUNT(*) FROM user WHERE city = <city>"}
`, func(r *rig) {
			r.want("MGET user:alice user:Alice user:BOB user:carol", "[Köln Köln (nil) Bonn]")
			r.wantCached("MGET user:alice user:BOB user:carol", "[Köln (nil) Bonn]")
			r.wantWithin("CACHE.EXPLAIN user:Alice", "state uncached")
			r.wantKept("MGET city:Köln city:KÖLN city:Bonn", "[1 1 1]")

			r.commit("INSERT INTO user VALUES ('bob', 'köln')")
			r.want("GET user:BOB", "köln", "MGET city:Köln city:KÖLN", "[2 2]")
			r.commit("UPDATE user SET city = 'Kiel' WHERE email = 'alice'")
			r.want("MGET user:alice user:Alice city:KÖLN", "[Kiel Kiel 1]")
			r.wantCached("MGET user:carol city:Bonn", "[Bonn 1]")
		})
	}
}

func TestOtherKeysAreLeftAlone(t *testing.T) {
	each(t, shopTable, `
policies:
  - key: "shop:2"
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
  - {key: "far:<id>", table: shop, load: value, columns: [name], db: 2}
`, func(r *rig) {
		for _, key := range []string{"shop:geo:1", "shop:001", "shop:", "shop:+1", "shop:99999999999", "shop:2", "far:1"} {
			r.wantCached("GET "+key, null, "SET "+key+" mine", "OK")
		}
		r.commit("UPDATE shop SET name = 'new'")
		r.want("MGET shop:001 shop:2 far:1 shop:1", "[mine mine mine new]")
		r.commit("TRUNCATE shop; INSERT INTO shop VALUES (1, 'again', 1)")
		r.want("MGET shop:001 shop:2", "[mine mine]")
		r.equal("in another database", r.pipeline("SELECT 2", "GET far:1", "GET shop:1", "SELECT 0"), "[OK again (nil) OK]")
	})
}

func TestLifetimes(t *testing.T) {
	each(t, shopTable+"INSERT INTO shop SELECT n + 3, 'x', 1 FROM "+numbers(97), `
policies:
  - {key: "shop:<id>", table: shop, load: json, ttl: 1000s, jitter: 50%, null_ttl: 0s}
  - {key: "brief:<id>", table: shop, load: value, columns: [name], ttl: 50ms, null_ttl: 50ms}
  - {key: "marked:<id>", table: shop, load: json, null_value: "", null_ttl: 100s, jitter: 0%}
`, func(r *rig) {
		var lives []time.Duration
		for _, key := range keys("shop:", 1, 100) {
			lives = append(lives, r.client.TTL(r.t.Context(), key).Val())
		}
		if low, high := slices.Min(lives), slices.Max(lives); low < 470*time.Second || low > 700*time.Second || high < 800*time.Second || high > 1000*time.Second {
			r.t.Errorf("lifetimes run from %v to %v, want about 500s to 1000s", low, high)
		}
		r.equal("queries without null_ttl", r.queriesOf(func() { r.want("GET shop:0", null, "GET shop:0", null) }), 2)

		r.want("MGET brief:1 brief:0", "[tea (nil)]")
		r.wantKept("GET marked:0", "")
		if ttl := r.client.TTL(r.t.Context(), "marked:0").Val(); ttl > 100*time.Second || ttl < 70*time.Second {
			r.t.Errorf("the marker lives %v, want null_ttl", ttl)
		}
		r.commitUnlogged("UPDATE shop SET name = 'new' WHERE id = 1; INSERT INTO shop VALUES (0, 'zero', 1)")
		r.awaitReply("MGET brief:1 brief:0", "[new zero]")
	})
}

func TestConcurrentMissesMakeOneQuery(t *testing.T) {
	const readers = 1000
	each(t, shopTable, "max_lag: 1m\nmysql: {query_timeout: 1m}"+shopNames, func(r *rig) {
		unlock := r.lockTable("shop")
		var all sync.WaitGroup
		for range readers {
			all.Go(func() { r.want("GET shop:1", "tea") })
		}
		r.await("every reader to miss", func() bool { return r.stats().Misses >= readers })
		unlock()
		all.Wait()
		r.equal("queries", r.ReadThrough.Stats().Queries, 1)
	})
}

func TestMissesLoadTogether(t *testing.T) {
	each(t, shopTable, shopNames, func(r *rig) {
		r.equal("queries for MGET", r.queriesOf(func() { r.getAll(keys("shop:", 100, 299)) }), 1)
		r.equal("queries for a pipeline", r.queriesOf(func() {
			r.equal("replies", r.pipeline("GET shop:1", "INCR n", "STRLEN shop:2", "EXISTS shop:9", "GET shop:1", "INCR n"), "[tea 1 4 0 tea 2]")
		}), 1)
		r.equal("queries for a transaction", r.queriesOf(func() {
			contains(r.t, r.pipeline("MULTI", "GET shop:3", "INCR n", "GET shop:8", "EXEC"), "[salt 3 (nil)]")
		}), 1)
		r.equal("a long MGET", len(r.getAll(keys("shop:", 1000, 5999))), 5000)
	})
}

func TestDeleteDropsTheCopy(t *testing.T) {
	each(t, shopTable, shopNames, func(r *rig) {
		r.want("MGET shop:1 shop:2 shop:3 shop:4", "[tea rice salt (nil)]")
		r.commitUnlogged("UPDATE shop SET name = 'new'; INSERT INTO shop VALUES (4, 'oil', 1)")
		r.equal("a pipeline", r.pipeline("GET shop:1", "DEL shop:1", "GET shop:1", "UNLINK shop:4", "GET shop:4"), "[tea 1 new 0 oil]")
		contains(r.t, r.pipeline("MULTI", "DEL shop:2", "GET shop:2", "EXEC"), "[1 new]")
		contains(r.t, r.pipeline("MULTI", "FLUSHDB", "GET shop:3", "EXEC"), "[OK TRYAGAIN")
		r.want("GET shop:3", "new")
	})
}

func TestWatchSeesRowChanges(t *testing.T) {
	each(t, shopTable, shopNames, func(r *rig) {
		conn := r.client.Conn()
		defer conn.Close()
		for _, step := range [][2]string{
			{"DO 0", "[tea]"}, {"UPDATE shop SET name = 'new' WHERE id = 1", null}, {"INSERT INTO shop VALUES (4, 'oil', 1)", null},
		} {
			r.check(conn.Do(r.t.Context(), "WATCH", "shop:1", "shop:4").Err())
			r.commit(step[0])
			r.check(conn.Do(r.t.Context(), "MULTI").Err())
			r.check(conn.Do(r.t.Context(), "GET", "shop:1").Err())
			r.equal("EXEC after "+step[0], show(conn.Do(r.t.Context(), "EXEC").Result()), step[1])
		}
	})
}

func TestWrites(t *testing.T) {
	each(t, shopTable, shopNames+`  - {key: "kept:<id>", table: shop, load: value, columns: [name], writes: ignore}`, func(r *rig) {
		r.want("SET plain x", "OK")
		for _, write := range []string{"SET shop:1 x", "MSET a 1 shop:1 x", "APPEND shop:1 x", "EXPIRE shop:1 1", "RENAME plain shop:1", "RENAME shop:1 a", "HSET shop:1 f v"} {
			r.wantWithin(write, `ERR the key is loaded from MySQL by the policy "shop:<id>"`)
		}
		contains(r.t, r.pipeline("MULTI", "SET a 1", "SET shop:1 x", "EXEC"), "EXECABORT", "shop:<id>")
		r.want("MGET shop:1 a", "[tea (nil)]", "COPY shop:1 copied", "1")
		r.want(
			"SET kept:1 x EX 1", "OK", "SETEX kept:1 1 x", "OK", "SETNX kept:9 x", "1", "PEXPIRE kept:1 1", "1", "HSET kept:1 a 1 b 2", "2",
			"SET kept:1 x GET", "tea", "GETEX kept:2 PX 1", "rice", "MSET kept:1 x a 1 kept:2 y", "OK", "MSET kept:1 x", "OK",
			"MGET kept:1 kept:2 kept:9 a", "[tea rice (nil) 1]",
		)
		r.wantWithin("INCR kept:1", "kept:<id>")
		r.commit("TRUNCATE shop")
		r.want("GET copied", "tea")
	})
}

func TestStartsWhileTheDatabaseIsDown(t *testing.T) {
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		relay := testenv.StartRelay(t, db.Addr)
		relay.Refuse()
		r := launch(t, db, db.URLVia(relay.Addr), shopNames)
		r.want("SET plain x", "OK")
		r.wantWithin("GET shop:1", "TRYAGAIN")
		r.wantWithin("SET shop:1 x", "TRYAGAIN")
		r.wantWithin("CACHE.SYNC 20", "ERR")
		r.wantWithin("INFO cache", "binlog_fresh:0", "binlog_problem:")
		if r.ReadThrough.Ready() == nil {
			t.Error("ready without a database")
		}
		relay.Resume()
		r.await("readiness", func() bool { return r.ReadThrough.Ready() == nil })
		r.sync()
		r.wantKept("GET shop:1", "tea")
	})
}

func TestFailedQueryIsAnError(t *testing.T) {
	each(t, shopTable, shopNames, func(r *rig) {
		r.commit("RENAME TABLE shop TO gone")
		r.wantWithin("GET shop:1", "ERR", "shop")
		r.wantWithin("EXISTS shop:1", "ERR")
		contains(r.t, r.pipeline("MULTI", "SET a 1", "GET shop:1", "EXEC", "GET a"), "TRYAGAIN", " (nil)]")
		r.wantWithin("INFO cache", "policy0_problem:")
		r.commit("RENAME TABLE gone TO shop")
		r.wantKept("GET shop:1", "tea")
	})
}
