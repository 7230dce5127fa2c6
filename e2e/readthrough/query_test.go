package readthrough

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const joinedTables = shopTable + `
	CREATE TABLE shop_type (id INT PRIMARY KEY, name VARCHAR(20));
	INSERT INTO shop_type VALUES (10, 'food'), (20, 'spice');
	CREATE TABLE review (id INT PRIMARY KEY, shop_id INT, KEY (shop_id));
	CREATE TABLE region (name VARCHAR(20) PRIMARY KEY);
	INSERT INTO region VALUES ('north');`

func TestQueryWithSeveralTables(t *testing.T) {
	each(t, joinedTables, `
policies:
  - key: "type:<type_id>:shops"
    load: rows
    query: |
      SELECT s.id, t.name AS type, (SELECT COUNT(*) FROM review WHERE shop_id = s.id) n, region.name AS at -- a comment
      FROM shop s JOIN shop_type t ON t.id = s.type_id, region
      WHERE s.type_id = <type_id> ORDER BY s.id DESC;
    invalidate_on:
      - table: shop
      - {table: shop_type, match: [type_id=id]}
      - {table: review, keys: SELECT type_id FROM shop WHERE id = <shop_id>}
      - {table: region, all: true}
  - key: "reviews:<type_id>"
    invalidate_on:
      - table: shop
      - {table: review, keys: SELECT type_id FROM shop WHERE id = <shop_id>}
`, func(r *rig) {
		shop := func(id int, kind string, reviews int, at string) string {
			return fmt.Sprintf(`{"id":%d,"type":%q,"n":%d,"at":%q}`, id, kind, reviews, at)
		}
		food, spice := "["+shop(2, "food", 0, "north")+","+shop(1, "food", 0, "north")+"]", "["+shop(3, "spice", 0, "north")+"]"
		r.equal("queries", r.queriesOf(func() { r.wantKept("MGET type:10:shops type:20:shops type:30:shops", "["+food+" "+spice+" []]") }), 1)
		r.want("MSET reviews:10 a reviews:20 b", "OK")

		r.commit("INSERT INTO review VALUES (1, 3), (2, 3), (3, NULL)")
		r.wantCached("GET type:10:shops", food, "GET reviews:20", null)
		r.wantKept("GET type:20:shops", "["+shop(3, "spice", 2, "north")+"]")

		r.commit("UPDATE shop_type SET name = 'herb' WHERE id = 20")
		r.wantCached("GET type:10:shops", food)
		r.wantKept("GET type:20:shops", "["+shop(3, "herb", 2, "north")+"]")

		r.commit("UPDATE shop SET type_id = 10 WHERE id = 3; DELETE FROM shop WHERE id < 3")
		r.wantKept("GET type:10:shops", "["+shop(3, "food", 2, "north")+"]", "GET type:20:shops", "[]")

		r.commit("UPDATE region SET name = 'south'")
		r.wantKept("GET type:10:shops", "["+shop(3, "food", 2, "south")+"]")

		// More rows than are worth looking up one by one.
		r.commit("INSERT INTO review SELECT n + 10, IF(n = 11000, 3, n + 10) FROM " + numbers(11000))
		r.wantKept("GET type:10:shops", "["+shop(3, "food", 3, "south")+"]")
	})
}

func TestBatchedQueriesKeepTheirOrder(t *testing.T) {
	const rows = 3000
	each(t, "CREATE TABLE post (id INT PRIMARY KEY, topic INT, body TEXT); INSERT INTO post SELECT n, n % 3, REPEAT('x', 300) FROM "+numbers(rows), `
policies:
  - {key: "all:<topic>", table: post, load: rows, query: "SELECT id, body FROM post WHERE topic = <topic> ORDER BY -id"}
  - {key: "top:<topic>", table: post, load: rows, query: "WITH p AS (SELECT * FROM post) SELECT id FROM p WHERE topic = <topic> ORDER BY 1 DESC LIMIT 2"}
  - {key: "count", table: post, load: value, query: "SELECT COUNT(*) FROM post"}
  - {key: "only:<id>", load: value, query: "SELECT (SELECT id FROM post WHERE id = <id> OR topic = <id> - 5000)", invalidate_on: [{table: post, all: true}]}
`, func(r *rig) {
		for topic, value := range r.getAll(keys("all:", 0, 2)) {
			var want []string
			for id := rows; id > 0; id-- {
				if id%3 == topic {
					want = append(want, fmt.Sprintf(`{"id":%d,"body":%q}`, id, strings.Repeat("x", 300)))
				}
			}
			r.equal("a long list", value, "["+strings.Join(want, ",")+"]")
		}
		r.want("MGET top:0 top:1 count", `[[{"id":3000},{"id":2997}] [{"id":2998},{"id":2995}] 3000]`)
		contains(r.t, r.pipeline("GET only:7", "GET only:5000", "GET only:8"), "[7 ERR", "more than 1 row 8]")
		r.commit("DELETE FROM post WHERE id = 7")
		r.want("MGET count only:7", "[2999 (nil)]")
	})
}

const viewAndFunction = `
	CREATE VIEW typed AS SELECT s.id, t.name FROM shop s JOIN shop_type t ON t.id = s.type_id;
	CREATE FUNCTION reviews_of(shop INT) RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM review WHERE shop_id = shop);`

func grant(db *testenv.Database, privileges string) { grantOn(db, privileges, db.Schema+".*") }

func grantOn(db *testenv.Database, privileges, object string) {
	var host string
	if err := db.DB.QueryRow("SELECT Host FROM mysql.user WHERE User = ? LIMIT 1", db.User).Scan(&host); err != nil {
		panic(err)
	}
	db.Exec(fmt.Sprintf("GRANT %s ON %s TO '%s'@'%s'", privileges, object, db.User, host))
}

func TestViewsAndFunctions(t *testing.T) {
	eachDatabase(t, joinedTables+viewAndFunction, func(t *testing.T, db *testenv.Database) {
		grant(db, "EXECUTE")
		r := start(t, db, db.URL(), `
policies:
  - key: "shop:<id>"
    table: shop
    load: value
    query: SELECT CONCAT(name, reviews_of(id)) FROM typed WHERE id = <id>
    ttl: 1h
    invalidate_on:
      - {table: shop_type, all: true, via: [typed]}
      - {table: review, match: [id=shop_id], via: [reviews_of]}
`)
		r.wantKept("GET shop:1", "food0")
		r.commit("INSERT INTO review VALUES (1, 1)")
		r.wantKept("GET shop:1", "food1")
		r.commit("CREATE OR REPLACE VIEW typed AS SELECT id, name FROM shop")
		r.wantKept("GET shop:1", "tea1")
		r.commit("DROP FUNCTION reviews_of; CREATE FUNCTION reviews_of(shop INT) RETURNS INT DETERMINISTIC RETURN 9")
		r.want("GET shop:1", "tea9")
	})
}

func TestPoliciesThatDoNotFit(t *testing.T) {
	eachDatabase(t, joinedTables+viewAndFunction, func(t *testing.T, db *testenv.Database) {
		grant(db, "EXECUTE")
		r := start(t, db, db.URL(), shopNames)
		refused := func(policy string, want ...string) {
			t.Helper()
			r.reload(`policies: [{key: "k:<id>", ` + policy + "}]")
			r.wantWithin("GET k:1", append(want, "ERR", `"k:<id>"`)...)
		}
		query := func(text string) string { return fmt.Sprintf("table: shop, load: json, query: %q", text) }
		refused("table: shops, load: json", "shops does not exist")
		refused("table: region, load: json", `no column "id"`, "name")
		refused("table: shop, load: hash, columns: [title]", `no column "title"`)
		refused("table: typed, load: json", "typed is a view")
		refused("table: shop, invalidate_on: [{table: region}]", `no column "id"`, "match, keys or all")
		refused("table: shop, invalidate_on: [{table: review, keys: 'SELECT id, name FROM shop WHERE id = <shop_id>'}]", "selects 2 columns")
		refused("table: shop, load: value, query: 'SELECT * FROM shop WHERE id = <id>'", "one column, not 3")
		refused(query("SELECT title FROM shop WHERE id = <id>"), "title")
		refused(query("SELECT s.name, t.name FROM shop s, shop t WHERE s.id = <id>"), "two named name")
		refused(query("SELECT (SELECT COUNT(*) FROM INFORMATION_SCHEMA.tables) FROM shop WHERE id = <id>"), ".tables, which changes while no row does")
		refused(query("SELECT (SELECT COUNT(*) FROM information_schema.tables) FROM shop WHERE id = <id>"), ".tables, which changes while no row does")
		refused(query("SELECT reviews_of(id) FROM shop WHERE id = <id>"), "stored function", "via: [reviews_of]")
		refused(query("SELECT name FROM typed WHERE id = <id>"), "the view", "via: [typed]")
		db.Exec("CREATE TABLE sale (at DATETIME, id INT)")
		r.reload(`policies: [{key: "sale:<at>:<id>", table: sale}]`)
		r.wantWithin("GET sale:2024-02-29~13:00:00:1", `<at> ends at ":"`)
		grant(db, "SHOW VIEW")
		r.reload(`policies: [{key: "k:<id>", ` + query("SELECT name FROM typed WHERE id = <id>") + "}]")
		r.await("the grant to be noticed", func() bool { return r.do("GET k:1") == `{"name":"food"}` })
	})
}

// The recipe in docs/policies.md for applications that keep logical-expiry wrappers.
func TestLogicalExpiryRecipe(t *testing.T) {
	each(t, shopTable, `
policies:
  - key: "cache:shop:<id>"
    table: shop
    load: value
    writes: ignore
    query: >
      SELECT JSON_OBJECT('data', JSON_OBJECT('name', name), 'expireTime', '9999-12-31T00:00:00')
      FROM shop WHERE id = <id>
`, func(r *rig) {
		r.want("SET cache:shop:1 rebuilt", "OK", "GET cache:shop:1", `{"data": {"name": "tea"}, "expireTime": "9999-12-31T00:00:00"}`, "GET cache:shop:9", null)
	})
}

// A lookup sees the tables as they are now, which may be ahead of the follower. Here it
// finds no key for a changed row, since their link is gone, and the follower cannot hear of that.
func TestKeysQueryAheadOfTheFollower(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(joinedTables)
		r := start(t, db, db.URL(), `
max_lag: 1m
mysql: {query_timeout: 1m}
policies:
  - key: "kind:<id>"
    table: shop
    load: value
    query: SELECT t.name FROM shop s JOIN shop_type t ON t.id = s.type_id WHERE s.id = <id>
`)
		r.wantKept("GET kind:3", "spice")
		locker, err := db.DB.Conn(t.Context())
		r.check(err)
		defer locker.Close()
		_, err = locker.ExecContext(t.Context(), "LOCK TABLES shop WRITE")
		r.check(err)
		db.Exec("UPDATE shop_type SET name = 'herb' WHERE id = 20")
		replies := make(chan string, 1)
		go func() { replies <- r.pipeline("CACHE.SYNC 30000", "GET kind:3") }()
		r.await("the keys query", func() bool { return r.serverRuns("STATE LIKE 'Waiting for table%'") == 1 })
		time.Sleep(100 * time.Millisecond) // for SYNC to be left waiting for it alone

		var stream int
		r.check(db.DB.QueryRow("SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND = 'Binlog Dump'").Scan(&stream))
		db.Exec(fmt.Sprintf("SET sql_log_bin = 0; ALTER USER %s ACCOUNT LOCK; SET sql_log_bin = 1; KILL %d", db.User, stream))
		r.await("the stream to end", func() bool { return !r.ReadThrough.Stats().Follower.Connected })
		_, err = locker.ExecContext(t.Context(), "DELETE FROM shop WHERE id = 3; UNLOCK TABLES")
		r.check(err)
		time.Sleep(100 * time.Millisecond)
		db.Exec("ALTER USER " + db.User + " ACCOUNT UNLOCK")
		r.equal("a read after SYNC", <-replies, "[OK (nil)]")
	})
}
