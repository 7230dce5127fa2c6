package readthrough

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestAVolatileQueryNeedsATTL(t *testing.T) {
	eachDatabase(t, shopTable+"CREATE VIEW dated AS SELECT id, CURRENT_DATE AS today FROM shop", func(t *testing.T, db *testenv.Database) {
		for _, call := range []string{"NOW()", "rand ()", "UUID()", "CURRENT_TIMESTAMP", "UNIX_TIMESTAMP()", "CONNECTION_ID()", "@@hostname"} {
			_, err := apptest.TryStart(t, `policies: [{key: "k:<id>", table: shop, load: value, query: "SELECT `+call+` FROM shop WHERE id = <id>"}]`, "--mysql", db.URL())
			contains(t, fmt.Sprint(err), "policies[0].query", "set ttl")
		}
		grant(db, "SHOW VIEW")
		if db.Flavor == testenv.MariaDB {
			db.Exec("CREATE TABLE person (id INT PRIMARY KEY, born DATE, age INT AS (TIMESTAMPDIFF(YEAR, born, CURDATE())) VIRTUAL)")
			r := start(t, db, db.URL(), `policies: [{key: "aged:<id>", table: person, load: json}, {key: "born:<id>", table: person, load: json, columns: [born]}]`)
			r.wantWithin("GET aged:1", "the virtual column age", "set ttl")
			r.want("GET born:1", null)
		}
		engineAndFleet(t, func(t *testing.T, store string) {
			r := start(t, db, db.URL(), store+`
policies:
  - {key: "view:<id>", table: shop, load: value, query: "SELECT today FROM dated WHERE id = <id>"}
  - {key: "timed:<id>", table: shop, load: value, query: "SELECT today IS NULL FROM dated WHERE id = <id>", ttl: 1h}
  - {key: "absent:<id>", table: shop, load: value, query: "SELECT name FROM shop WHERE id = <id> AND RAND() > 2", ttl: 20s, null_value: none}
`)
			r.wantWithin("GET view:1", "the view", "CURDATE()", "set ttl")
			r.wantKept("GET timed:1", "0")
			r.want("GET absent:1", "none")
			r.equal("an absence outlives ttl", r.client.TTL(t.Context(), "absent:1").Val().Seconds() > 20, false)
		})
	})
}

func TestAnUnreadableDefinitionNeedsATTL(t *testing.T) {
	eachDatabase(t, shopTable+`
		CREATE FUNCTION this_year() RETURNS INT NO SQL RETURN YEAR(NOW());
		CREATE FUNCTION seven() RETURNS INT DETERMINISTIC RETURN 7;
		CREATE VIEW dated AS SELECT id, CURRENT_DATE AS today FROM shop;
		CREATE VIEW yearly AS SELECT id, this_year() AS y FROM shop`, func(t *testing.T, db *testenv.Database) {
		policy := func(key, query, rest string) string {
			return fmt.Sprintf("\n  - {key: '%s:<id>', load: value, query: 'SELECT %s WHERE id = <id>', "+
				"invalidate_on: [{table: shop, via: [this_year, seven, dated]}]%s}", key, query, rest)
		}
		check := func(policies string, check func(r *rig)) {
			engineAndFleet(t, func(t *testing.T, store string) { check(start(t, db, db.URL(), store+"\npolicies:"+policies)) })
		}
		check(policy("view", "today FROM dated", "")+policy("timed", "today IS NULL FROM dated", ", ttl: 1h"), func(r *rig) {
			r.wantWithin("GET view:1", "the view", "dated", "set ttl", "GRANT SHOW VIEW")
			r.wantKept("GET timed:1", "0")
		})
		grant(db, "SHOW VIEW") // without EXECUTE, the server does not even list the function that a view calls
		check(policy("inner", "y FROM yearly", ""), func(r *rig) {
			r.wantWithin("GET inner:1", "the function", "this_year", "set ttl", "GRANT EXECUTE")
		})
		grant(db, "EXECUTE")
		functions := policy("year", "this_year() FROM shop", "") + policy("seven", "seven() FROM shop", "")
		check(functions+policy("timed", "this_year() > 0 FROM shop", ", ttl: 1h"), func(r *rig) {
			r.wantWithin("GET year:1", "the function", "this_year", "set ttl", "SHOW_ROUTINE ON *.*", "SELECT ON mysql.proc")
			r.wantKept("GET timed:1", "1")
		})
		if db.Flavor == testenv.MariaDB {
			grantOn(db, "SELECT", "mysql.proc")
		} else {
			grantOn(db, "SHOW_ROUTINE", "*.*")
		}
		check(functions, func(r *rig) {
			r.wantWithin("GET year:1", "NOW()", "set ttl")
			r.wantKept("GET seven:1", "7")
		})
	})
}
