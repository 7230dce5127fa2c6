package upstream

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestFleetWithoutFollowedPolicies(t *testing.T) {
	t.Parallel()
	db, server := testenv.SharedDatabase(t, testenv.MariaDB), testenv.StartRedis(t, testenv.Redis)
	s := start(t, server.URL(), fmt.Sprintf("mysql: {url: %q}\nmax_lag: 60s\n", db.URL())+nearKeys)
	s.dial().Play(`CACHE.SYNC 20000 => OK`)
	if s.figure("binlog_fresh") != 1 {
		t.Error("INFO reports a problem with the binlog")
	}
}

func TestPolicyInAnUnusableDatabase(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, server *testenv.RedisServer) {
		db := testenv.SharedDatabase(t, testenv.MariaDB)
		db.Exec("CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'old'), (2, 'kept')")
		// One server forbids the database, and the Cluster has none.
		cluster := url != server.URL()
		if !cluster {
			server.Do("ACL", "SETUSER", "default", "-select")
		}
		s := start(t, url, fmt.Sprintf(`
mysql: {url: %q, query_timeout: 30s}
max_lag: 60s
policies:
  - {key: "item:<id>", table: item, load: value, columns: [name]}
  - {key: "far:<id>", db: 1, table: item, load: json}
  - {key: "aside:<id>", db: 1, table: item}`, db.URL()))
		await(t, "readiness", func() bool { return s.Ready() == nil })
		c := s.dial()
		c.Play(`
			CACHE.SYNC 20000   => OK
			MGET item:1 item:2 => ["old" "kept"]`)
		db.Exec("UPDATE item SET name = 'new' WHERE id = 1")
		c.Play(`
			CACHE.SYNC 20000 => OK
			GET item:1       => "new"`)
		before := loads(s)
		if c.Play(`GET item:2 => "kept"`); loads(s) != before {
			t.Error("the copy of a row that did not change was dropped")
		}
		if cluster {
			c.Play(`CACHE.INVALIDATE item:* => 2`)
		}
	})
}
