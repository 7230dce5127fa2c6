package readthrough

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestAValueDoesNotDependOnItsBatch(t *testing.T) {
	queries := []string{
		"SELECT * FROM (SELECT id FROM post WHERE g = <g> ORDER BY id DESC) x",
		"WITH x AS (SELECT id, g FROM post ORDER BY id DESC) SELECT id FROM x WHERE g = <g>",
		"(SELECT id FROM post WHERE g = <g> ORDER BY id DESC)",
		"SELECT id FROM newest WHERE g = <g>",
		"SELECT ROW_NUMBER() OVER (ORDER BY id DESC) n, id FROM post WHERE g = <g> ORDER BY id",
		"SELECT ROUND(price, <g>) p FROM post WHERE g = <g> ORDER BY id",
		"SELECT weight * 1.1 w, weight / 7 s FROM post WHERE g = <g>",
		"SELECT price / 7 p, flag, flag + 0 n FROM post WHERE g = <g>",
	}
	settings := "policies:\n  - {key: 'heap:<g>', table: heap, load: rows}\n"
	prefixes := []string{"heap:"}
	for i, query := range queries {
		settings += fmt.Sprintf("  - {key: 'q%d:<g>', load: rows, ttl: 1h, query: %q, invalidate_on: [{table: post, via: [newest]}]}\n", i, query)
		prefixes = append(prefixes, fmt.Sprintf("q%d:", i))
	}
	eachInBothModes(t, `
		CREATE TABLE post (id INT PRIMARY KEY, g INT, price DECIMAL(8,4), weight FLOAT(7,2), flag BIT(4));
		INSERT INTO post SELECT n, n % 3 + 1, n / 7, n / 3, n % 16 FROM `+numbers(9)+`;
		CREATE VIEW newest AS SELECT id, g FROM post ORDER BY id DESC;
		CREATE TABLE heap (g INT, n INT, KEY (g, n DESC), pad INT);
		INSERT INTO heap SELECT n % 3 + 1, 100 - n, 0 FROM `+numbers(30), settings, func(r *rig) {
		for _, prefix := range prefixes {
			names := keys(prefix, 1, 3)
			together := r.getAll(names)
			r.do("DEL " + strings.Join(names, " "))
			for i, name := range names {
				r.want("GET "+name, fmt.Sprint(together[i]))
			}
		}
		r.want("GET q2:1", `[{"id":9},{"id":6},{"id":3}]`)
	})
}

// MariaDB's temporary tables put a short row on an earlier page, if it fits there.
func TestRowsOfUnequalLengthKeepTheirOrder(t *testing.T) {
	const rows = 60
	each(t, "CREATE TABLE post (id INT PRIMARY KEY, g INT, body TEXT); INSERT INTO post SELECT n, n % 2, REPEAT('x', n * 7919 % 5000) FROM "+numbers(rows), `
policies:
  - {key: "plain:<g>", table: post, load: rows, query: "SELECT id, body FROM post WHERE g = <g> ORDER BY id DESC"}
  - key: "union:<g>"
    table: post
    load: rows
    query: SELECT id, body FROM post WHERE g = <g> AND id < 9 UNION SELECT id, body FROM post WHERE g = <g> ORDER BY id DESC
`, func(r *rig) {
		var want []string
		for id := rows; id > 0; id -= 2 {
			want = append(want, fmt.Sprintf(`{"id":%d,"body":"%s"}`, id, strings.Repeat("x", id*7919%5000)))
		}
		for _, prefix := range []string{"plain:", "union:"} {
			for last := range 2 {
				r.do("DEL " + prefix + "0")
				r.equal("the order of "+prefix, r.getAll(keys(prefix, 0, last))[0] == "["+strings.Join(want, ",")+"]", true)
			}
		}
	})
}

func TestUserVariablesAreRefused(t *testing.T) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE post (id INT PRIMARY KEY, g INT)")
	_, err := apptest.TryStart(t, `policies: [{key: "rank:<g>", table: post, load: rows, query: "SELECT @r := @r + 1 FROM post WHERE g = <g>"}]`,
		"--mysql", db.URL())
	contains(t, fmt.Sprint(err), "policies[0].query", "user variable")
}

func TestOneKeyNeverFailsItsBatch(t *testing.T) {
	eachDatabase(t, `
		CREATE TABLE t (k ENUM('ok', 'why?') CHARSET utf8mb3 PRIMARY KEY, v INT);
		INSERT INTO t VALUES ('ok', 1);
		CREATE FUNCTION picky(state VARCHAR(5)) RETURNS INT DETERMINISTIC BEGIN
			IF state = '42000' THEN SIGNAL SQLSTATE '42000' SET MESSAGE_TEXT = 'no'; END IF;
			IF state = 'HY000' THEN SIGNAL SQLSTATE 'HY000' SET MESSAGE_TEXT = 'no'; END IF;
			RETURN 1;
		END`, func(t *testing.T, db *testenv.Database) {
		grant(db, "EXECUTE")
		engineAndFleet(t, func(t *testing.T, store string) {
			r := start(t, db, db.URL(), store+`
policies:
  - {key: "t:<k>", table: t, load: value, columns: [v]}
  - {key: "picky:<s>", load: value, ttl: 1h, query: "SELECT v FROM t WHERE picky(<s>)", invalidate_on: [{table: t, all: true, via: [picky]}]}
`)
			r.want("MGET t:ok t:😀", "[1 (nil)]")
			for _, bad := range []string{"GET picky:42000", "GET picky:HY000"} {
				r.do("DEL picky:a picky:b")
				contains(t, r.pipeline("GET picky:a", bad, "GET picky:b"), "[1 ERR", "no 1]")
				for range 6 { // enough to open the circuit breaker
					r.wantWithin(bad, "no")
				}
				r.want("DEL picky:a", "1", "GET picky:a", "1")
			}
		})
	})
}

func TestASlowKeyFailsAlone(t *testing.T) {
	t.Parallel()
	each(t, shopTable, `
mysql: {query_timeout: 2s}
policies: [{key: "shop:<id>", table: shop, load: value, query: "SELECT CONCAT(name, SLEEP(IF(id = 2, 30, 0))) FROM shop WHERE id = <id>"}]
`, func(r *rig) {
		contains(r.t, r.pipeline("GET shop:1", "GET shop:2", "GET shop:3"), "[tea0 ", " salt0]")
	})
}
