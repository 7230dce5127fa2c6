package policies

import (
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const orders = `
	CREATE TABLE country (code CHAR(2) PRIMARY KEY, name VARCHAR(40));
	CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(40), country CHAR(2), visits INT DEFAULT 0);
	CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, total INT, KEY (customer_id));
	INSERT INTO country VALUES ('fi', 'Finland'), ('se', 'Sweden');
	INSERT INTO customer (id, name, country) VALUES (1, 'Ann', 'fi'), (2, 'Bo', 'se');
	INSERT INTO orders VALUES (10, 1, 5), (20, 2, 7)`

func TestAJoinNeedsNoInvalidateOn(t *testing.T) {
	each(t, orders, `
policies:
  - key: "order:<id>"
    load: value
    query: &join >
      SELECT CONCAT(c.name, ' of ', n.name) FROM orders o JOIN customer c ON c.id = o.customer_id
      LEFT JOIN country n ON n.code = c.country WHERE o.id = <id>
  - {key: "written:<id>", load: value, query: *join, invalidate_on: [{table: orders}, {table: customer}]}
`, func(r *rig) {
		r.wantKept(`
			GET order:10 => "Ann of Finland"
			GET order:20 => "Bo of Sweden"
			GET written:10 => "Ann of Finland"`)
		r.commit("UPDATE customer SET visits = visits + 1; UPDATE orders SET total = 9")
		r.wantCached(`MGET order:10 written:10 => ["Ann of Finland"...`)

		r.commit("UPDATE customer SET name = 'Anna' WHERE id = 1")
		r.wantCached(`GET order:20 => "Bo of Sweden"`)
		r.wantKept(`
			GET order:10 => "Anna of Finland"
			GET written:10 => "Anna of Finland"`)

		r.commit("UPDATE country SET name = 'Suomi' WHERE code = 'fi'")
		r.wantCached(`GET order:20 => "Bo of Sweden"`)
		r.wantKept(`GET order:10 => "Anna of Suomi"`)

		// Each lookup runs when the links that it would follow are gone.
		r.commit("BEGIN; DELETE FROM country WHERE code = 'fi'; DELETE FROM customer WHERE id = 1; UPDATE orders SET customer_id = 2 WHERE id = 10; COMMIT")
		r.want(`GET order:10 => "Bo of Sweden"`)
	})
}

// The window hides b's link to z from a change to b, so the lookup for b goes through a, and that for a through b.
func TestLookupsThatReadEachOthersTables(t *testing.T) {
	each(t, `CREATE TABLE y (id INT PRIMARY KEY, p INT); CREATE TABLE a (id INT PRIMARY KEY, y INT);
		CREATE TABLE b (a INT, z INT); CREATE TABLE z (id INT PRIMARY KEY, p INT, q INT);
		INSERT INTO y VALUES (1, 1); INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1); INSERT INTO z VALUES (1, 1, 1)`, `
policies:
  - key: "k:<p>:<q>"
    load: value
    query: >
      SELECT COUNT(n) FROM a JOIN (SELECT a, z, COUNT(*) OVER (PARTITION BY a) n FROM b) w ON w.a = a.id
      JOIN z ON z.id = w.z JOIN y ON y.id = a.y WHERE z.p = <p> AND z.q = <q> AND y.p = <p>
`, func(r *rig) {
		r.wantKept(`GET k:1:1 => "1"`)
		r.commit("BEGIN; DELETE FROM a; DELETE FROM b; COMMIT")
		r.want(`GET k:1:1 => "0"`)
	})
}

func TestAWrittenTableNeverNarrows(t *testing.T) {
	each(t, orders+`;
		CREATE TABLE emp (id INT PRIMARY KEY, name VARCHAR(40), boss_id INT, KEY (boss_id));
		INSERT INTO emp VALUES (1, 'Ada', NULL), (2, 'Ben', 1), (3, 'Cy', 2);
		CREATE TABLE account (email VARCHAR(40) COLLATE utf8mb4_bin PRIMARY KEY, plan VARCHAR(10));
		INSERT INTO account VALUES ('Ann@x.io', 'free')`, `
policies:
  - {key: "orders_of:<id>", table: orders, load: list, query: "SELECT id FROM orders WHERE customer_id = <id> ORDER BY id"}
  - {key: "emp:<id>", table: emp, load: value, query: "SELECT b.name FROM emp e LEFT JOIN emp b ON b.id = e.boss_id WHERE e.id = <id>"}
  - {key: "after:<id>", table: emp, load: list, query: "SELECT name FROM emp WHERE id > <id> ORDER BY id LIMIT 10"}
  - {key: "acct:<email>", table: account, load: value, query: "SELECT plan FROM account WHERE LOWER(email) = <email>"}
`, func(r *rig) {
		r.wantKept(`
			LLEN orders_of:1 => 1
			LLEN orders_of:2 => 1
			GET emp:2 => "Ada"
			GET emp:3 => "Ben"
			LLEN after:1 => 2
			GET acct:ann@x.io => "free"`)
		r.commit("INSERT INTO orders VALUES (30, 1, 1); UPDATE emp SET name = 'Adele' WHERE id = 1; UPDATE account SET plan = 'pro'")
		r.wantCached(`
			LLEN orders_of:2 => 1
			GET emp:3 => "Ben"`)
		r.wantKept(`
			LLEN orders_of:1 => 2
			GET emp:2 => "Adele"
			LLEN after:1 => 2
			GET acct:ann@x.io => "pro"`)
		r.commit("DELETE FROM emp WHERE id = 3")
		r.want("LLEN after:1 => 1")
	})
}

func TestAKeysQueryMayReadTheRowThatWasDeleted(t *testing.T) {
	each(t, orders, `
policies:
  - key: "spent:<customer_id>"
    load: value
    query: SELECT COALESCE(SUM(total), 0) FROM orders WHERE customer_id = <customer_id>
    invalidate_on: &keys [{table: orders, keys: "SELECT customer_id FROM orders WHERE id = <id>"}]
  - {key: "aside:<customer_id>", invalidate_on: *keys}
`, func(r *rig) {
		r.wantKept(`GET spent:1 => "5"`)
		r.wantOn(0, "MSET aside:1 5 aside:2 7 => OK")
		r.commit("DELETE FROM orders WHERE id = 10")
		r.want(`
			GET spent:1 => "0"
			GET aside:1 => nil
			GET aside:2 => "7"`)
	})
}

func TestPlaceholdersTakeTheirTypesFromTheQuery(t *testing.T) {
	each(t, orders, `
policies:
  - {key: "cart:<id>", load: value, query: "SELECT total FROM orders WHERE id = <id>", invalidate_on: [{table: orders, all: true}]}
  - {key: "page:<country>:<offset>:<n>", load: list, query: "SELECT name FROM customer WHERE country = <country> ORDER BY id LIMIT <n> OFFSET <offset>"}
  - {key: "above:<least>", load: value, query: "SELECT COUNT(*) FROM orders WHERE total > <least>"}
  - {key: "named:<name>", load: value, query: "SELECT COUNT(*) FROM customer WHERE name = <name>"}
`, func(r *rig) {
		r.wantOn(0, `
			GET cart:10 => "5"
			GET cart:10:coupon => nil
			SET cart:10:coupon x => OK
			SET page:fi:first:1 x => OK
			GET above:-5000000000 => "2"
			GET "named:' OR ''='" => "0"`)
		r.wantKept(`
			LINDEX page:fi:0:5 0 => "Ann"
			LINDEX page:se:0:5 0 => "Bo"
			EXISTS page:fi:1:5 page:fi:2:5 page:fi:0:1 => 1`)
		r.commit("INSERT INTO customer (id, name, country) VALUES (0, 'Al', 'FI')")
		r.wantCached(`LINDEX page:se:0:5 0 => "Bo"`)
		r.want(`
			LINDEX page:fi:0:5 0 => "Al"
			LINDEX page:fi:1:5 0 => "Ann"`)
	})
}

func TestAQuerySaysWhatACacheAsideValueDependsOn(t *testing.T) {
	each(t, orders, `
policies:
  - key: "ordersBy::<id>:<locale>:*"
    query: SELECT o.*, c.id, c.name FROM orders o JOIN customer c ON c.id = o.customer_id WHERE o.customer_id = <id>
  - {key: "misspelt:<id>", query: "SELECT totl FROM orders WHERE id = <id>"}
  - {key: "deletes:<id>", load: value, query: "WITH x AS (SELECT 1) DELETE FROM orders WHERE id = <id>"}
  - {key: "into:<id>", load: value, query: "SELECT total FROM orders WHERE id = <id> INTO OUTFILE 'x'"}
`, func(r *rig) {
		r.wantOn(0, "MSET ordersBy::1:en:a x ordersBy::1:fi:b x ordersBy::2:en:a y => OK")
		r.commit("UPDATE customer SET visits = 1")
		r.want("EXISTS ordersBy::1:en:a ordersBy::1:fi:b => 2")
		r.commit("UPDATE customer SET name = 'Anna' WHERE id = 1")
		r.want(`
			EXISTS ordersBy::1:en:a ordersBy::1:fi:b => 0
			GET ordersBy::2:en:a => "y"`)
		r.wantError("GET misspelt:1", "totl")
		r.wantError("GET deletes:10", "not a SELECT")
		r.wantError("GET into:10", "INTO")
	})
}

// eachWithViews is each for a user who may read the definitions of views.
func eachWithViews(t *testing.T, tables, settings string, body func(*rig)) {
	t.Helper()
	eachUnstarted(t, func(r *rig) {
		r.db.Exec(tables + "; GRANT SHOW VIEW ON * TO " + r.db.User)
		r.start(settings)
		body(r)
	})
}

func TestViewsAndWhatTheParserRefuses(t *testing.T) {
	eachWithViews(t, orders+`;
		CREATE VIEW buyer AS SELECT c.id, c.name, c.visits, SUM(o.total) AS spent FROM customer c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name, c.visits;
		CREATE VIEW spender (who, spent) AS SELECT id, spent FROM buyer`, `
policies:
  - {key: "spent:<id>", load: value, query: "SELECT spent FROM spender WHERE who = <id>"}
  - key: "listed:<id>"
    load: value
    query: SELECT SUM(o.total + j.n) FROM orders o, JSON_TABLE('[1]', '$[*]' COLUMNS (n INT PATH '$')) j WHERE o.customer_id = <id>
`, func(r *rig) {
		r.wantKept(`
			GET spent:1 => "5"
			GET spent:2 => "7"
			GET listed:1 => "6"`)
		r.commit("UPDATE orders SET total = 8 WHERE id = 10")
		r.wantCached(`GET spent:2 => "7"`)
		r.wantKept(`
			GET spent:1 => "8"
			GET listed:1 => "9"`)

		r.commit("CREATE OR REPLACE VIEW spender (who, spent) AS SELECT 1, COUNT(*) FROM country")
		r.wantKept(`GET spent:1 => "2"`)
		r.commit("DELETE FROM country WHERE code = 'se'")
		r.want(`GET spent:1 => "1"`)
	})
}

// MariaDB refuses a second execution of the first as a prepared statement. Of the second, it remembers whether the subquery had rows.
func TestALoadDoesNotDependOnTheLast(t *testing.T) {
	eachWithViews(t, orders+`;
		INSERT INTO customer (id) VALUES (3);
		CREATE VIEW buyer AS SELECT c.id, (SELECT COUNT(*) FROM orders o WHERE o.customer_id = c.id) AS bought FROM customer c`, `
policies:
  - {key: "least:<id>", load: rows, query: "SELECT COUNT(*) AS n, MIN(bought) AS least FROM buyer WHERE id <=> <id> OR bought <=> 3 ORDER BY n, least LIMIT 2"}
  - key: "none:<name>"
    load: value
    query: SELECT IF(c.name NOT IN (SELECT code FROM country WHERE name = <name>), 'yes', 'no') FROM customer c WHERE c.id = 3 + 0 * c.visits
`, func(r *rig) {
		r.want(`
			GET least:1 => '[{"n":1,"least":1}]'
			GET least:2 => '[{"n":1,"least":1}]'
			GET least:4 => '[{"n":0,"least":null}]'
			GET none:Finland => "no"
			GET none:Norway => "yes"
			GET none:Sweden => "no"`)
	})
}

func TestALookupKeepsTheChangedRowsOwnPlaceholders(t *testing.T) {
	each(t, orders+`;
		CREATE TABLE greeting (customer_id INT, locale CHAR(2), text VARCHAR(20), PRIMARY KEY (customer_id, locale));
		INSERT INTO greeting VALUES (1, 'en', 'hi'), (1, 'fi', 'hei'), (2, 'en', 'yo'), (2, 'fi', 'moi')`, `
policies:
  - key: "note:<locale>:<id>"
    load: value
    query: SELECT g.text FROM orders o JOIN greeting g ON g.customer_id = o.customer_id AND g.locale = <locale> WHERE o.id = <id>
`, func(r *rig) {
		r.wantKept("EXISTS note:en:10 note:fi:10 note:en:20 note:fi:20 => 4")
		r.commit("UPDATE greeting SET text = UPPER(text) WHERE text IN ('hi', 'moi')")
		r.wantCached(`
			GET note:fi:10 => "hei"
			GET note:en:20 => "yo"`)
		r.want(`
			GET note:en:10 => "HI"
			GET note:fi:20 => "MOI"`)
	})
}

func TestStoredFunctionsAreFollowedToAnyDepth(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		definitions := "SHOW_ROUTINE ON *.*"
		if r.db.Flavor == testenv.MariaDB {
			definitions = "SELECT ON mysql.proc"
		}
		r.db.Exec(orders + `;
			CREATE FUNCTION spent(who INT) RETURNS INT READS SQL DATA RETURN (SELECT SUM(total) FROM orders WHERE customer_id = who);
			CREATE FUNCTION doubled(who INT) RETURNS INT READS SQL DATA RETURN 2 * spent(who);
			CREATE FUNCTION clock() RETURNS INT NO SQL RETURN YEAR(NOW());
			CREATE FUNCTION age(born INT) RETURNS INT NO SQL RETURN clock() - born`)
		r.db.Exec("GRANT EXECUTE ON * TO " + r.db.User + "; GRANT " + definitions + " TO " + r.db.User)
		defer r.db.Exec("REVOKE " + definitions + " FROM " + r.db.User)
		r.start(`
policies:
  - {key: "all:<id>", load: value, query: "SELECT doubled(id) FROM customer WHERE id = <id>"}
  - key: "one:<id>"
    load: value
    query: SELECT doubled(id) FROM customer WHERE id = <id>
    invalidate_on: [{table: orders, match: [id=customer_id], via: [doubled]}]
  - {key: "age:<id>", load: value, query: "SELECT age(id) FROM customer WHERE id = <id>"}
  - {key: "twice:<n>", load: value, query: "SELECT CONCAT(2 * <n>)"}
`)
		r.wantError("GET age:1", "clock", "NOW()", "set ttl")
		r.wantKept(`
			GET twice:4 => "8"
			GET all:1 => "10"
			GET one:1 => "10"
			GET one:2 => "14"`)
		r.commit("UPDATE orders SET total = 6 WHERE id = 10")
		r.wantCached(`GET one:2 => "14"`)
		r.wantKept(`
			GET all:1 => "12"
			GET one:1 => "12"`)

		r.commit("DROP FUNCTION spent; CREATE FUNCTION spent(who INT) RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM country)")
		r.wantKept(`GET all:1 => "4"`)
		r.commit("DELETE FROM country WHERE code = 'se'")
		r.want(`
			GET all:1 => "2"
			GET one:1 => "2"`)
	})
}

func TestASecretIsServedOnlyToAKeyThatHoldsIt(t *testing.T) {
	each(t, "CREATE TABLE app (name CHAR(4), api_key CHAR(4)); INSERT INTO app VALUES ('tea', 'hush')", `
policies:
  - {key: "key:<q>", load: json, query: "SELECT * FROM app WHERE api_key = <q>"}
  - {key: "either:<q>", load: json, query: "SELECT * FROM app WHERE api_key = <q> OR name = <q>"}
`, func(r *rig) {
		r.want(`
			GET key:hush => '{"name":"tea","api_key":"hush"}'
			GET either:tea => '{"name":"tea"}'`)
	})
}

func TestARollupKeepsItsTotals(t *testing.T) {
	each(t, orders, `policies: [{key: "sums:<id>", load: list, query: "SELECT COUNT(*) FROM orders WHERE id = <id> GROUP BY total, id WITH ROLLUP"}]`,
		func(r *rig) { r.want("LLEN sums:10 => 3") })
}

func TestAQueryWaitsForItsTable(t *testing.T) {
	each(t, orders, `policies: [{key: "tag:<id>", load: value, query: "SELECT name FROM tag WHERE id = <id>"}]`, func(r *rig) {
		r.wantError("GET tag:1", "tag", "exist")
		r.commit("CREATE TABLE tag (id INT PRIMARY KEY, name CHAR(4), hits INT); INSERT INTO tag VALUES (1, 'new', 0)")
		r.want(`GET tag:1 => "new"`)
		r.wantCached(`GET tag:1 => "new"`)
		r.commit("UPDATE tag SET name = 'old'")
		r.want(`GET tag:1 => "old"`)
	})
}

// MariaDB 10.11 rewrites this statement as it runs it, and then no longer finds x.n.
func TestAStatementThatCannotRunTwiceIsPreparedAgain(t *testing.T) {
	eachWithViews(t, orders+"; CREATE VIEW two AS SELECT id, customer_id FROM orders ORDER BY id LIMIT 2", `
policies:
  - key: "k:<id>"
    load: value
    query: >
      SELECT COALESCE((SELECT DISTINCT v.id FROM two v WHERE v.customer_id = <id> AND x.n = v.customer_id ORDER BY 1 LIMIT 1), 0) AS found
      FROM (SELECT COUNT(*) OVER (PARTITION BY t.customer_id) n, t.customer_id FROM two t WHERE t.customer_id = <id>) x WHERE x.customer_id = <id>
`, func(r *rig) {
		for range 3 {
			r.want(`
				GET k:1 => "10"
				GET k:2 => "0"`)
			r.commit("UPDATE orders SET id = id + 100; UPDATE orders SET id = id - 100; FLUSH TABLES orders")
		}
	})
}
