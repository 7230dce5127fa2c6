package policies

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var tenantCount = flag.Int("tenants", 20, "how many databases TestManyTenants makes")

func (r *rig) number(query string, args ...any) (n int) {
	r.t.Helper()
	if err := r.db.DB.QueryRow(query, args...).Scan(&n); err != nil {
		r.t.Fatal(err)
	}
	return n
}

func (r *rig) serverStatus(name string) (n int) {
	r.t.Helper()
	if err := r.db.DB.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &n); err != nil {
		r.t.Fatal(err)
	}
	return n
}

// rowsReadBy counts the rows of the rig's tables that the server reads during an action.
func (r *rig) rowsReadBy(action func()) int {
	query := "SELECT COALESCE(SUM(COUNT_FETCH), 0) FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ?"
	if r.db.Flavor == testenv.MariaDB {
		query = "SELECT COALESCE(SUM(ROWS_READ), 0) FROM information_schema.TABLE_STATISTICS WHERE TABLE_SCHEMA = ?"
		r.db.Exec("SET GLOBAL userstat = 1")
		defer r.db.Exec("SET GLOBAL userstat = 0")
	}
	before := r.number(query, r.db.Schema)
	action()
	return r.number(query, r.db.Schema) - before
}

func TestKeysReadOnlyTheirShards(t *testing.T) {
	const shards, keys = 64, 500
	eachUnstarted(t, func(r *rig) {
		r.createSales("sale_%d", shards, 8*keys)
		r.start(`policies: [{key: "sale:<id>", table: "sale_<id % 64>", load: value, columns: [total]}]`)
		var names, values []string
		for id := range keys {
			names, values = append(names, fmt.Sprint("sale:", 7*id)), append(values, fmt.Sprintf(`"%d"`, 70*id))
		}
		read := fmt.Sprintf("MGET %s => [%s]", strings.Join(names, " "), strings.Join(values, " "))
		var queries int64
		rows := r.rowsReadBy(func() { queries = r.queriesOf(func() { r.wantOn(0, read) }) })
		r.t.Logf("%d keys read %d rows in %d queries", keys, rows, queries)
		if rows < keys/2 || rows > keys+2*shards || queries != shards {
			r.t.Errorf("want about %d rows, in %d queries", keys, shards)
		}
		r.wantKept(read)
	})
}

func TestManyTenants(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		var tenants, names, values []string
		for i := range *tenantCount {
			tenants = append(tenants, fmt.Sprint("c", i))
			names, values = append(names, tenants[i]+":account:1"), append(values, fmt.Sprintf(`"c%d one"`, i))
		}
		r.createTenants(tenants...)
		began, questions, prepared := time.Now(), r.serverStatus("Questions"), r.serverStatus("Prepared_stmt_count")
		r.start(r.tenants(`
max_lag: 5s
mysql: {query_timeout: 30s, max_queries: 8}
policies: [{key: "<tenant>:account:<id>", table: "t_<tenant>.account", load: value, columns: [name]}]`))
		r.t.Logf("%d tenants, %d sidecars: ready in %v, after %d queries", len(tenants), len(r.sidecars),
			time.Since(began), r.serverStatus("Questions")-questions)

		r.wantKept(fmt.Sprintf("MGET %s => [%s]", strings.Join(names, " "), strings.Join(values, " ")))
		if stats := r.onlyPolicy(); stats.Shards != len(tenants) || stats.Problem != "" {
			r.t.Errorf("got %+v", stats)
		}
		// Each connection keeps 16 statements. A sidecar has 12 for queries, and a fleet's leader has more for plans.
		prepared = r.serverStatus("Prepared_stmt_count") - prepared
		r.t.Logf("%d statements are prepared", prepared)
		if most := 16 * 12 * (2*len(r.sidecars) - 1); prepared > most {
			r.t.Errorf("want at most %d", most)
		}

		began, questions = time.Now(), r.serverStatus("Questions")
		r.commit(r.tenants("UPDATE t_c7.account SET name = 'changed'"))
		r.t.Logf("a change and CACHE.SYNC: %v, %d queries", time.Since(began), r.serverStatus("Questions")-questions)
		began, questions = time.Now(), r.serverStatus("Questions")
		r.createTenants("new")
		r.commit(r.tenants("ALTER TABLE t_c8.account ADD note TEXT; DROP DATABASE t_c9"))
		r.t.Logf("a tenant added, one altered and one dropped: %v, %d queries", time.Since(began), r.serverStatus("Questions")-questions)
		r.want(`MGET c7:account:1 c8:account:1 new:account:1 => ["changed" "c8 one" "new one"]`)
		r.wantCached(fmt.Sprintf("MGET %s => [%s]", strings.Join(names[10:], " "), strings.Join(values[10:], " ")))
	})
}
