package database

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A cache is a database that logs only its own schema, and sidecars in both modes before it.
// Each of its tables has a policy of the same name, and starts with the rows 1 and 2.
type cache struct {
	t        *testing.T
	db       *testenv.Database
	sidecars []sidecar
	yaml     string
	upstream string
}

const rowColumns = "(id INT PRIMARY KEY, name VARCHAR(20))"

func newCache(t *testing.T, db *testenv.Database, morePolicies string, tables ...string) *cache {
	c := &cache{t: t, db: db, upstream: testenv.StartRedis(t, testenv.Valkey).URL(), yaml: "policies:\n" + morePolicies}
	for _, table := range tables {
		db.Exec(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %[1]s %s; INSERT INTO %[1]s (id, name) VALUES (1, 'tea'), (2, 'rice')", table, rowColumns))
		c.yaml += fmt.Sprintf("  - {key: \"%[1]s:<id>\", table: %[1]s, load: value, columns: [name]}\n", table)
	}
	c.awaitNextSecond()
	return c
}

// awaitNextSecond lets the second end in which tables were last changed, since the server's times count whole seconds.
func (c *cache) awaitNextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
}

// join adds a sidecar whose max_lag is so long that only CACHE.SYNC can have made a read fresh.
func (c *cache) join(url string, inFleet bool) sidecar {
	yaml := fmt.Sprintf("max_lag: 1m\nmysql: {url: %q, query_timeout: 1m}\n%s", url, c.yaml)
	if inFleet {
		yaml += fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n", c.upstream)
	}
	running := apptest.Start(c.t, yaml)
	s := sidecar{Client: resptest.Dial(c.t, running.Addr), tiercel: running, t: c.t}
	s.Play("CACHE.SYNC 25000 => OK")
	c.sidecars = append(c.sidecars, s)
	return s
}

func (c *cache) run(name string, body func(*cache)) {
	c.t.Run(name, func(t *testing.T) {
		sub := *c
		sub.t, sub.sidecars = t, nil
		for _, s := range c.sidecars {
			sub.sidecars = append(sub.sidecars, sidecar{Client: resptest.Dial(t, s.tiercel.Addr), tiercel: s.tiercel, t: t})
		}
		body(&sub)
	})
}

func (c *cache) session(statements string) *sql.Conn {
	c.t.Helper()
	conn, err := c.db.DB.Conn(c.t.Context())
	must(c.t, err)
	c.t.Cleanup(func() {
		_, _ = conn.ExecContext(context.Background(), "ROLLBACK; UNLOCK TABLES") // as far as it is still open
		_ = conn.Close()
	})
	c.exec(conn, statements)
	return conn
}

func (c *cache) exec(conn *sql.Conn, statements string) {
	c.t.Helper()
	_, err := conn.ExecContext(c.t.Context(), statements)
	must(c.t, err)
}

func (c *cache) unlogged(statements string) {
	c.t.Helper()
	c.db.Exec("SET sql_log_bin = 0; " + statements + "; SET sql_log_bin = 1")
}

// filtered runs DDL from a database that the binlog leaves out.
func (c *cache) filtered(statements string) {
	c.t.Helper()
	c.db.Exec("USE mysql; " + statements + "; USE shop")
}

// want takes keys and their values in turn, and reads them after CACHE.SYNC. It leaves them cached where it can.
func (c *cache) want(pairs ...string) {
	c.t.Helper()
	for n, s := range c.sidecars {
		s.Play("CACHE.SYNC 25000 => OK")
		for i := 0; i < len(pairs); i += 2 {
			if got := strings.Trim(s.Do("GET "+pairs[i]), `"`); !strings.Contains(got, pairs[i+1]) {
				c.t.Errorf("sidecar %d: %s is %s, want %s", n, pairs[i], got, pairs[i+1])
			}
		}
	}
}

func (c *cache) keep(key, value string) {
	c.t.Helper()
	for _, s := range c.sidecars {
		s.awaitCached(key, value)
	}
}

func (c *cache) wantKept(keys ...string) {
	c.t.Helper()
	for n, s := range c.sidecars {
		s.Play("CACHE.SYNC 25000 => OK")
		for _, key := range keys {
			if state := s.Do("CACHE.EXPLAIN " + key); !strings.Contains(state, `"cached"`) {
				c.t.Errorf("sidecar %d has dropped %s: %s", n, key, state)
			}
		}
	}
}

func (c *cache) awaitLockWait() {
	c.sidecars[0].await("DDL to wait for a lock", func() (string, bool) {
		var n int
		must(c.t, c.db.DB.QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for table metadata%'").Scan(&n))
		return "", n > 0
	})
}

func TestUnloggedChanges(t *testing.T) {
	t.Parallel()
	for _, flavor := range testenv.Databases {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			flags := []string{"--binlog-do-db=shop"}
			if flavor == testenv.MySQL {
				flags = append(flags, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
			}
			db := testenv.StartDatabase(t, flavor, flags...)
			db.Exec("CREATE TABLE parted " + rowColumns + " PARTITION BY HASH (id) PARTITIONS 2")
			db.Exec("CREATE TABLE green " + rowColumns + "; INSERT INTO green VALUES (1, 'mate'), (2, 'oats')")
			c := newCache(t, db, "", "blue", "bystander", "busy", "altered", "restored", "dumped", "reloaded", "truncated", "refilled", "late", "parted", "locked", "orphan")
			c.join(db.URL(), false)
			c.join(db.URL(), true)
			c.join(db.URL(), true)
			c.keep("bystander:1", "tea")
			c.run("ordinary traffic", ordinaryTraffic)
			c.run("alter", unloggedAlter)
			c.run("restore", restoreInSteps)
			c.run("mysqldump", restoreOfStockDump)
			c.run("filter", filteredDDL)
			c.run("delayed", delayedTruncate)
			c.run("locked", lockedTable)
			c.wantKept("bystander:1")
			c.run("swap", filteredSwap)
			c.run("handover", truncateWithoutLeader)
		})
	}
}

func ordinaryTraffic(c *cache) {
	c.keep("busy:1", "tea")
	for i := range 3 {
		c.db.Exec(fmt.Sprintf(`UPDATE busy SET name = 'name%d' WHERE id = 2;
			CREATE TEMPORARY TABLE scratch (n INT); INSERT INTO scratch VALUES (1); DROP TEMPORARY TABLE scratch;
			CREATE TABLE other (n INT); TRUNCATE other; ALTER TABLE other ADD m INT; DROP TABLE other`, i))
		c.wantKept("busy:1", "bystander:1")
	}
	c.db.Exec("CREATE TEMPORARY TABLE scratch (n INT); ALTER TABLE scratch ADD INDEX (n); TRUNCATE scratch; DROP TABLE scratch")
	c.filtered("CREATE DATABASE elsewhere; CREATE TABLE elsewhere.t (n INT); TRUNCATE elsewhere.t; DROP DATABASE elsewhere")
	c.wantKept("bystander:1")
}

// The new column has the type of the key, whose place it takes in the logged rows.
func unloggedAlter(c *cache) {
	c.keep("altered:1", "tea")
	c.unlogged("ALTER TABLE altered ADD n INT NOT NULL DEFAULT 7 FIRST, MODIFY name VARCHAR(20) AFTER n")
	for _, name := range []string{"chai", "mate"} {
		for _, s := range c.sidecars {
			s.Do("CACHE.INVALIDATE altered:*")
			s.Do("GET altered:1")
		}
		c.db.Exec("UPDATE altered SET name = ? WHERE id = 1", name)
		c.want("altered:1", name)
	}
	if !c.t.Failed() {
		c.keep("altered:1", "mate")
	}
}

// Loaders such as mydumper's create every table first, and fill it later without locking it.
func restoreInSteps(c *cache) {
	c.keep("restored:1", "tea")
	c.unlogged("DROP TABLE restored")
	c.want("restored:1", "does not exist")
	c.unlogged("CREATE TABLE restored " + rowColumns)
	c.want("restored:1", "nil")
	c.awaitNextSecond()
	c.want("restored:1", "nil", "restored:2", "nil")
	c.unlogged("INSERT INTO restored VALUES (1, 'mate')")
	c.want("restored:1", "mate", "restored:2", "nil")
	c.unlogged("INSERT INTO restored VALUES (2, 'oats')")
	c.want("restored:2", "oats", "restored:3", "nil")

	// Once it has paused, and with the application's own writes beside it.
	time.Sleep(2 * time.Second)
	c.want("restored:3", "nil")
	c.want("restored:3", "nil")
	c.db.Exec("INSERT INTO restored VALUES (4, 'salt'); SET sql_log_bin = 0; INSERT INTO restored VALUES (3, 'figs'); SET sql_log_bin = 1")
	c.want("restored:3", "figs", "restored:4", "salt")
}

func restoreOfStockDump(c *cache) {
	const data = `LOCK TABLES %[1]s WRITE; /*!40000 ALTER TABLE %[1]s DISABLE KEYS */; INSERT INTO %[1]s VALUES (3, 'figs');
		/*!40000 ALTER TABLE %[1]s ENABLE KEYS */; UNLOCK TABLES`
	c.want("dumped:1", "tea", "dumped:3", "nil", "reloaded:3", "nil")
	c.unlogged("/*!80000 SET GLOBAL gtid_purged = '+3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5' */ /*M! DO 0 */; " +
		"DROP TABLE IF EXISTS dumped; CREATE TABLE dumped " + rowColumns + "; " + fmt.Sprintf(data, "dumped"))
	c.want("dumped:1", "nil", "dumped:3", "figs", "reloaded:3", "nil")
	c.unlogged(fmt.Sprintf(data, "reloaded")) // with --no-create-info
	c.want("reloaded:3", "figs")
}

func filteredDDL(c *cache) {
	c.want("truncated:1", "tea", "refilled:1", "tea", "parted:1", "tea")
	c.filtered("TRUNCATE shop.truncated; TRUNCATE shop.refilled; INSERT INTO shop.refilled VALUES (3, 'figs'), (4, 'salt')")
	c.want("truncated:1", "nil", "refilled:1", "nil", "parted:1", "tea")
	c.filtered("ALTER TABLE shop.parted TRUNCATE PARTITION p1")
	c.want("parted:1", "nil", "parted:2", "rice")
}

// The server counts a statement as it starts, which may be long before it takes effect.
func delayedTruncate(c *cache) {
	c.keep("late:1", "tea")
	holder, truncater := c.session("BEGIN; UPDATE late SET name = 'oats' WHERE id = 2"), c.session("DO 0")
	done := make(chan error, 1)
	go func() {
		_, err := truncater.ExecContext(c.t.Context(), "USE mysql; TRUNCATE shop.late; USE shop; INSERT INTO late VALUES (3, 'figs'), (4, 'salt')")
		done <- err
	}()
	c.awaitLockWait()
	c.wantKept("bystander:1")
	c.exec(holder, "COMMIT")
	must(c.t, <-done)
	c.want("late:1", "nil", "late:3", "figs")
}

func lockedTable(c *cache) {
	c.keep("locked:1", "tea")
	c.session("LOCK TABLES locked WRITE")
	c.db.Exec("CREATE TEMPORARY TABLE scratch (n INT); TRUNCATE scratch; DROP TABLE scratch")
	c.wantKept("locked:1", "bystander:1")
}

func filteredSwap(c *cache) {
	c.keep("blue:1", "tea")
	c.filtered("RENAME TABLE shop.blue TO shop.old, shop.green TO shop.blue")
	c.want("blue:1", "mate")
}

// The copies in an upstream outlive the sidecars.
func truncateWithoutLeader(c *cache) {
	c.keep("orphan:1", "tea")
	c.keep("bystander:1", "tea")
	c.wantKept("orphan:1")
	for _, s := range c.sidecars {
		s.tiercel.Close()
	}
	c.sidecars = nil
	c.filtered("TRUNCATE shop.orphan")
	c.join(c.db.URL(), true)
	c.want("orphan:1", "nil")
	c.wantKept("bystander:1")
}

func TestUnloggedViewChange(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB)
	c := newCache(t, db, `  - {key: "shown:<id>", load: value, ttl: 1h, query: "SELECT name FROM shown WHERE id = <id>", invalidate_on: [{table: item, via: [shown]}]}`+"\n", "item")
	db.Exec("CREATE VIEW shown AS SELECT id, name FROM item")
	c.join(db.URL(), false)
	c.keep("shown:1", "tea")
	c.unlogged("CREATE OR REPLACE VIEW shown AS SELECT id, UPPER(name) AS name FROM item")
	c.want("shown:1", "TEA")
}

func TestRevokedSelect(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		t.Parallel()
		c := newCache(t, db, "", "kept", "plain", "writable", "narrowed", "by_role", "in_role", "by_default")
		user, defaultRole := "user_"+db.Schema, "SET DEFAULT ROLE ROLE_main TO USER_"
		if db.Flavor == testenv.MariaDB {
			defaultRole = "SET DEFAULT ROLE ROLE_main FOR USER_"
		}
		names := strings.NewReplacer("USER_", user, "ROLE_", "role_"+db.Schema+"_", "PASSWORD", db.Password)
		db.Exec(names.Replace(`CREATE USER USER_ IDENTIFIED BY 'PASSWORD'; CREATE ROLE ROLE_main, ROLE_inner;
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO USER_; GRANT SELECT ON kept TO USER_; GRANT SELECT ON plain TO USER_;
			GRANT SELECT, INSERT ON writable TO USER_; GRANT SELECT (id, name), INSERT ON narrowed TO USER_;
			GRANT SELECT ON by_role TO ROLE_inner; GRANT SELECT ON in_role TO ROLE_main; GRANT SELECT ON by_default TO ROLE_main;
			GRANT ROLE_inner TO ROLE_main; GRANT ROLE_main TO USER_; ` + defaultRole))
		url := strings.Replace(db.URL(), db.User, user, 1)
		c.join(url, false)
		c.join(url, true)
		c.keep("kept:1", "tea")
		for _, step := range []struct{ table, statement string }{
			{"plain", "SET sql_log_bin = 0; REVOKE SELECT ON plain FROM USER_; SET sql_log_bin = 1"},
			{"writable", "REVOKE SELECT ON writable FROM USER_"},
			{"narrowed", "REVOKE SELECT (name) ON narrowed FROM USER_"},
			{"in_role", "REVOKE SELECT ON in_role FROM ROLE_main"},
			{"by_role", "REVOKE ROLE_inner FROM ROLE_main"},
			{"by_default", strings.Replace(defaultRole, "ROLE_main", "NONE", 1)},
		} {
			c.keep(step.table+":1", "tea")
			db.Exec(names.Replace(step.statement))
			c.want(step.table+":1", "ERR")
			c.wantKept("kept:1")
		}
		db.Exec(names.Replace("GRANT SELECT ON plain TO USER_"))
		c.keep("plain:1", "tea")
	})
}

func TestRevokedDatabase(t *testing.T) {
	t.Parallel()
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	user := "user_" + db.Schema
	db.Exec(shopTable + fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%s'; GRANT SELECT ON * TO %[1]s;
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s`, user, db.Password))
	sidecars := startBothModes(t, strings.Replace(db.URL(), db.User, user, 1), "", briskNames)
	for _, s := range sidecars {
		s.awaitCached("shop:1", "tea")
		s.Await("GET shop:2", "rice")
	}
	db.Exec("REVOKE SELECT ON * FROM " + user)
	for _, s := range sidecars {
		s.Await("GET shop:1", "Access denied")
	}
}

func TestKeyColumnRetypedWhileTheStreamIsStuck(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		t.Parallel()
		db.Exec(shopTable)
		relay := testenv.StartRelay(t, db.Addr)
		s := start(t, db.URLVia(relay.Addr), "", shopNames)
		s.awaitCached("shop:1", "tea")
		defer relay.HoldReplyWith("stuck here")()
		db.Exec("ALTER TABLE shop /* stuck here */ MODIFY id VARCHAR(9); INSERT INTO shop VALUES ('new', 'mate')")
		s.Await("GET shop:new", "mate")
	})
}
