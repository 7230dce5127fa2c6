package policies

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/app/check"
	"github.com/tiercel-cache/tiercel/app/config"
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

func TestLookupsStayInTheirTenant(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createTenants("a", "b")
		r.db.Exec("CREATE TABLE plan (id INT PRIMARY KEY, label VARCHAR(9)); INSERT INTO plan VALUES (1, 'free'), (2, 'paid')")
		for _, tenant := range []string{"t_a", "t_b"} {
			r.db.Exec(r.tenants(fmt.Sprintf("CREATE TABLE %[1]s.bill (id INT PRIMARY KEY, payer INT, plan INT, KEY (plan), "+
				"FOREIGN KEY (payer) REFERENCES account (id) ON DELETE CASCADE); INSERT INTO %[1]s.bill VALUES (7, 1, 1), (8, 2, 2)", tenant)))
		}
		r.start(r.tenants(`
policies:
  - key: "<tenant>:bill:<id>"
    load: value
    query: >
      SELECT CONCAT(a.name, ' ', p.label) FROM t_<tenant>.bill b JOIN t_<tenant>.account a ON a.id = b.payer
      JOIN plan p ON p.id = b.plan WHERE b.id = <id>
  - {key: "<tenant>:page:<offset>", load: list, query: "SELECT name FROM t_<tenant>.account ORDER BY id LIMIT 1 OFFSET <offset>"}
  - {key: "<tenant>:aside:<id>:*", query: "SELECT name FROM t_<tenant>.account WHERE id = <id>"}
`))
		r.wantKept(`
			MGET a:bill:7 a:bill:8 b:bill:7 b:bill:8 => ["a one free" "a two paid" "b one free" "b two paid"]
			LINDEX a:page:0 0 => "a one"
			LINDEX b:page:0 0 => "b one"`)
		r.wantOn(0, "MSET a:aside:1:x 1 b:aside:1:x 2 => OK")
		r.commit(r.tenants("UPDATE t_a.account SET name = 'x' WHERE id = 1"))
		r.wantCached(`
			MGET a:bill:8 b:bill:7 a:aside:1:x b:aside:1:x => ["a two paid" "b one free" nil "2"]
			LINDEX b:page:0 0 => "b one"`)
		r.wantKept(`
			GET a:bill:7 => "x free"
			LINDEX a:page:0 0 => "x"`)
		r.commit("UPDATE plan SET label = 'gold' WHERE id = 2")
		r.wantCached(`MGET a:bill:7 b:bill:7 => ["x free" "b one free"]`)
		r.wantKept(`MGET a:bill:8 b:bill:8 => ["a two gold" "b two gold"]`)
		r.commit(r.tenants("DELETE FROM t_b.account WHERE id = 2"))
		r.wantCached(`GET a:bill:8 => "a two gold"`)
		r.want(`GET b:bill:8 => nil`)
	})
}

func TestShardsAreWarmedAndSurviveAReloadAndALeader(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createSales("sale_%d", 3, 6)
		r.start(`policies:
  - {key: "sale:<id>", table: "sale_<id % 3>", load: value, columns: [total], warm: true, bloom: true}
`)
		const all = `MGET sale:0 sale:1 sale:2 sale:5 => ["0" "10" "20" "50"]`
		r.wantCached(all)
		r.await("the filters", func() bool { return r.onlyPolicy().FilterReady })
		if n := r.queriesOf(func() { r.wantOn(0, "GET sale:1000 => nil") }); n != 0 {
			r.t.Errorf("an absent key took %d queries", n)
		}

		for _, s := range r.sidecars {
			text, err := os.ReadFile(s.ConfigFile)
			if err == nil {
				err = os.WriteFile(s.ConfigFile, append(text, `  - {key: "again:<id>", table: "sale_<id % 3>", load: json}`...), 0o600)
			}
			if err = cmp.Or(err, s.Reload(r.t.Context())); err != nil {
				r.t.Fatal(err)
			}
		}
		r.sync()
		r.wantCached(all)
		r.wantKept(`GET again:4 => '{"id":4,"total":40}'`)

		if leader := slices.IndexFunc(r.sidecars, func(s *apptest.Tiercel) bool { return s.Member != nil && s.Member.Leads() }); leader >= 0 {
			r.sidecars[leader].Close()
			r.sidecars, r.clients = slices.Delete(r.sidecars, leader, leader+1), slices.Delete(r.clients, leader, leader+1)
		}
		r.commit("UPDATE sale_1 SET total = 41 WHERE id = 4; INSERT INTO sale_1 VALUES (1000, 1)")
		r.wantCached(all)
		r.want(`MGET sale:4 sale:1000 => ["41" "1"]`)
	})
}

func TestShardsAreSummarised(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.createSales("sale_%d", 8, 8)
		r.db.Exec("DROP TABLE sale_5; ALTER TABLE sale_2 DROP total; ALTER TABLE sale_3 DROP total")
		r.start(`
policies:
  - {key: "sale:<id>", table: "sale_<id % 8>", load: value, columns: [total]}
  - {key: "by:<total>", table: "sale_<total % 2>", load: rows}
  - {key: "none:<tenant>", table: "nowhere_<tenant>.account", load: rows}
`)
		for key, want := range map[string]string{"sale:9": "sale_1", "sale:5": "sale_<id % 8> does not exist for this key"} {
			if got := r.do("CACHE.EXPLAIN " + key); !strings.Contains(got, want) || strings.Contains(got, "sale_0") {
				r.t.Errorf("%s is explained as %s", key, got)
			}
		}

		flags := pflag.NewFlagSet("tiercel", pflag.ContinueOnError)
		config.RegisterFlags(flags)
		parseErr := flags.Parse([]string{"--config", r.sidecars[0].ConfigFile, "--dir", r.t.TempDir(), "--mysql", r.db.URL()})
		cfg, err := config.Load(flags)
		if err = cmp.Or(parseErr, err); err != nil {
			r.t.Fatal(err)
		}
		report, err := check.Check(r.t.Context(), cfg)
		if err != nil || report.Problems() != 3 {
			r.t.Errorf("got %v, want three problems in:\n%s", err, report)
		}
		for _, want := range []string{"has 7 shards", "<id % 8> = 5", `no column "total"`, "no index starts", "no tables match", "1 policy fits"} {
			if strings.Count(report.String(), want) != 1 {
				r.t.Errorf("want %q once in:\n%s", want, report)
			}
		}
	})
}
