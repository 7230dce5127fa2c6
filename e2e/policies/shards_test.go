package policies

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

// createSales makes tables named by a format, and puts each id below rows in its own.
func (r *rig) createSales(format string, shards, rows int) {
	r.t.Helper()
	for n := range shards {
		var values []string
		for id := n; id < rows; id += shards {
			values = append(values, fmt.Sprintf("(%d, %d)", id, 10*id))
		}
		r.db.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id INT PRIMARY KEY, total INT); INSERT INTO %[1]s VALUES %s", fmt.Sprintf(format, n), strings.Join(values, ",")))
	}
}

// tenants puts the rig's own prefix in the place of each t_, since tests share a server.
func (r *rig) tenants(text string) string { return strings.ReplaceAll(text, "t_", r.db.Schema+"_") }

func (r *rig) createTenants(names ...string) {
	r.t.Helper()
	r.db.Exec(fmt.Sprintf("GRANT SELECT ON `%s\\_%%`.* TO %s", r.db.Schema, r.db.User))
	for _, name := range names {
		r.db.Exec(r.tenants(fmt.Sprintf("CREATE DATABASE `t_%[1]s`; CREATE TABLE `t_%[1]s`.account (id INT PRIMARY KEY, name VARCHAR(20)); "+
			"INSERT INTO `t_%[1]s`.account VALUES (1, '%[1]s one'), (2, '%[1]s two')", name)))
	}
}

func (r *rig) onlyPolicy() readthrough.PolicyStats {
	r.t.Helper()
	all := r.sidecars[0].ReadThrough.Stats().Policies
	if len(all) != 1 {
		r.t.Fatalf("the statistics have %d policies, want 1", len(all))
	}
	return all[0]
}

func TestShardedTables(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createSales("sale_%02d", 3, 9)
		r.start(`
policies:
  - {key: "sale:<id>", table: "sale_<id % 3>", load: value, columns: [total]}
  - {key: "aside:<id>", table: "sale_<id % 3>"}
`)
		r.wantKept(`MGET sale:3 sale:4 sale:5 sale:7 sale:99 => ["30" "40" "50" "70" nil]`)
		r.wantOn(1, "MSET aside:3 a aside:4 b aside:7 c sale:4:lock d sale:04 e => OK")
		r.wantError("SET sale:4 x", "sale:<id>", "cannot be written")
		r.wantError("GET sale:-4", "no table", "sale_<id % 3>")

		r.commit("UPDATE sale_01 SET total = 41 WHERE id = 4")
		r.wantCached(`MGET sale:3 sale:5 sale:7 aside:3 aside:4 aside:7 sale:4:lock sale:04 => ["30" "50" "70" "a" nil "c" "d" "e"]`)
		r.wantKept(`GET sale:4 => "41"`)

		r.commit("TRUNCATE sale_01")
		r.wantCached(`MGET sale:3 sale:5 aside:3 aside:7 => ["30" "50" "a" nil]`)
		r.want(`MGET sale:4 sale:7 => [nil nil]`)

		r.commit("RENAME TABLE sale_02 TO away")
		r.wantError("GET sale:5", "no table")
		r.wantError("SET aside:5 x", "no table")
		r.commit("UPDATE away SET total = 51 WHERE id = 5; RENAME TABLE away TO sale_2")
		r.wantKept(`GET sale:5 => "51"`)

		r.commit("CREATE TABLE sale_002 LIKE sale_2")
		r.wantError("GET sale:5", "sale_002", "sale_2", "drop or rename one")
		r.wantCached(`GET sale:3 => "30"`)
	})
}

func TestDatabaseForEachTenant(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createTenants("acme", "big-co")
		r.start(r.tenants(`policies: [{key: "<tenant>:account:<id>", table: "t_<tenant>.account", load: value, columns: [name]}]`))
		r.wantKept(`MGET acme:account:1 big-co:account:1 acme:account:3 => ["acme one" "big-co one" nil]`)
		r.commit(r.tenants("UPDATE t_acme.account SET name = 'new' WHERE id = 1"))
		r.wantCached(`GET big-co:account:1 => "big-co one"`)
		r.wantKept(`GET acme:account:1 => "new"`)

		if n := r.queriesOf(func() {
			for _, tenant := range []string{"later", "ACME", "acm_", "%", "acme`.account;--"} {
				r.wantError("GET "+tenant+":account:1", "no table", "<tenant>.account")
			}
		}); n != 0 {
			r.t.Errorf("keys without a table caused %d queries", n)
		}
		r.wantOn(0, "SET later:account:1:lock 1 => OK")

		r.createTenants("later")
		r.sync()
		r.wantKept(`GET later:account:2 => "later two"`)
		r.createTenants("unsynced")
		r.await("the new tenant", func() bool { return r.do("GET unsynced:account:1") == `"unsynced one"` })

		// Each tenant has its own types and columns.
		r.commit(r.tenants("ALTER TABLE t_later.account MODIFY id BIGINT; INSERT INTO t_later.account VALUES (1 << 40, 'wide'); ALTER TABLE t_unsynced.account DROP name"))
		r.wantKept(`GET later:account:1099511627776 => "wide"`)
		r.wantError("GET unsynced:account:1", "name")
		if stats := r.onlyPolicy(); stats.Shards != 4 || !stats.Fresh || !strings.HasPrefix(stats.Problem, "1 of 4 shards") {
			r.t.Errorf("got %+v", stats)
		}

		loads := r.onlyPolicy().Loads
		r.commit(r.tenants("DROP DATABASE t_later; DROP DATABASE t_unsynced"))
		r.wantError("GET later:account:2", "no table")
		if stats := r.onlyPolicy(); stats.Shards != 2 || stats.Problem != "" || stats.Loads != loads {
			r.t.Errorf("got %+v, want %d loads still", stats, loads)
		}
		r.createTenants("later")
		r.commit(r.tenants("UPDATE t_later.account SET name = 'reborn'"))
		r.wantKept(`GET later:account:2 => "reborn"`)
		r.wantCached(`MGET acme:account:1 big-co:account:1 => ["new" "big-co one"]`)
	})
}

func TestLockedTenantCostsOnlyItsKeys(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createTenants("free", "locked")
		holder, err := r.db.DB.Conn(r.t.Context())
		if err == nil {
			defer holder.Close()
			_, err = holder.ExecContext(r.t.Context(), r.tenants("LOCK TABLES t_locked.account WRITE"))
		}
		if err != nil {
			r.t.Fatal(err)
		}
		r.start(r.tenants(`policies: [{key: "<tenant>:<id>", table: "t_<tenant>.account", load: value, columns: [name]}]`))
		r.wantError("GET locked:1", "is locked")
		r.wantKept(`GET free:1 => "free one"`)
		if _, err := holder.ExecContext(r.t.Context(), "UNLOCK TABLES"); err != nil {
			r.t.Fatal(err)
		}
		r.await("the unlocked tenant", func() bool { return r.do("GET locked:1") == `"locked one"` })
		r.wantCached(`GET free:1 => "free one"`)
	})
}

func TestPatternsInQueries(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createTenants("a", "b", "bare")
		r.createSales(r.tenants("t_a.sale_%d"), 2, 4)
		r.createSales(r.tenants("t_b.sale_%03d"), 2, 4)
		r.start(r.tenants(`
policies:
  - key: "sale:<id>:<tenant>"
    load: value
    query: >
      SELECT CONCAT(a.name, ' ', s.total) FROM t_<tenant>.sale_<id % 2> s
      JOIN t_<tenant>.account a ON a.id = s.id WHERE s.id = <id>
    invalidate_on: [{table: "t_<tenant>.sale_<id % 2>"}, {table: "t_<tenant>.account"}]
`))
		r.wantKept(`MGET sale:1:a sale:2:a sale:1:b sale:2:b => ["a one 10" "a two 20" "b one 10" "b two 20"]`)
		r.wantError("GET sale:1:bare", "no table")
		r.commit(r.tenants("UPDATE t_a.account SET name = 'x' WHERE id = 1; UPDATE t_b.sale_000 SET total = 0"))
		r.wantCached(`MGET sale:2:a sale:1:b => ["a two 20" "b one 10"]`)
		r.want(`MGET sale:1:a sale:2:b => ["x 10" "b two 0"]`)
	})
}

func TestScriptsOnShards(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createSales("sale_%d", 2, 4)
		r.start(`
policies:
  - {key: "sale:<id>", table: "sale_<id % 2>", load: value, columns: [total]}
  - {key: "aside:<id>", table: "sale_<id % 2>"}
`)
		r.wantKept(`EVAL "return redis.call('MGET', KEYS[1], KEYS[2])" 2 sale:1 sale:2 => ["10" "20"]`)
		r.wantError(`EVAL "return redis.call('SET', KEYS[1], 'x')" 1 sale:1`, "cannot be written")
		r.wantOn(0, `
			EVAL "return redis.call('MSET', KEYS[1], 'x', KEYS[2], 'y', 'sale:1:lock', 'z')" 2 aside:1 aside:2 => OK
			EVAL "return redis.call('DEL', KEYS[1])" 1 sale:1 => 1`)
		r.commit("UPDATE sale_1 SET total = 11 WHERE id = 1")
		r.want(`EVAL "return redis.call('MGET', KEYS[1], KEYS[2], KEYS[3])" 3 sale:1 aside:1 aside:2 => ["11" nil "y"]`)
		r.wantError(`EVAL "return redis.call('GET', 'sale:3')" 0`, "KEYS")
	})
}
